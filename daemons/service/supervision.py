"""Keep-alives: sending them, and killing a process that is not responding."""

from typing import NoReturn

import trio

from minicondor.config import Config

from ..host.interface import Host, Process
from ..host.tracing import record_death

CHECK_INTERVAL = 5.0
"""Seconds between checks, since a later keep-alive may set a shorter timeout."""
MAX_CHECKS = 1000
"""Within one timeout. Weeks of simulated time would otherwise be spent on little else."""
GRACE_PERIOD = 0.5
FINAL_REPORT_TIMEOUT = 3.0


async def keep_alive(host: Host, config: Config) -> NoReturn:
    timeout = config.real("NOT_RESPONDING_TIMEOUT")
    while True:
        await host.processes.keep_alive(timeout)
        await trio.sleep(timeout / 3)


def shutdown_timeout(config: Config) -> float:
    """How long a starter may take to shut down: the job's time, plus time for its last report."""
    return config.real("SHUTDOWN_GRACEFUL_TIMEOUT") + FINAL_REPORT_TIMEOUT


async def supervise(host: Host, process: Process) -> bool:
    """Wait until the process and all that it ran are gone. True if it had to be killed."""
    hung = await wait_or_kill(host, process)
    await host.recovery.kill_orphans(process.name)
    return hung


async def wait_or_kill(host: Host, process: Process) -> bool:
    """Wait until the process itself is gone. True if it had to be killed."""
    hung = False
    while not hung:
        left = process.time_left()
        interval = max(CHECK_INTERVAL, left / MAX_CHECKS)
        # If the whole host was paused, give the process time to send a keep-alive.
        with trio.move_on_after(min(left, interval) if left > 0 else GRACE_PERIOD):
            await process.wait()
            break
        hung = left <= 0 and process.time_left() <= 0
    if hung:
        host.log.info(f"killing {process.name}, which has stopped responding")
        await process.kill()
    record_death(host, process.name, "killed, since it had stopped responding" if hung else "")
    return hung
