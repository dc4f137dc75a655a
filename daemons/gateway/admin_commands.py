"""Orders for daemons: `send_command`, `RemoteParam`, `Startd.drainJobs` and `condor_who`."""

from minicondor.classad import ClassAd
from minicondor.config import PoolFolder
from minicondor.config.process_records import find_process
from minicondor.wire import admin_commands as orders
from minicondor.wire.admin_commands import Order, Pace
from minicondor.wire.gateway_address import listed_daemons, ready_ad
from minicondor.wire.message import Cause, ConnectionLost, Refused
from minicondor.words import split_list

from .cedar import NULL
from .command_ads import expression_in, failure
from .connection import CedarConnection
from .proxy import Proxy

_DRAIN_PACES = {0: Pace.GRACEFUL, 10: Pace.QUICK, 20: Pace.FAST}
_NEEDED_TO_TURN_ON = ("master", "collector", "gateway")
_OLD_CONFIG_VAL = 457


async def reconfigure(connection: CedarConnection, collector: Proxy) -> None:
    await collector.order(orders.Reconfigure())


async def restart(connection: CedarConnection, collector: Proxy) -> None:
    await collector.order(orders.Restart([]))


async def turn_off_itself(pace: Pace, connection: CedarConnection, collector: Proxy) -> None:
    await collector.order(orders.TurnOff([collector.caller.target.daemon], pace))


async def turn_off_named(pace: Pace, connection: CedarConnection, collector: Proxy) -> None:
    await collector.order(orders.TurnOff([(await connection.receive()).text().lower()], pace))


async def turn_off_peacefully_or_all_on(connection: CedarConnection, collector: Proxy) -> None:
    """The bindings send this command's number for `DaemonsOn` too, and then name no daemon."""
    try:
        daemon = (await connection.receive()).text().lower()
    except ConnectionLost:
        if not collector.caller.on_loopback:
            raise
        await turn_on_all(connection, collector)
    else:
        await collector.order(orders.TurnOff([daemon], Pace.PEACEFUL))


async def turn_off_all(pace: Pace, connection: CedarConnection, collector: Proxy) -> None:
    knobs = (await collector.order(orders.ReadKnobs("master"))).knobs
    listed = split_list(knobs.get("DAEMON_LIST", "").lower())
    if daemons := [name for name in listed if name not in _NEEDED_TO_TURN_ON]:
        await collector.order(orders.TurnOff(daemons, pace))


async def turn_on_named(connection: CedarConnection, collector: Proxy) -> None:
    await collector.order(orders.TurnOn([(await connection.receive()).text().lower()]))


async def turn_on_all(connection: CedarConnection, collector: Proxy) -> None:
    await collector.order(orders.TurnOn([]))


async def read_knob(connection: CedarConnection, collector: Proxy) -> None:
    name, caller = (await connection.receive()).text(), collector.caller
    knobs = (await collector.order(orders.ReadKnobs(caller.target.daemon or "collector"))).knobs
    if name == "?names":
        await connection.send(*knobs)
    elif name.startswith("?"):
        await connection.send("!error:unsup:1: minicondor's gateway takes only a knob's name")
    else:
        missing = "Not defined" if caller.command == _OLD_CONFIG_VAL else NULL
        await connection.send(knobs.get(name.upper(), missing))


async def readiness(connection: CedarConnection, collector: Proxy) -> None:
    request_ad, config = (await connection.receive()).ad(), collector.config
    target = collector.caller.target
    if target.name != config.text("FULL_HOSTNAME") or "ReadyRequirements" in request_ad:
        raise Refused(Cause.INVALID, "the gateway tells only how its own host's daemons are now")
    pool = PoolFolder(config.path("MINICONDOR_POOL"))
    found = await collector.host.disk.run_blocking(
        lambda: {name: find_process(pool, name) for name in listed_daemons(config)}
    )
    pids = {name: process.pid for name, process in found.items() if process}
    await connection.send(ready_ad(config, pids, target.gateway))


async def drain(connection: CedarConnection, collector: Proxy) -> None:
    ad = (await connection.receive()).ad()
    pace, after = _DRAIN_PACES.get(ad.integer("HowFast", 0)), ad.integer("ResumeOnCompletion", 0)
    if not pace or after not in (0, 1, *orders.AFTER_DRAIN_BY_NUMBER):
        await connection.send(failure("minicondor does not know this kind of drain"))
        return
    tests = expression_in(ad, "CheckExpr"), expression_in(ad, "StartExpr")
    reason, then = ad.text("DrainReason", ""), orders.AFTER_DRAIN_BY_NUMBER.get(after)
    order = orders.Drain(pace, reason, after == 1, *tests, then)
    await _obey_and_answer(connection, collector, order)


async def cancel_drain(connection: CedarConnection, collector: Proxy) -> None:
    await connection.receive()
    await _obey_and_answer(connection, collector, orders.CancelDrain())


async def _obey_and_answer(connection: CedarConnection, collector: Proxy, order: Order) -> None:
    try:
        await collector.order(order)
    except Refused as refusal:
        await connection.send(failure(refusal))
    else:
        await connection.send(ClassAd({"Result": True, "RequestID": "drain"}))
