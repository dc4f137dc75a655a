"""What the event publisher asks for: the next events, and a place for its problem."""

from typing import Any

from minicondor.wire.event_stream import ReportSinkProblem, StoredEvents, TakeEvents
from minicondor.wire.message import Done

from ...rpc.session import Commands, Exchange
from ..job_queue import JobQueue
from .children import require_caller

PUBLISHER = "event_publisher"


class Publishing:
    def __init__(self, queue: JobQueue) -> None:
        self._queue = queue

    def register(self, commands: Commands) -> None:
        commands.on(TakeEvents, self._take).on(ReportSinkProblem, self._report)

    async def _take(self, request: TakeEvents, publisher: Exchange[Any]) -> StoredEvents:
        require_caller(publisher, PUBLISHER.__eq__)
        return StoredEvents(await self._queue.stream.take(request.published))

    async def _report(self, request: ReportSinkProblem, publisher: Exchange[Any]) -> Done:
        require_caller(publisher, PUBLISHER.__eq__)
        self._queue.stream.problem = request.text
        self._queue.changed.notify()  # which updates the schedd's ad
        return Done()
