"""Keeping a deferred job from taking a slot until `deferral_prep_time` before its start."""

import heapq
import math
from collections.abc import Callable
from typing import NoReturn

import trio

from minicondor.classad import World
from minicondor.model.deferral import matching_time
from minicondor.model.jobs import JobId

from ..core.tasks import Bell
from .job import Job


class Deferrals:
    def __init__(self, world: World) -> None:
        self._world = world
        self._due: dict[JobId, float] = {}
        self._soonest: list[tuple[float, JobId]] = []
        """A heap. An entry that `_due` does not bear out is void."""
        self._changed = Bell()

    def holds_back(self, job: Job) -> bool:
        if "DeferralTime" not in job.ad or (due := matching_time(job.ad)) <= self._world.now():
            return False
        self._due[job.id] = due
        if len(self._soonest) > 2 * len(self._due):
            self._soonest = sorted((time, id) for id, time in self._due.items())
        else:
            heapq.heappush(self._soonest, (due, job.id))
        self._changed.ring()
        return True

    def forget(self, id: JobId) -> None:
        self._due.pop(id, None)

    async def let_in_when_due(self, let_in: Callable[[JobId], None]) -> NoReturn:
        while True:
            while self._soonest and self._soonest[0][0] <= self._world.now():
                due, id = heapq.heappop(self._soonest)
                if self._due.get(id) == due:
                    self.forget(id)
                    let_in(id)
            left = self._soonest[0][0] - self._world.now() if self._soonest else math.inf
            with trio.move_on_after(max(left, 0.001)):
                await self._changed.rung()
