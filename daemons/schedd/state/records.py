"""Jobs, clusters, runs and claims. Only `transitions.apply` changes them once they are queued."""

from collections import deque
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import NamedTuple

import msgspec

from minicondor.classad import ClassAd
from minicondor.model.accounts import Account
from minicondor.model.grid import GRID_ATTEMPT
from minicondor.model.jobs import JobId, JobStatus, Universe
from minicondor.model.numbers import MAX_NUMBER
from minicondor.model.submitters import submitter_of
from minicondor.security.capabilities import Capability
from minicondor.wire.address import Address
from minicondor.wire.codec import from_json
from minicondor.wire.runs import Orders, RunEnded, RunId

IDLE, RUNNING, SUSPENDED = JobStatus.IDLE, JobStatus.RUNNING, JobStatus.SUSPENDED
HELD, REMOVED, COMPLETED = JobStatus.HELD, JobStatus.REMOVED, JobStatus.COMPLETED


@dataclass(slots=True, eq=False)
class Cluster:
    id: int
    ad: ClassAd
    jobs: dict[int, "Job"] = field(default_factory=dict)
    unmaterialized: deque[ClassAd] = field(default_factory=deque)
    """Jobs that `max_materialize` or `max_idle` keeps out of the queue for now."""
    idle: int = 0
    """How many of its jobs count against `max_idle`: the idle and the held."""
    is_parallel: bool = field(init=False)
    """Its procs are one job; see `parallel_procs`."""

    def __post_init__(self) -> None:
        self.is_parallel = self.ad.get("JobUniverse") == Universe.PARALLEL


@dataclass(slots=True, eq=False)
class Job:
    id: JobId
    _ad: ClassAd | bytes
    """As it was stored, until it is first needed. That makes a restart quick."""
    cluster: Cluster
    status: JobStatus
    owner: str
    submitter: str
    """The name that its usage is charged to."""
    autocluster: int = 0
    """The id of its autocluster while it waits for a slot, and otherwise 0."""
    run: "Run | None" = None
    """Set from the start of a run until the last of its processes is known to be gone."""

    @classmethod
    def from_ad(cls, cluster: Cluster, ad: ClassAd) -> "Job":
        id = JobId(cluster.id, ad.integer("ProcId", 0))
        status = JobStatus(ad.integer("JobStatus", IDLE))
        return cls(id, ad, cluster, status, ad.text("Owner", ""), submitter_of(ad))

    @property
    def ad(self) -> ClassAd:
        """Chained to its cluster's."""
        if isinstance(ad := self._ad, bytes):
            ad = self._ad = from_json(ad, ClassAd).chained_to(self.cluster.ad)
        return ad

    @property
    def is_active(self) -> bool:
        return self.status in (RUNNING, SUSPENDED)

    @property
    def follows_first_proc(self) -> bool:
        return self.cluster.is_parallel and self.id.proc > 0

    @property
    def may_have_processes(self) -> bool:
        """For as long as it may, the job is not started again and cannot leave the queue."""
        return self.run is not None or self.is_on_grid

    @property
    def is_on_grid(self) -> bool:
        """In place of a run it has an attempt; see `grid_attempts`. Stored ads stay unparsed."""
        if isinstance(self._ad, bytes) and GRID_ATTEMPT.encode() not in self._ad:
            return False
        return GRID_ATTEMPT in self.ad

    def increment(self, name: str, amount: float = 1) -> None:
        before = self.ad.get(name)
        if not (isinstance(before, int | float) and abs(before) < MAX_NUMBER):
            before = 0
        self.ad[name] = amount + before

    def unset(self, name: str) -> None:
        # Only the job's own attributes are stored, so a cluster's value must be masked.
        if name in self.cluster.ad:
            self.ad[name] = None
        else:
            self.ad.pop(name, None)

    def rename_to_last(self, *names: str) -> None:
        """Rename each `X` to `LastX`."""
        for name in names:
            if name in self.ad:
                self.ad[f"Last{name}"] = self.ad[name]
                self.unset(name)


class CountKey(NamedTuple):
    """What the queue's totals are broken down by."""

    owner: str
    submitter: str
    status: JobStatus
    universe: int


class JobCounts(dict[CountKey, int]):
    def count(self, job: Job, step: int) -> None:
        """Count a job in (+1) or out (-1), here and in its cluster; or that many like it."""
        self.add(CountKey(job.owner, job.submitter, job.status, job.ad["JobUniverse"]), step)
        if job.status in (IDLE, HELD):
            job.cluster.idle += step

    def add(self, key: CountKey, amount: int) -> None:
        if total := self.get(key, 0) + amount:
            self[key] = total
        else:
            del self[key]


class ClaimInfo(msgspec.Struct):
    """What never changes about a claim. The field names are a stored format."""

    capability: Capability
    slot: ClassAd
    startd: Address | None
    """None for a local or scheduler universe job, whose starter runs beside the schedd."""
    owner: Account
    submitter: str
    concurrency_limits: str
    since: float
    pool: str = ""
    """Whose negotiator made the match."""


@dataclass(slots=True, eq=False, weakref_slot=True)
class Claim:
    info: ClaimInfo
    run: "Run | None" = None
    next_run: "Run | None" = None
    """Sent ahead, to begin when `run` ends."""
    node: int = 0
    """Its place among the run's claims. Only node 0's progress is recorded in the job."""
    seen: int = 0
    """How many of its starter's notes on this run are recorded."""
    disconnected: bool = False
    lease_was_renewed: bool = False
    """A starter starts nothing until its lease has been renewed once."""
    is_retired: bool = False
    """It takes no further job."""
    last_signature: Hashable = None
    """Of the autocluster that its latest job came from."""

    @property
    def id(self) -> str:
        return self.info.capability.subject

    @property
    def slot_name(self) -> str:
        return self.info.slot.text("Name", "")

    @property
    def startd_address(self) -> str:
        return self.info.slot.text("MyAddress", "")


class Postponed(msgspec.Struct):
    """A hold, or with no code a release, that is logged once the job's run has ended."""

    reason: str
    code: int | None = None
    subcode: int = 0


class ParallelRun(msgspec.Struct):
    """What a parallel job's run knows of its nodes. The field names are a stored format."""

    counts: list[int]
    """How many nodes each proc has."""
    key: Capability
    first_host: str
    ready: set[int] = msgspec.field(default_factory=set)
    executed: set[int] = msgspec.field(default_factory=set)
    used: dict[str, int | float] = msgspec.field(default_factory=dict)
    """The usage attributes of the nodes that have ended: their sums, or their peaks."""
    deciding_slot: str = ""
    has_exit: bool = False
    """One of its nodes has exited, so the others should not wait for it."""

    @property
    def size(self) -> int:
        return sum(self.counts)

    @property
    def may_start(self) -> bool:
        return len(self.ready) == self.size

    @property
    def all_executed(self) -> bool:
        return len(self.executed) == self.size


@dataclass(slots=True, eq=False)
class Run:
    """One attempt at a job. It ends when the last of its claims has reported or is lost."""

    id: RunId
    lease: float
    began: float
    claims: list[Claim] = field(default_factory=list)
    """Those on which its processes may still live."""
    orders: Orders = field(default_factory=Orders)
    executed: bool = False
    stopped_by_policy: bool = False
    postponed: list[Postponed] = field(default_factory=list)
    report: RunEnded | None = None
    """The run's result, once one of its claims has decided it."""
    parallel: ParallelRun | None = None
    is_withdrawn: bool = False
    """It was sent ahead, and its starter is to be told not to begin it after all."""
