"""Small policies to compare others with. None of them preempts."""

import heapq
from collections.abc import Iterable

from .protocol import Job, Policy, Pool, Submitter


class Fifo:
    """Strictly in order: if the oldest job has no room, all the others wait behind it."""

    def negotiate(self, pool: Pool) -> None:
        for job in pool.waiting:
            if not (slots := pool.slots_for(job)):
                return
            pool.start(job, slots[0])


class FirstFit:
    """In order, but passing over the jobs that have no room."""

    def negotiate(self, pool: Pool) -> None:
        _start_what_fits(pool, pool.waiting)


class ShortestFirst:
    """By time limit, passing over the jobs that have no room."""

    def negotiate(self, pool: Pool) -> None:
        small_enough = (job for job in pool.waiting if job.cpus <= pool.free_cpus)
        _start_what_fits(pool, sorted(small_enough, key=lambda job: job.time_limit))


class UserPriority:
    """Each match goes to whoever has least for their priority, as in the negotiator's own rule."""

    def negotiate(self, pool: Pool) -> None:
        queues: dict[Submitter, list[Job]] = {}
        for job in reversed(pool.waiting):
            if job.cpus <= pool.free_cpus:
                queues.setdefault(job.submitter, []).append(job)
        turns = sorted((_load(each), each.name, each) for each in queues)
        while turns and pool.free_cpus:
            submitter = heapq.heappop(turns)[2]
            jobs = queues[submitter]
            while jobs:
                if slots := pool.slots_for(job := jobs.pop()):
                    pool.start(job, slots[0])
                    heapq.heappush(turns, (_load(submitter), submitter.name, submitter))
                    break


def _load(submitter: Submitter) -> float:
    return (submitter.cpus + 0.5) * submitter.priority


def _start_what_fits(pool: Pool, jobs: Iterable[Job]) -> None:
    for job in jobs:
        if not pool.free_cpus:
            return
        if job.cpus <= pool.free_cpus and (slots := pool.slots_for(job)):
            pool.start(job, slots[0])


BUILT_IN: dict[str, type[Policy]] = {
    "fifo": Fifo,
    "first-fit": FirstFit,
    "shortest-first": ShortestFirst,
    "user-priority": UserPriority,
}
