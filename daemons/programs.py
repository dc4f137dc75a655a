"""The table of daemons, which the spawner and the simulation both start theirs from."""

import functools
import importlib
from collections.abc import Awaitable, Callable

from minicondor.config import Config
from minicondor.wire.address import COLLECTOR_PORT, Address

from .collector import collector
from .host.interface import Host, Program
from .master import master
from .negotiator import negotiator
from .schedd import schedd
from .shadow import shadow
from .startd import startd
from .starter import starter


def _lazy(name: str) -> Callable[[Host, Config, bytes], Awaitable[None]]:
    """NAME/NAME.py is imported after the fork, so that a pool without it spends nothing on it."""
    return lambda *args: importlib.import_module(f".{name}.{name}", __package__).main(*args)


def _port_in(knob: str, default: int) -> Callable[[Config], int]:
    return lambda config: Address.parse(text, default).port if (text := config.text(knob)) else 0


def _check_children(config: Config) -> None:
    if config.words("JOB_ROUTER_ROUTE_NAMES"):
        from .job_router.job_router import check as check_routes

        check_routes(config)
    if config.get("EVENT_SINK_URL"):
        from .event_publisher.event_publisher import check as check_sink

        check_sink(config)


async def _schedd(host: Host, config: Config, spawn_args: bytes) -> None:
    """A mistake in a child's knobs keeps the schedd from starting, so that it is seen."""
    _check_children(config)
    await schedd.main(host, config, spawn_args)


def _check_schedd(config: Config) -> None:
    schedd.check(config)
    _check_children(config)


_COLLECTOR_PORT = _port_in("COLLECTOR_HOST", COLLECTOR_PORT)
_PUBLIC_FILES_PORT = _port_in("HTTP_PUBLIC_FILES_ADDRESS", 80)
CHECKS = {"schedd": _check_schedd, "startd": startd.check}
"""What finds the mistakes in a configuration that would keep a daemon from starting."""
PROGRAMS = {
    "master": Program(functools.partial(master.main, checks=CHECKS), spawns=True),
    "collector": Program(collector.main, _COLLECTOR_PORT, serves_tools=True),
    "negotiator": Program(negotiator.main),
    "schedd": Program(_schedd, serves_tools=True, spawns=True),
    "shadow": Program(shadow.main, listens=False),
    "startd": Program(startd.main, spawns=True),
    "starter": Program(starter.main, has_watchdog=True),
    "gateway": Program(_lazy("gateway"), lambda c: c.integer("GATEWAY_PORT"), plaintext=True),
    "gridmanager": Program(_lazy("gridmanager"), listens=False),
    "job_router": Program(_lazy("job_router"), listens=False),
    "event_publisher": Program(_lazy("event_publisher"), listens=False),
    "public_files": Program(_lazy("public_files"), _PUBLIC_FILES_PORT, plaintext=True),
}
