"""The idle jobs, in groups that no slot could tell apart, so that each group is matched once."""

import heapq
import itertools
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field

from minicondor.classad import ClassAd
from minicondor.model.jobs import JobId, Universe
from minicondor.model.matching import runaway_attribute

from ..core.tasks import Bell
from .job import Job
from .ramp import Ramp

_ALWAYS_SIGNIFICANT = (
    *("requirements", "rank", "jobprio", "jobuniverse", "concurrencylimits"),
    *("user", "owner", "accountinggroup", "requestcpus", "requestmemory", "requestdisk"),
)


@dataclass(eq=False, slots=True)
class Group:
    number: int
    kind: Hashable
    significant: tuple[str, ...]
    submitter: str
    priority: int
    universe: int
    jobs: dict[JobId, Job] = field(default_factory=dict)
    promised: int = 0
    """How many claims are being asked for on its behalf."""
    failures: dict[str, tuple[int, float]] = field(default_factory=dict)
    """For each slot that could not be claimed lately: how often, and until when it is avoided."""
    ramp: Ramp = field(default_factory=Ramp)
    _can_be_matched: bool | None = None
    _order: list[JobId] = field(default_factory=list)

    def add(self, job: Job) -> None:
        self.jobs[job.id] = job
        if len(self._order) > 2 * len(self.jobs):
            self._order = sorted(self.jobs)
        else:
            heapq.heappush(self._order, job.id)

    def first(self) -> Job:
        while self._order[0] not in self.jobs:
            heapq.heappop(self._order)
        return self.jobs[self._order[0]]

    @property
    def can_be_matched(self) -> bool:
        if self._can_be_matched is None:
            self._can_be_matched = self.needs_slot and not runaway_attribute(self.first().ad)
        return self._can_be_matched

    @property
    def needs_slot(self) -> bool:
        return self.universe not in (Universe.LOCAL, Universe.SCHEDULER)


class IdleJobs:
    def __init__(self) -> None:
        self.groups: dict[int, Group] = {}
        self.arrivals = 0
        self.changed = Bell()
        self._by_kind: dict[Hashable, Group] = {}
        self._numbers = itertools.count(1)
        self._read_by_slots: frozenset[str] = frozenset()
        self._last_significant: tuple[str, ...] = ()

    def add(self, job: Job) -> None:
        # Jobs come in runs of their like, so the last job's names usually settle the matter.
        names = self._last_significant
        group = self._by_kind.get((names, job.ad.fingerprint(names))) or self._group_for(job)
        self._last_significant = group.significant
        group.add(job)
        job.group = group
        self.arrivals += 1
        self.changed.ring()

    def discard(self, job: Job) -> None:
        if group := job.group:
            job.group = None
            del group.jobs[job.id]
            if not group.jobs:
                del self.groups[group.number], self._by_kind[group.kind]

    def in_order(self, submitter: str | None = None) -> list[Group]:
        """By priority, and then by age."""
        groups = (group for group in self.groups.values() if submitter in (None, group.submitter))
        return sorted(groups, key=lambda group: (-group.priority, group.first().id))

    def heed(self, read_by_slots: Iterable[str]) -> None:
        """Tell jobs apart by these attributes too."""
        names = self._read_by_slots.union(name.lower() for name in read_by_slots)
        if names != self._read_by_slots:
            self._read_by_slots = names
            for group in list(self.groups.values()):
                if not names.issubset(group.significant):
                    self._last_significant = ()
                    for job in list(group.jobs.values()):
                        self.discard(job)
                        self.add(job)

    def _group_for(self, job: Job) -> Group:
        ad, names = job.ad, self._significant(job.ad)
        kind = names, ad.fingerprint(names)
        if kind not in self._by_kind:
            facts = job.submitter, ad.integer("JobPrio", 0), ad.integer("JobUniverse", 0)
            group = self._by_kind[kind] = Group(next(self._numbers), kind, names, *facts)
            self.groups[group.number] = group
        return self._by_kind[kind]

    def _significant(self, ad: ClassAd) -> tuple[str, ...]:
        roots = self._read_by_slots.union(_ALWAYS_SIGNIFICANT)
        return tuple(sorted(roots | ad.references(roots)))
