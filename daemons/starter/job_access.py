"""Receiving those who come to look in on a run. The schedd has checked their right to."""

from collections.abc import Awaitable, Callable
from typing import Any

import trio

from minicondor.wire.job_access import Shell, Tail, VisitRun
from minicondor.wire.message import Cause, Done, Message, Refused

from ..rpc.session import Exchange
from ..tasks import Notifier
from .run import Run
from .ssh_to_job import shell
from .tail import tail

PURPOSES: dict[type[Message], Callable[[Run, Any, Exchange[Any]], Awaitable[None]]] = {
    Tail: tail,
    Shell: shell,
}
"""What a visit may begin with, and who then takes over."""
PATIENCE = 5.0
"""Seconds for which a visit may be ahead of its run."""


class JobAccess:
    def __init__(self, current: Callable[[], Run | None], changed: Notifier) -> None:
        self._current = current
        self._changed = changed
        self._visitors = 0

    async def receive(self, request: VisitRun, visitor: Exchange[Any]) -> Done:
        def wanted() -> Run | None:
            run = self._current()
            return run if run and run.id == request.run else None

        purpose = await visitor.receive(*PURPOSES)
        with trio.move_on_after(PATIENCE):
            await self._changed.until(wanted)
        if not (run := wanted()) or run.report:
            raise Refused(Cause.UNAVAILABLE, f"job {request.run.job} is not running any more")
        self._visitors += 1
        try:
            await PURPOSES[type(purpose)](run, purpose, visitor)
        finally:
            self._visitors -= 1
            self._changed.notify()
        return Done()

    async def over(self) -> None:
        await self._changed.until(lambda: not self._visitors)
