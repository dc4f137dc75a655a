"""`mc_tail` and `mc_ssh_to_job`: relaying a job's owner to its starter."""

from collections import Counter
from typing import Any

import trio

from minicondor.config import Config
from minicondor.wire.job_access import VisitJob, VisitRun
from minicondor.wire.message import Cause, ConnectionLost, Done, Refused

from ...host.interface import Host
from ...rpc.relay import relay
from ...rpc.session import Commands, Exchange
from ..claims.claim_manager import ClaimManager
from ..job_queue import JobQueue
from .rights import Rights

SHADOW_TIMEOUT = 20.0
"""Seconds that a caller waits for a shadow to reach the starter."""
MAX_CALLERS = 64
"""For each claim, whose connections have room for only so many requests."""


class JobAccess:
    def __init__(self, host: Host, config: Config, queue: JobQueue, claims: ClaimManager) -> None:
        self._queue = queue
        self._rights = Rights(host, config)
        self._claims = claims
        self._callers: Counter[str] = Counter()

    def register(self, commands: Commands) -> None:
        commands.on(VisitJob, self.relay_to_starter)

    async def relay_to_starter(self, request: VisitJob, tool: Exchange[Any]) -> Done:
        job = self._queue.state.job(request.job)
        if not job:
            raise Refused(Cause.NOT_FOUND, f"job {request.job} is not in the queue")
        if not self._rights.may_change(tool.peer, job):
            raise Refused(Cause.PERMISSION, f"job {job.id} belongs to {job.owner}")
        if not (job.is_active and (run := job.run)):
            status = job.status.name.lower()
            raise Refused(Cause.UNAVAILABLE, f"job {job.id} is not running; it is {status}")
        driver = self._claims.drivers[claim := run.claims[0].id]
        with trio.move_on_after(SHADOW_TIMEOUT):
            await driver.changed.until(lambda: driver.shadow)
        if not driver.shadow:
            raise Refused(Cause.UNAVAILABLE, f"the schedd is out of touch with job {job.id}")
        if self._callers[claim] >= MAX_CALLERS:
            raise Refused(
                Cause.UNAVAILABLE, f"job {job.id} has {MAX_CALLERS} open connections already"
            )
        self._callers[claim] += 1
        try:
            return await relay(VisitRun(run.id), tool, driver.shadow)
        except ConnectionLost:
            raise Refused(Cause.UNAVAILABLE, f"the connection to job {job.id} was lost") from None
        finally:
            self._callers -= Counter([claim])
