"""A cycle as plain data, which can go to another process, and a policy's answer to it."""

import math
from typing import Any

import msgspec

from .loading import PolicyFailed, describe_error
from .protocol import Claim, Job, Policy, Pool, Slot, Submitter


class ClaimData(msgspec.Struct):
    submitter: str
    cpus: float
    memory: float
    started: float
    time_limit: float | None = None
    name: str = ""
    """Its slot's, if it can be preempted."""


class SlotData(msgspec.Struct):
    name: str
    free_cpus: float
    free_memory: float
    is_static: bool
    attributes: dict[str, Any]
    claims: list[ClaimData]


class RequestData(msgspec.Struct):
    submitter: str
    count: int
    cpus: float
    memory: float
    submitted: float
    time_limit: float | None
    slots: list[str]
    attributes: dict[str, Any]


class Snapshot(msgspec.Struct):
    now: float
    submitters: list[tuple[str, float, float, float]]
    slots: list[SlotData]
    requests: list[RequestData]


Decisions = list[tuple[int, str]]
"""For each job to start, its request's index, and the name of a free or a claimed slot."""


def decide(policy: Policy, snapshot: Snapshot) -> Decisions:
    submitters = {row[0]: Submitter(*row) for row in snapshot.submitters}
    slots: dict[str, Slot] = {}
    names: dict[Claim, str] = {}
    for data in snapshot.slots:
        cpus = data.free_cpus + sum(claim.cpus for claim in data.claims)
        memory = data.free_memory + sum(claim.memory for claim in data.claims)
        free = data.free_cpus, data.free_memory
        slot = slots[data.name] = Slot(
            data.name, cpus, memory, *free, data.is_static, data.attributes
        )
        for each in data.claims:
            size, limit = (each.cpus, each.memory), each.time_limit or math.inf
            claim = Claim(submitters[each.submitter], slot, *size, each.started, limit)
            claim.is_evictable, names[claim] = bool(each.name), each.name
            slot.claims.append(claim)
    jobs: dict[Job, int] = {}
    for index, it in enumerate(snapshot.requests):
        facts = submitters[it.submitter], it.cpus, it.memory, it.submitted
        matching = tuple(slots[name] for name in it.slots)
        for _ in range(it.count):
            jobs[Job(*facts, it.time_limit or math.inf, matching, it.attributes)] = index
    waiting = sorted(jobs, key=lambda job: job.submitted)
    pool = Pool(snapshot.now, list(slots.values()), list(submitters.values()), waiting)
    try:
        policy.negotiate(pool)
        return [
            (jobs[job], names[victim] if victim else claim.slot.name)
            for job, claim, victim in pool.decisions
        ]
    except (Exception, SystemExit) as error:
        raise PolicyFailed(describe_error(error)) from None
