"""Idle jobs that may not have a slot yet: `deferral_time`, `next_job_start_delay`, a cool-down."""

import heapq
import math
from collections.abc import Iterator

from minicondor.model.jobs import JobId
from minicondor.model.matching import matching_time
from minicondor.model.numbers import clamp

from .records import Job


class DueTimes:
    """A time for each of some jobs."""

    def __init__(self) -> None:
        self._due: dict[JobId, float] = {}
        self._heap: list[tuple[float, JobId]] = []
        """An entry that differs from `_due` is stale."""

    @property
    def next_time(self) -> float:
        return self._heap[0][0] if self._heap else math.inf

    def add(self, id: JobId, due: float) -> None:
        self._due[id] = due
        if len(self._heap) > 2 * len(self._due):
            self._heap = sorted((time, id) for id, time in self._due.items())
        else:
            heapq.heappush(self._heap, (due, id))

    def discard(self, id: JobId) -> None:
        self._due.pop(id, None)

    def pop_due(self, now: float) -> Iterator[JobId]:
        while self.next_time <= now:
            due, id = heapq.heappop(self._heap)
            if self._due.get(id) == due:
                del self._due[id]
                yield id


class Deferrals(DueTimes):
    def __init__(self) -> None:
        super().__init__()
        self._last_start: dict[str, tuple[float, float]] = {}
        """For each owner, when a job with a start delay last started, and its delay."""

    def due(self, job: Job) -> float:
        """No job waits for longer than its own start delay, so one without any does not wait."""
        due = matching_time(job.ad) if "DeferralTime" in job.ad else -math.inf
        if "JobCoolDownExpiration" in job.ad:
            due = max(due, clamp(job.ad.real("JobCoolDownExpiration", 0)))
        if (last := self._last_start.get(job.owner)) and (delay := _start_delay(job)):
            return max(due, last[0] + min(last[1], delay))
        return due

    def affects(self, job: Job) -> bool:
        return "DeferralTime" in job.ad or "NextJobStartDelay" in job.ad

    def note_start(self, job: Job, now: float) -> bool:
        """True if the start delays others."""
        if delay := _start_delay(job):
            self._last_start[job.owner] = now, delay
        return bool(delay)


def _start_delay(job: Job) -> float:
    return max(0, clamp(job.ad.real("NextJobStartDelay", 0)))
