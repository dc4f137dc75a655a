"""Autoclusters: idle jobs that no slot could tell apart, so that they are matched as one."""

import bisect
import heapq
import itertools
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, field

from minicondor.classad import ClassAd
from minicondor.model.jobs import JobId, Universe
from minicondor.model.matching import too_costly_attribute

from .records import Job

_ALWAYS_SIGNIFICANT = (
    *("requirements", "rank", "jobprio", "jobuniverse", "concurrencylimits"),
    *("user", "owner", "accountinggroup", "requestcpus", "requestmemory", "requestdisk"),
)
Position = tuple[int, JobId, int]
"""Sorts autoclusters by priority, and then by age. The last part is the autocluster's id."""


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
    verdicts: dict[str, bool] = field(default_factory=dict)
    """For each pool whose negotiator has said so, whether any slot there could run its jobs."""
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

    def position(self) -> Position:
        return -self.priority, self.first().id, self.id

    @property
    def is_unmatchable(self) -> bool:
        return bool(self.verdicts) and not any(self.verdicts.values())

    @property
    def can_be_matched(self) -> bool:
        if self._can_be_matched is None:
            self._can_be_matched = self.needs_slot and not too_costly_attribute(self.first().ad)
        return self._can_be_matched

    @property
    def is_parallel(self) -> bool:
        """It then has one job."""
        return self.universe == Universe.PARALLEL

    @property
    def needs_slot(self) -> bool:
        return self.universe not in (Universe.LOCAL, Universe.SCHEDULER)


class SubmitterIndex:
    """One submitter's autoclusters that need a slot, in order. It is sorted when it is read."""

    def __init__(self) -> None:
        self.members: dict[int, AutoCluster] = {}
        """From the oldest to the newest."""
        self._all: list[Position] = []
        self._matchable: list[Position] = []
        self._positions: dict[int, Position] = {}
        self._changed: set[int] = set()

    def update(self, autocluster: AutoCluster) -> None:
        """Call this when its jobs or its verdicts have changed."""
        self._changed.add(id := autocluster.id)
        if autocluster.jobs:
            self.members[id] = autocluster
        else:
            del self.members[id]
            if id not in self._positions:
                self._changed.remove(id)

    def matchable(self) -> Iterator[AutoCluster]:
        """All but those that no slot could run. Use it up before the queue changes."""
        self._sort()
        return (self.members[id] for _, _, id in self._matchable)

    def after(self, position: Position | None, count: int) -> list[AutoCluster]:
        self._sort()
        start = bisect.bisect(self._all, position) if position else 0
        return [self.members[id] for _, _, id in self._all[start : start + count]]

    def last(self, count: int) -> list[AutoCluster]:
        self._sort()
        return [self.members[id] for _, _, id in self._all[-count:]]

    def _sort(self) -> None:
        while self._changed:
            if old := self._positions.pop(id := self._changed.pop(), None):
                for positions in (self._all, self._matchable):
                    if positions[(at := bisect.bisect_left(positions, old)) : at + 1] == [old]:
                        del positions[at]
            if autocluster := self.members.get(id):
                new = self._positions[id] = autocluster.position()
                bisect.insort(self._all, new)
                if not autocluster.is_unmatchable:
                    bisect.insort(self._matchable, new)


class AutoClusters(dict[int, AutoCluster]):
    """By id. One that loses its last job is deleted."""

    def __init__(self) -> None:
        self.arrivals = 0
        """How many times a job has been added."""
        self.by_submitter: dict[str, SubmitterIndex] = {}
        self.local: dict[int, AutoCluster] = {}
        """Those that need no slot."""
        self.outdated: list[AutoCluster] = []
        """Their jobs are yet to be told apart by an attribute that has become significant."""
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
        self._update_index(found)

    def discard(self, job: Job) -> None:
        if autocluster := self.get(job.autocluster):
            job.autocluster = 0
            del autocluster.jobs[job.id]
            if not autocluster.jobs:
                del self[autocluster.id], self._by_signature[autocluster.signature]
            self._update_index(autocluster)

    def set_verdict(self, autocluster: AutoCluster, pool: str, is_matchable: bool) -> bool:
        """True if that is news."""
        was_unmatchable, autocluster.verdicts[pool] = autocluster.is_unmatchable, is_matchable
        if is_news := was_unmatchable != autocluster.is_unmatchable:
            self._update_index(autocluster)
        return is_news

    def with_signature(self, signature: Hashable) -> AutoCluster | None:
        return self._by_signature.get(signature)

    def make_significant(self, read_by_slots: Iterable[str]) -> None:
        """Tell jobs apart by these attributes too, as they are added or added again."""
        names = self._read_by_slots.union(name.lower() for name in read_by_slots)
        if names != self._read_by_slots:
            self._read_by_slots, self._last_significant = names, ()
            self.outdated = [each for each in self.values() if not names.issubset(each.significant)]

    def _update_index(self, autocluster: AutoCluster) -> None:
        if autocluster.needs_slot:
            if not (index := self.by_submitter.get(autocluster.submitter)):
                index = self.by_submitter[autocluster.submitter] = SubmitterIndex()
            index.update(autocluster)
            if not index.members:
                del self.by_submitter[autocluster.submitter]
        elif autocluster.jobs:
            self.local[autocluster.id] = autocluster
        else:
            del self.local[autocluster.id]

    def _create(self, job: Job) -> AutoCluster:
        """Or find, by the job's own significant attributes."""
        ad, names = job.ad, self.significant_in(job.ad)
        if names == self._last_significant:
            names = self._last_significant  # one copy for many autoclusters
        signature = names, ad.fingerprint(names)
        if signature not in self._by_signature:
            facts = job.submitter, ad.integer("JobPrio", 0), ad.integer("JobUniverse", 0)
            made = AutoCluster(next(self._ids), signature, names, *facts)
            self[made.id] = self._by_signature[signature] = made
        return self._by_signature[signature]

    def significant_in(self, ad: ClassAd) -> tuple[str, ...]:
        roots = self._read_by_slots.union(_ALWAYS_SIGNIFICANT)
        if ad.get("JobUniverse") == Universe.PARALLEL:
            roots |= {"clusterid", "wantparallelschedulinggroups"}
        return tuple(sorted(roots | ad.references(roots)))
