"""The table of daemons, which the spawner and the simulation both start theirs from."""

import functools

from minicondor.config import Config

from .collector import collector
from .host.interface import Host, Program
from .master import master
from .negotiator import negotiator
from .schedd import schedd
from .shadow import shadow
from .startd import startd
from .starter import starter


async def gateway(host: Host, config: Config, spawn_args: bytes) -> None:
    """Imported after the fork, so that a pool with no gateway spends nothing on it."""
    from .gateway.gateway import main

    await main(host, config, spawn_args)


async def gridmanager(host: Host, config: Config, spawn_args: bytes) -> None:
    from .gridmanager.gridmanager import main

    await main(host, config, spawn_args)


async def job_router(host: Host, config: Config, spawn_args: bytes) -> None:
    from .job_router.job_router import main

    await main(host, config, spawn_args)


async def event_publisher(host: Host, config: Config, spawn_args: bytes) -> None:
    from .event_publisher.event_publisher import main

    await main(host, config, spawn_args)


async def public_files(host: Host, config: Config, spawn_args: bytes) -> None:
    from .public_files.public_files import main

    await main(host, config, spawn_args)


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


CHECKS = {"schedd": _check_schedd, "startd": startd.check}
"""What finds the mistakes in a configuration that would keep a daemon from starting."""
PROGRAMS = {
    "master": Program(functools.partial(master.main, checks=CHECKS), spawns=True),
    "collector": Program(collector.main, serves_tools=True),
    "negotiator": Program(negotiator.main),
    "schedd": Program(_schedd, serves_tools=True, spawns=True),
    "shadow": Program(shadow.main, listens=False),
    "startd": Program(startd.main, spawns=True),
    "starter": Program(starter.main, has_watchdog=True),
    "gateway": Program(gateway, plaintext=True),
    "gridmanager": Program(gridmanager, listens=False),
    "job_router": Program(job_router, listens=False),
    "event_publisher": Program(event_publisher, listens=False),
    "public_files": Program(public_files, plaintext=True),
}
