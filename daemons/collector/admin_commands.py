"""Passing an administrator's order to the daemon that it is meant for."""

import trio

from minicondor.wire import admin_commands as orders
from minicondor.wire.admin_commands import Administer, Obey, Obeyed, Signature
from minicondor.wire.collector import AdType
from minicondor.wire.message import Cause, ConnectionLost, Refused
from minicondor.words import did_you_mean

from ..rpc.session import Session
from .ad_store import LEVEL_TO_ADVERTISE, AdStore

PATIENCE = 25.0
TIME_TO_COME_BACK = 2.5
"""The daemon, or this collector, may have been restarted a moment ago."""
_FOR_STARTD = orders.Drain | orders.CancelDrain | orders.Reserve | orders.CancelReservation


async def forward_command(board: AdStore, request: Administer, signature: Signature) -> Obeyed:
    if isinstance(request.order, orders.AdjustAccount):
        kind, daemon = AdType.NEGOTIATOR, "negotiator"
    elif isinstance(request.order, _FOR_STARTD):
        kind, daemon = AdType.SLOT, "startd"
    else:
        kind, daemon = AdType.MASTER, "master"
    with trio.move_on_after(TIME_TO_COME_BACK):
        await board.changed.until(lambda: _is_listed(board, kind, request.name))
    machine, session = _find(board, kind, daemon, request.name)
    try:
        with trio.fail_after(PATIENCE):
            outcome = await session.call(Obey(request.order, signature))
    except (ConnectionLost, trio.TooSlowError):
        text = f"the {daemon} on {machine} did not answer; it may or may not have obeyed"
        raise Refused(Cause.UNAVAILABLE, text) from None
    except Refused as refusal:
        raise Refused(refusal.cause, f"{machine}: {refusal}") from None
    outcome.host = machine
    return outcome


def _is_listed(board: AdStore, kind: AdType, name: str | None) -> bool:
    try:
        return bool(_find(board, kind, "", name))
    except Refused as refusal:
        return refusal.cause is not Cause.NOT_FOUND


def _find(board: AdStore, kind: AdType, daemon: str, name: str | None) -> tuple[str, Session]:
    reachable: dict[str, Session] = {}
    known: dict[str, str] = {}
    """The host of each daemon and slot, by every name that it goes by."""
    for key, entry in board.entries.items():
        # Any user may list ads of other types, and so could give a host another's name.
        if key.type.lower() in LEVEL_TO_ADVERTISE and (machine := entry.listing.ad.text("Machine")):
            known |= dict.fromkeys((key.name.lower(), machine.lower()), machine)
            if key.type == kind and isinstance(entry.connection, Session):
                reachable[machine] = entry.connection
    if name is None:
        meant = sorted(reachable)
    elif name.lower() in known:
        meant = [known[name.lower()]]
    else:
        meant = sorted({m for m in known.values() if m.lower().startswith(name.lower() + ".")})
    if len(meant) > 1:
        raise Refused(Cause.INVALID, f"name one host: there are {', '.join(meant[:10])}")
    if name and not meant:
        hint = did_you_mean(name, sorted(set(known.values()))) or "; `mc_status -master` lists them"
        raise Refused(Cause.NOT_FOUND, f"the pool has no host named {name}{hint}")
    if not meant or meant[0] not in reachable:
        where = f"on {meant[0]}" if meant else "in this pool"
        raise Refused(Cause.NOT_FOUND, f"no {daemon} is running {where}")
    return meant[0], reachable[meant[0]]
