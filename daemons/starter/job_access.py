"""Requests from `mc_tail` and `mc_ssh_to_job`. The schedd has already authorized them."""

from collections.abc import Callable
from typing import Any

import trio

from minicondor.wire.job_access import Shell, Tail, VisitRun
from minicondor.wire.message import Cause, Done, Refused

from ..rpc.session import Exchange
from ..tasks import Notifier
from .run import Run
from .ssh_to_job import shell
from .tail import tail

RUN_ARRIVAL_TIMEOUT = 5.0
"""Seconds for which a request waits for its run to reach this starter."""


class JobAccess:
    def __init__(self, current: Callable[[], Run | None], changed: Notifier) -> None:
        self._current = current
        self._changed = changed
        self._clients = 0

    async def serve(self, request: VisitRun, client: Exchange[Any]) -> Done:
        def wanted() -> Run | None:
            run = self._current()
            return run if run and run.id == request.run else None

        command: Tail | Shell = await client.receive(Tail, Shell)
        with trio.move_on_after(RUN_ARRIVAL_TIMEOUT):
            await self._changed.until(wanted)
        if not (run := wanted()) or run.report:
            raise Refused(Cause.UNAVAILABLE, f"job {request.run.job} is not running any more")
        self._clients += 1
        try:
            if isinstance(command, Tail):
                await tail(run, command, client)
            else:
                await shell(run, command, client)
        finally:
            self._clients -= 1
            self._changed.notify()
        return Done()

    async def wait_until_idle(self) -> None:
        await self._changed.until(lambda: not self._clients)
