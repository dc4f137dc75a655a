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


CHECKS = {"schedd": schedd.check, "startd": startd.check}
"""What finds the mistakes in a configuration that would keep a daemon from starting."""
PROGRAMS = {
    "master": Program(functools.partial(master.main, checks=CHECKS), spawns=True),
    "collector": Program(collector.main, serves_tools=True),
    "negotiator": Program(negotiator.main),
    "schedd": Program(schedd.main, serves_tools=True, spawns=True),
    "shadow": Program(shadow.main, listens=False),
    "startd": Program(startd.main, spawns=True),
    "starter": Program(starter.main, has_watchdog=True),
    "gateway": Program(gateway, plaintext=True),
}
