"""Autoclusters: idle jobs that no slot could tell apart, so that they are matched as one."""

import heapq
import itertools
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field

from minicondor.classad import ClassAd
from minicondor.model.jobs import JobId, Universe
from minicondor.model.matching import too_costly_attribute

from .records import Job

_ALWAYS_SIGNIFICANT = (
    *("requirements", "rank", "jobprio", "jobuniverse", "concurrencylimits"),
    *("user", "owner", "accountinggroup", "requestcpus", "requestmemory", "requestdisk"),
)


@dataclass(eq=False, slots=True, weakref_slot=True)
class AutoCluster:
    id: int
    signature: Hashable
    """The names and values of its significant attributes."""
    significant: tuple[str, ...]
    submitter: str
    priority: int
    universe: int
    jobs: dict[JobId, Job] = field(default_factory=dict)
    _can_be_matched: bool | None = None
    _heap: list[JobId] = field(default_factory=list)
    """Jobs that have left stay in it until they come to the top."""

    def add(self, job: Job) -> None:
        self.jobs[job.id] = job
        if len(self._heap) > 2 * len(self.jobs):
            self._heap = sorted(self.jobs)
        else:
            heapq.heappush(self._heap, job.id)

    def first(self) -> Job:
        while self._heap[0] not in self.jobs:
            heapq.heappop(self._heap)
        return self.jobs[self._heap[0]]

    @property
    def can_be_matched(self) -> bool:
        if self._can_be_matched is None:
            self._can_be_matched = self.needs_slot and not too_costly_attribute(self.first().ad)
        return self._can_be_matched

    @property
    def needs_slot(self) -> bool:
        return self.universe not in (Universe.LOCAL, Universe.SCHEDULER)


class AutoClusters(dict[int, AutoCluster]):
    """By id. One that loses its last job is deleted."""

    def __init__(self) -> None:
        self.arrivals = 0
        """How many times a job has been added."""
        self._by_signature: dict[Hashable, AutoCluster] = {}
        self._ids = itertools.count(1)
        self._read_by_slots: frozenset[str] = frozenset()
        self._last_significant: tuple[str, ...] = ()

    def add(self, job: Job) -> None:
        # Alike jobs arrive together, so the last job's attribute names are usually right.
        names = self._last_significant
        found = self._by_signature.get((names, job.ad.fingerprint(names))) or self._create(job)
        self._last_significant = found.significant
        found.add(job)
        job.autocluster = found.id
        self.arrivals += 1

    def discard(self, job: Job) -> None:
        if autocluster := self.get(job.autocluster):
            job.autocluster = 0
            del autocluster.jobs[job.id]
            if not autocluster.jobs:
                del self[autocluster.id], self._by_signature[autocluster.signature]

    def with_signature(self, signature: Hashable) -> AutoCluster | None:
        return self._by_signature.get(signature)

    def in_order(self, submitter: str | None = None) -> list[AutoCluster]:
        """By priority, and then by age."""
        chosen = (each for each in self.values() if submitter in (None, each.submitter))
        return sorted(chosen, key=lambda each: (-each.priority, each.first().id))

    def make_significant(self, read_by_slots: Iterable[str]) -> None:
        """Tell jobs apart by these attributes too."""
        names = self._read_by_slots.union(name.lower() for name in read_by_slots)
        if names != self._read_by_slots:
            self._read_by_slots = names
            for autocluster in list(self.values()):
                if not names.issubset(autocluster.significant):
                    self._last_significant = ()
                    for job in list(autocluster.jobs.values()):
                        self.discard(job)
                        self.add(job)

    def _create(self, job: Job) -> AutoCluster:
        """Or find, by the job's own significant attributes."""
        ad, names = job.ad, self._significant(job.ad)
        signature = names, ad.fingerprint(names)
        if signature not in self._by_signature:
            facts = job.submitter, ad.integer("JobPrio", 0), ad.integer("JobUniverse", 0)
            made = AutoCluster(next(self._ids), signature, names, *facts)
            self[made.id] = self._by_signature[signature] = made
        return self._by_signature[signature]

    def _significant(self, ad: ClassAd) -> tuple[str, ...]:
        roots = self._read_by_slots.union(_ALWAYS_SIGNIFICANT)
        return tuple(sorted(roots | ad.references(roots)))
