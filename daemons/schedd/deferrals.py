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
        self._due: list[tuple[float, JobId]] = []
        self._changed = Bell()

    def holds_back(self, job: Job) -> bool:
        if "DeferralTime" not in job.ad or (due := matching_time(job.ad)) <= self._world.now():
            return False
        heapq.heappush(self._due, (due, job.id))
        self._changed.ring()
        return True

    async def let_in_when_due(self, let_in: Callable[[JobId], None]) -> NoReturn:
        while True:
            while self._due and self._due[0][0] <= self._world.now():
                let_in(heapq.heappop(self._due)[1])
            left = self._due[0][0] - self._world.now() if self._due else math.inf
            with trio.move_on_after(max(left, 0.001)):
                await self._changed.rung()
