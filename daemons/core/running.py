"""Running a program to its end, as a family of its own."""

import trio

from minicondor.wire.runs import Exited

from .families import Launch
from .host import Host

CLEARING_UP = 20.0


async def run_for(host: Host, launch: Launch, seconds: float) -> Exited | None:
    """None if it took too long. Nothing that it started outlives this call."""
    family = await host.families.start(launch)
    try:
        with trio.move_on_after(seconds):
            return await family.wait()
        return None
    finally:
        with trio.move_on_after(CLEARING_UP, shield=True):
            await family.close()
