"""What a scheduling policy is, what it sees, and what it can do. Times are in seconds."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol


class Policy(Protocol):
    def negotiate(self, pool: "Pool") -> None:
        """Start jobs, or none. This is called whenever jobs wait and something has changed."""


@dataclass(eq=False, slots=True)
class Submitter:
    name: str
    priority: float = 500
    """The accountant's, which grows with recent usage. Lower is better."""
    usage: float = 0
    """Core-seconds so far."""
    cpus: float = 0
    """In use now, with the jobs that this cycle has started."""


@dataclass(eq=False, slots=True)
class Slot:
    """A host's partitionable slot, or one static slot."""

    name: str
    cpus: float
    memory: float
    """In MB."""
    free_cpus: float
    free_memory: float
    is_static: bool = False
    attributes: Mapping[str, object] = field(default_factory=dict, repr=False)
    claims: list["Claim"] = field(default_factory=list, repr=False)


@dataclass(eq=False, frozen=True, slots=True)
class Job:
    submitter: Submitter
    cpus: float
    memory: float
    submitted: float
    time_limit: float
    """Its `allowed_execute_duration`, or infinity."""
    slots: Sequence[Slot] = field(repr=False)
    """Those that match it and could hold it when empty, the best ranked first."""
    attributes: Mapping[str, object] = field(default_factory=dict, repr=False)

    def fits(self, slot: Slot) -> bool:
        """Whether the slot has room for it now."""
        return 0 < slot.free_cpus >= self.cpus and slot.free_memory >= self.memory


@dataclass(eq=False, slots=True)
class Claim:
    """A running job, and what it holds."""

    submitter: Submitter
    slot: Slot
    cpus: float
    memory: float
    started: float
    time_limit: float = math.inf
    is_evictable: bool = False

    @property
    def ends(self) -> float:
        """At the latest."""
        return self.started + self.time_limit


class Pool:
    """The pool in one negotiation cycle. It changes as the policy starts jobs."""

    def __init__(
        self, now: float, slots: list[Slot], submitters: list[Submitter], waiting: Iterable[Job]
    ) -> None:
        self.now = now
        self.slots = slots
        self.submitters = submitters
        self.free_cpus = sum(slot.free_cpus for slot in slots)
        self.decisions: list[tuple[Job, Claim, Claim | None]] = []
        """Each job that was started, with its claim and any that it preempts."""
        self._waiting = dict.fromkeys(waiting)
        self._roomless: set[tuple[int, float, float]] = set()

    @property
    def waiting(self) -> list[Job]:
        """A new list of the jobs that have not been started, the oldest first."""
        return list(self._waiting)

    def slots_for(self, job: Job) -> list[Slot]:
        """Those of its slots that have room for it now."""
        kind = id(job.slots), job.cpus, job.memory
        if job.cpus > self.free_cpus or kind in self._roomless:
            return []
        if not (found := [slot for slot in job.slots if job.fits(slot)]):
            self._roomless.add(kind)
        return found

    def victims_for(self, job: Job) -> list[Claim]:
        """The running jobs that it could take the place of."""
        claims = (claim for slot in job.slots for claim in slot.claims)
        return [claim for claim in claims if _may_replace(job, claim)]

    def start(self, job: Job, slot: Slot) -> None:
        self._expect_waiting(job)
        if slot not in job.slots:
            raise ValueError(f"{job} cannot run on {slot}, which is not in its `slots`")
        if not job.fits(slot):
            raise ValueError(f"{slot} has no room for {job}; `pool.slots_for(job)` lists what has")
        cpus, memory = (slot.cpus, slot.memory) if slot.is_static else (job.cpus, job.memory)
        slot.free_cpus -= cpus
        slot.free_memory -= memory
        self.free_cpus -= cpus
        self._claim(job, Claim(job.submitter, slot, cpus, memory, self.now, job.time_limit), None)

    def preempt(self, job: Job, victim: Claim) -> None:
        """The job gets all that the victim holds, and the victim goes back to the queue."""
        self._expect_waiting(job)
        slot = victim.slot
        if not (slot in job.slots and victim in slot.claims and _may_replace(job, victim)):
            raise ValueError(
                f"{job} cannot replace {victim}; `pool.victims_for(job)` lists what can"
            )
        slot.claims.remove(victim)
        victim.submitter.cpus -= victim.cpus
        claim = Claim(job.submitter, slot, victim.cpus, victim.memory, self.now, job.time_limit)
        self._claim(job, claim, victim)

    def _expect_waiting(self, job: Job) -> None:
        if job not in self._waiting:
            raise ValueError(f"{job} is not waiting; was it started already?")

    def _claim(self, job: Job, claim: Claim, victim: Claim | None) -> None:
        del self._waiting[job]
        claim.slot.claims.append(claim)
        job.submitter.cpus += claim.cpus
        self.decisions.append((job, claim, victim))


def _may_replace(job: Job, claim: Claim) -> bool:
    return claim.is_evictable and claim.cpus >= job.cpus and claim.memory >= job.memory
