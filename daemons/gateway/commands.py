"""Which of HTCondor's commands each daemon takes, and which level each needs."""

from collections.abc import Awaitable, Callable, Mapping
from functools import partial
from typing import NamedTuple

from minicondor.classad import ClassAd
from minicondor.config import Config
from minicondor.security.levels import Level
from minicondor.wire.admin_commands import PING_ANY_LEVEL, PING_NUMBERS, Pace
from minicondor.wire.collector import AdType
from minicondor.wire.message import Cause, Refused

from . import actions, dag_control, pool_ads, priorities, queries, queue_management, spooling
from . import admin_commands as admin
from .connection import CedarConnection
from .handshake import AUTHENTICATE, Caller
from .proxy import Daemon, Proxy

Serve = Callable[[CedarConnection, Proxy], Awaitable[None]]
RESCHEDULE, PING = 421, 60040
_PINGED_LEVELS = {PING_ANY_LEVEL: Level.READ} | {n: level for level, n in PING_NUMBERS.items()}


class Command(NamedTuple):
    daemon: Daemon
    """The one of ours that is asked."""
    level: Level
    serve: Serve
    one_way: bool = False
    """The client waits for no answer."""
    bare: bool = False
    """No encrypted message follows the handshake, so nothing shows that it arrived unchanged."""


def _read(serve: Serve) -> Command:
    return Command("collector", Level.READ, serve)


def _ask(serve: Serve) -> Command:
    return Command("collector", Level.ADMINISTRATOR, serve)


def _order(serve: Serve, *, bare: bool = False) -> Command:
    return Command("collector", Level.ADMINISTRATOR, serve, one_way=True, bare=bare)


def _by_pace(numbers: tuple[int, int, int], serve: Callable[..., Awaitable[None]]) -> "Commands":
    paces = zip(numbers, (Pace.GRACEFUL, Pace.FAST, Pace.PEACEFUL), strict=True)
    return {number: _order(partial(serve, pace), bare=True) for number, pace in paces}


Commands = Mapping[int, Command]
"""By HTCondor's number for each."""

_EVERY_DAEMON: Commands = {
    **dict.fromkeys((457, 60007), _ask(admin.read_knob)),
    **dict.fromkeys((60004, 60012), _order(admin.reconfigure, bare=True)),
}
_STOPPABLE: Commands = {**_EVERY_DAEMON, **_by_pace((60005, 60006, 60015), admin.turn_off_itself)}
_COLLECTOR: Commands = {
    **_EVERY_DAEMON,
    **{number: _read(partial(pool_ads.query, kind)) for number, kind in pool_ads.QUERIES.items()},
    **{
        number: Command("collector", level, pool_ads.advertise, one_way=True)
        for number, (_, level) in (pool_ads.UPDATES | pool_ads.INVALIDATIONS).items()
    },
}
_QUEUE: Commands = {
    RESCHEDULE: Command("schedd", Level.WRITE, actions.reschedule),
    478: Command("schedd", Level.WRITE, actions.act),
    488: Command("schedd", Level.WRITE, spooling.take_inputs),
    489: Command("schedd", Level.WRITE, spooling.give_outputs),
    515: Command("schedd", Level.READ, queries.history),
    516: Command("schedd", Level.READ, queries.queue),
    519: Command("schedd", Level.READ, queries.queue),
    550: Command("schedd", Level.WRITE, dag_control.contact_info),
    1111: Command("schedd", Level.READ, queue_management.serve),
    1112: Command("schedd", Level.WRITE, queue_management.serve),
}
COMMANDS: Mapping[str, Commands] = {
    "": {**_COLLECTOR, **_QUEUE},  # an address that a person typed
    "collector": _COLLECTOR,
    "schedd": {
        **_STOPPABLE,
        **_QUEUE,
        5: _read(pool_ads.claims),
        6: _read(partial(pool_ads.query_directly, AdType.SCHEDD)),
        12: _read(partial(pool_ads.query_directly, AdType.SUBMITTER)),
    },
    "startd": {
        **_STOPPABLE,
        5: _read(partial(pool_ads.query_directly, AdType.SLOT)),
        512: _ask(admin.drain),
        513: _ask(admin.cancel_drain),
    },
    "negotiator": {
        **_STOPPABLE,
        **dict.fromkeys((451, 514), _read(priorities.list_accounts)),
        **{number: _order(priorities.adjust) for number in priorities.ADJUSTMENTS},
        459: _order(priorities.set_factor),
        460: _order(priorities.reset_all_usage, bare=True),
        463: _read(priorities.list_slots_in_use),
        50: _read(partial(pool_ads.query_directly, AdType.NEGOTIATOR)),
        78: _read(partial(pool_ads.query, AdType.ACCOUNTING)),
    },
    "master": {
        **_EVERY_DAEMON,
        **_by_pace((454, 461, 484), admin.turn_off_all),
        467: _order(partial(admin.turn_off_named, Pace.GRACEFUL)),
        468: _order(partial(admin.turn_off_named, Pace.FAST)),
        483: _order(admin.turn_off_peacefully_or_all_on),
        **dict.fromkeys((453, 485), _order(admin.restart, bare=True)),
        455: _order(admin.turn_on_all, bare=True),
        469: _order(admin.turn_on_named),
        7: _read(partial(pool_ads.query_directly, AdType.MASTER)),
        60044: _read(admin.readiness),
    },
    "dagman": {61500: Command("schedd", Level.WRITE, dag_control.command)},
}
"""By the daemon whose address the client has called."""


def command_for(caller: Caller, config: Config) -> Command:
    """The daemons enforce levels too, but most commands cannot pass on their refusal."""
    number, target = caller.command, caller.target
    if (number, caller.inner_command) == (AUTHENTICATE, RESCHEDULE):
        number = RESCHEDULE  # which would follow by UDP. `condor_release` asks for it so
    offered = COMMANDS.get(target.daemon, {})
    if not (command := _ping(caller, offered) if number == PING else offered.get(number)):
        to = f" to a {target.daemon}" if target.daemon else ""
        why = f"minicondor's gateway does not offer command {number}{to}"
    elif command.level not in caller.levels:
        whom = f"the token of {caller.identity}" if caller.token else caller.identity
        why = f"this needs the {command.level} level, which {whom} does not have"
    elif caller.lacks_encryption:
        why = "minicondor's gateway does not encrypt except with AES, which the client lacks"
    elif command.bare and not caller.on_loopback:
        why = "this order could be forged on its way from another host; use the mc_ tools"
    elif target.daemon == command.daemon == "schedd" and target.name != config.text("SCHEDD_NAME"):
        why = "minicondor's gateway serves only the schedd on its own host"
    else:
        return command
    raise Refused(Cause.INVALID, why)


def _ping(caller: Caller, offered: Commands) -> Command | None:
    async def confirm(connection: CedarConnection, collector: Proxy) -> None:
        await connection.send(ClassAd({"AuthorizationSucceeded": True}))

    asked = offered.get(caller.inner_command)
    level = asked.level if asked else _PINGED_LEVELS.get(caller.inner_command)
    return Command("collector", level, confirm) if level else None
