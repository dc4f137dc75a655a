"""Running a program to its end, as a family of its own."""

import trio

from minicondor.wire.runs import Exited

from .interface import Host
from .process_families import ProcessSpec

CLEANUP_TIMEOUT = 20.0


async def run_with_timeout(host: Host, launch: ProcessSpec, seconds: float) -> Exited | None:
    """None if it took too long. Nothing that it started outlives this call."""
    family = await host.families.start(launch)
    try:
        with trio.move_on_after(seconds):
            return await family.wait()
        return None
    finally:
        with trio.move_on_after(CLEANUP_TIMEOUT, shield=True):
            await family.close()
