"""A workload: jobs, and the hosts that they are to run on. Times are in seconds."""

import math
import random
from typing import NamedTuple

AMPLE_MEMORY = 1 << 30


class WorkloadJob(NamedTuple):
    submitted: float
    runtime: float
    cpus: int
    user: str
    time_limit: float = math.inf
    memory: int = 0
    """In MB."""


class HostSize(NamedTuple):
    cpus: int
    memory: int = AMPLE_MEMORY


class Workload(NamedTuple):
    jobs: list[WorkloadJob]
    hosts: list[HostSize]
    """Empty if the source does not say."""
    unusable: int = 0
    """How many of the source's jobs never ran, or lack a time or a size."""


class Start(NamedTuple):
    """When a job began the run that finished it."""

    job: WorkloadJob
    time: float


def in_order(jobs: list[WorkloadJob]) -> list[WorkloadJob]:
    """By submission, from time 0. No job's limit is below its run time, since it did run."""
    first = min((job.submitted for job in jobs), default=0)
    return [
        job._replace(submitted=job.submitted - first, time_limit=max(job.time_limit, job.runtime))
        for job in sorted(jobs, key=lambda job: job.submitted)
    ]


def sample(count: int, hosts: list[HostSize], seed: int = 0) -> Workload:
    """Bursts from a few heavy users and many light ones, at nine tenths of the pool's capacity."""
    rng, widest = random.Random(seed), max(host.cpus for host in hosts)
    sizes = [size for size in (1, 1, 1, 2, 2, 4, 8, 16) if size <= widest]
    capacity = 0.9 * sum(host.cpus for host in hosts)
    jobs: list[WorkloadJob] = []
    now = 0.0
    while len(jobs) < count:
        user = f"user{rng.choices(range(1, 13), [1 / n for n in range(1, 13)])[0]}"
        cpus, typical = rng.choice(sizes), math.exp(rng.uniform(math.log(30), math.log(7200)))
        burst = [round(typical * rng.uniform(0.5, 1.5)) for _ in range(rng.choice([1, 1, 4, 20]))]
        limit = math.ceil(typical * rng.uniform(1.5, 4))
        jobs += (WorkloadJob(round(now), runtime, cpus, user, limit) for runtime in burst)
        now += rng.expovariate(capacity / (6.5 * 1300 * sum(sizes) / len(sizes)))
    return Workload(in_order(jobs[:count]), hosts)
