"""Administrators' commands and trace reads, forwarded over a daemon's own connection."""

import trio

from minicondor.wire import admin_commands as orders
from minicondor.wire.admin_commands import Administer, Obey, Obeyed, Signature
from minicondor.wire.collector import DAEMONS_BY_AD_TYPE, AdType, ResendAds
from minicondor.wire.message import Cause, ConnectionLost, Refused
from minicondor.wire.trace import ReadTrace, TracePart
from minicondor.words import did_you_mean

from ..host.interface import Host
from ..host.tracing import read_trace
from ..rpc.session import Session
from .ad_store import LEVEL_TO_ADVERTISE, AdStore

COMMAND_TIMEOUT, READ_TIMEOUT = 25.0, 5.0
RESTART_TIMEOUT = 2.5
"""Seconds to wait for the ad, since the daemon or this collector may have just restarted."""
_FOR_STARTD = orders.Drain | orders.CancelDrain | orders.Reserve | orders.CancelReservation


async def forward_command(store: AdStore, request: Administer, signature: Signature) -> Obeyed:
    if isinstance(request.order, orders.AdjustAccount):
        kind, daemon = AdType.NEGOTIATOR, "negotiator"
    elif isinstance(request.order, _FOR_STARTD):
        kind, daemon = AdType.SLOT, "startd"
    else:
        kind, daemon = AdType.MASTER, "master"
    with trio.move_on_after(RESTART_TIMEOUT):
        await store.changed.until(lambda: _is_listed(store, kind, request.name))
    machine, session = _find(store, kind, daemon, request.name)
    try:
        outcome = await session.call_within(COMMAND_TIMEOUT, Obey(request.order, signature))
    except ConnectionLost:
        text = f"the {daemon} on {machine} did not answer; it may or may not have obeyed"
        raise Refused(Cause.UNAVAILABLE, text) from None
    except Refused as refusal:
        raise Refused(refusal.cause, f"{machine}: {refusal}") from None
    outcome.host = machine
    return outcome


async def refresh_ads(store: AdStore, kind: str | None, name: str) -> Session:
    """Have a daemon bring its ads up to date. Gives the connection on which it lists them."""
    kind = AdType.SCHEDD if kind == AdType.SUBMITTER else kind or AdType.SLOT
    if not (daemon := DAEMONS_BY_AD_TYPE.get(kind)):
        raise Refused(Cause.INVALID, f"no daemon can be asked directly for {kind} ads")
    machine, session = _find(store, AdType(kind), daemon, name)
    try:
        await session.call_within(READ_TIMEOUT, ResendAds())
    except ConnectionLost:
        raise Refused(Cause.UNAVAILABLE, f"the {daemon} on {machine} did not answer") from None
    return session


def _is_listed(store: AdStore, kind: AdType, name: str | None) -> bool:
    try:
        return bool(_find(store, kind, "", name))
    except Refused as refusal:
        return refusal.cause is not Cause.NOT_FOUND


def _find(store: AdStore, kind: AdType, daemon: str, name: str | None) -> tuple[str, Session]:
    reachable: dict[str, Session] = {}
    known: dict[str, str] = {}
    """The host of each daemon and slot, by every name that it goes by."""
    for key, entry in store.entries.items():
        # Any user may list ads of other types, and so could give a host another's name.
        if key.type.lower() in LEVEL_TO_ADVERTISE and (machine := entry.listing.ad.text("Machine")):
            known |= dict.fromkeys((key.name.lower(), machine.lower()), machine)
            if key.type == kind and isinstance(entry.connection, Session):
                reachable[machine] = entry.connection
    if name is None:
        candidates = sorted(reachable)
    elif name.lower() in known:
        candidates = [known[name.lower()]]
    else:
        candidates = sorted({m for m in known.values() if m.lower().startswith(name.lower() + ".")})
    if len(candidates) > 1:
        raise Refused(Cause.INVALID, f"name one host: there are {', '.join(candidates[:10])}")
    if name and not candidates:
        hint = did_you_mean(name, sorted(set(known.values()))) or "; `mc_status -master` lists them"
        raise Refused(Cause.NOT_FOUND, f"the pool has no host named {name}{hint}")
    if not candidates or candidates[0] not in reachable:
        where = f"on {candidates[0]}" if candidates else "in this pool"
        raise Refused(Cause.NOT_FOUND, f"no {daemon} is running {where}")
    return candidates[0], reachable[candidates[0]]


async def fetch_trace(host: Host, store: AdStore, request: ReadTrace) -> TracePart:
    if request.host is None:
        return await read_trace(host, request)
    for key, entry in list(store.entries.items()):
        is_wanted = key.type == AdType.MASTER and entry.listing.ad.text("Machine") == request.host
        if is_wanted and isinstance(entry.connection, Session):
            try:
                return await entry.connection.call_within(READ_TIMEOUT, ReadTrace(request.wanted))
            except ConnectionLost:
                break
    raise Refused(Cause.UNAVAILABLE, f"the collector has no contact with {request.host}")
