"""Pauses between job starts: `next_job_start_delay`, and JOB_START_COUNT in JOB_START_DELAY."""

import math

import trio

from minicondor.config import Config
from minicondor.model.jobs import JobId
from minicondor.model.numbers import tamed

from .claim import Claim
from .job import IDLE, Job
from .queue import Queue


class NextJobStartDelays:
    """Spaces the starts of one owner's jobs that have a delay. They wait idle, with no slot."""

    def __init__(self, queue: Queue, tasks: trio.Nursery) -> None:
        self._queue = queue
        self._tasks = tasks
        self._last_start: dict[str, tuple[float, float]] = {}
        """For each owner, when such a job last started, and its delay."""

    def admit(self, job: Job) -> bool:
        """Whether the job may start now. If not, it is out of matchmaking until it may."""
        if not _delay_of(job):
            return True
        now = trio.current_time()
        if admitted := self._due(job) <= now:
            self._last_start[job.owner] = now, _delay_of(job)
        alike = job.group.jobs.values() if job.group else [job]
        waiting = [each for each in alike if self._due(each) > now]
        if waiting := [each for each in waiting if not (admitted and each is job)]:
            for each in waiting:
                self._queue.idle.discard(each)
            due = min(map(self._due, waiting))
            self._tasks.start_soon(self._let_in_at, due, [each.id for each in waiting])
        return admitted

    def _due(self, job: Job) -> float:
        """No job waits for longer than its own delay, so one without any does not wait."""
        began, delay = self._last_start.get(job.owner, (-math.inf, 0))
        return began + min(delay, _delay_of(job))

    async def _let_in_at(self, due: float, ids: list[JobId]) -> None:
        await trio.sleep_until(due)
        for job in filter(None, map(self._queue.get, ids)):
            if job.status is IDLE and not (job.group or job.claim):
                self._queue.idle.add(job)
        self._queue.changed.ring()


class StartBursts:
    def __init__(self, config: Config) -> None:
        self._count = max(1, config.integer("JOB_START_COUNT"))
        self._delay = config.real("JOB_START_DELAY")
        self._burst_end = -math.inf
        self._burst_size = 0

    async def wait_turn(self, claim: Claim) -> None:
        """A run that is told to stop needs no turn, since it will start nothing."""
        while self._delay > 0 and claim.run and not claim.run.orders.stop:
            if (now := trio.current_time()) >= self._burst_end:
                self._burst_end, self._burst_size = now + self._delay, 0
            if self._burst_size < self._count:
                self._burst_size += 1
                return
            with trio.move_on_at(self._burst_end):
                await claim.changed.rung()


def _delay_of(job: Job) -> float:
    return max(0, tamed(job.ad.real("NextJobStartDelay", 0)))
