"""Putting a job's owner through to its starter."""

from collections import Counter
from typing import Any

import trio

from minicondor.config import Config
from minicondor.wire.message import Cause, ConnectionLost, Done, Refused
from minicondor.wire.visits import VisitJob, VisitRun

from ..core.host import Host
from ..core.relay import relay
from ..core.session import Exchange
from .claim import Claim
from .queue import Queue
from .rights import Rights

PATIENCE = 20.0
"""Seconds that a visitor waits for a shadow to reach the starter."""
MOST_VISITORS = 64
"""For each claim, whose connections have room for only so many requests."""


class Visits:
    def __init__(self, host: Host, config: Config, queue: Queue) -> None:
        self._queue = queue
        self._rights = Rights(host, config)
        self._visitors: Counter[Claim] = Counter()

    async def put_through(self, request: VisitJob, tool: Exchange[Any]) -> Done:
        job = self._queue.get(request.job)
        if not job:
            raise Refused(Cause.NOT_FOUND, f"job {request.job} is not in the queue")
        if not self._rights.may_change(tool.peer, job):
            raise Refused(Cause.PERMISSION, f"job {job.id} belongs to {job.owner}")
        if not (job.is_active and (claim := job.claim) and (run := claim.run)):
            status = job.status.name.lower()
            raise Refused(Cause.UNAVAILABLE, f"job {job.id} is not running; it is {status}")
        with trio.move_on_after(PATIENCE):
            await claim.changed.until(lambda: claim.session)
        if not claim.session:
            raise Refused(Cause.UNAVAILABLE, f"the schedd is out of touch with job {job.id}")
        if self._visitors[claim] >= MOST_VISITORS:
            raise Refused(Cause.UNAVAILABLE, f"job {job.id} has {MOST_VISITORS} visitors already")
        self._visitors[claim] += 1
        try:
            return await relay(VisitRun(run.id), tool, claim.session)
        except ConnectionLost:
            raise Refused(Cause.UNAVAILABLE, f"the connection to job {job.id} was lost") from None
        finally:
            self._visitors -= Counter([claim])
