"""The master's whole life: start each daemon, restart it when it dies, and stop them in order."""

import functools
from typing import NoReturn

import trio

from minicondor.config import Config
from minicondor.errors import MinicondorError
from minicondor.model.daemons import MASTERS_DAEMONS
from minicondor.wire.collector import AdType, Listing

from ..core.advertising import Advertiser, daemon_ad
from ..core.gate import Gate
from ..core.host import Host
from ..core.serving import serve
from ..core.session import Commands
from ..core.supervision import keep_alive, supervise
from ..core.tasks import alongside

STOPPING_SLACK = 5.0


async def main(host: Host, config: Config, brief: bytes) -> None:
    host.log.note("started")
    wanted = [name.lower() for name in config.words("DAEMON_LIST")]
    daemons = [name for name in MASTERS_DAEMONS if name in wanted]
    listing = Listing(daemon_ad(host, config, AdType.MASTER))
    async with alongside(
        lambda: keep_alive(host, config),
        lambda: serve(host, Gate(host), Commands()),
        Advertiser(host, config, lambda: [listing]).run,
    ):
        async with alongside(*(functools.partial(keep_running, host, config, d) for d in daemons)):
            await host.processes.stop_requested()
        for name in reversed(MASTERS_DAEMONS):
            await stop(host, config, name)
    host.log.note("stopped")


async def keep_running(host: Host, config: Config, name: str) -> NoReturn:
    """A daemon that an earlier master left running is adopted, not replaced."""
    recent_deaths = 0
    while True:
        began = trio.current_time()
        try:
            process = host.processes.find(name)
            if not process:
                await host.families.clear(name)
                process = await host.processes.spawn(name, config)
            host.log.note(f"the {name} is running at {process.address}")
            await supervise(host, process)
        except MinicondorError as error:
            host.log.note(str(error))
        if trio.current_time() - began > config.real("MASTER_RECOVER_FACTOR"):
            recent_deaths = 0
        pause = restart_pause(config, recent_deaths)
        recent_deaths += 1
        host.log.note(f"the {name} has ended; starting it again in {pause:.1f} s")
        await trio.sleep(pause)


def restart_pause(config: Config, recent_deaths: int) -> float:
    growth = config.real("MASTER_BACKOFF_FACTOR") ** min(recent_deaths, 64) - 1
    pause = config.real("MASTER_BACKOFF_CONSTANT") + 0.1 * growth
    return float(min(pause, config.real("MASTER_BACKOFF_CEILING")))


async def stop(host: Host, config: Config, name: str) -> None:
    if process := host.processes.find(name):
        await process.ask_to_stop()
        with trio.move_on_after(config.real("SHUTDOWN_GRACEFUL_TIMEOUT") + STOPPING_SLACK):
            await process.wait()
        await process.kill()
        await host.families.clear(name)
