"""A queued job, and the one table of the ways in which its status may change."""

from collections import deque
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from minicondor.classad import ClassAd
from minicondor.model.cluster import is_throttled
from minicondor.model.jobs import JobId, JobStatus
from minicondor.model.numbers import LARGEST

if TYPE_CHECKING:
    from .claim import Claim
    from .idle import Group

IDLE, RUNNING, SUSPENDED = JobStatus.IDLE, JobStatus.RUNNING, JobStatus.SUSPENDED
HELD, REMOVED, COMPLETED = JobStatus.HELD, JobStatus.REMOVED, JobStatus.COMPLETED

TRANSITIONS: dict[tuple[JobStatus, JobStatus], str] = {
    (IDLE, RUNNING): "given to a claim",
    (IDLE, HELD): "held",
    (IDLE, REMOVED): "removed",
    (RUNNING, COMPLETED): "exited",
    (RUNNING, IDLE): "evicted, or to be retried",
    (RUNNING, SUSPENDED): "suspended",
    (RUNNING, HELD): "held, or failed",
    (RUNNING, REMOVED): "removed",
    (SUSPENDED, RUNNING): "continued",
    (SUSPENDED, COMPLETED): "exited",
    (SUSPENDED, IDLE): "evicted",
    (SUSPENDED, HELD): "held",
    (SUSPENDED, REMOVED): "removed",
    (HELD, IDLE): "released",
    (HELD, REMOVED): "removed",
    (COMPLETED, REMOVED): "removed while left in the queue",
}


class Standing(NamedTuple):
    """What the queue's totals tell jobs apart by."""

    owner: str
    submitter: str
    status: JobStatus
    universe: int


@dataclass(slots=True, eq=False)
class Cluster:
    id: int
    ad: ClassAd
    jobs: dict[int, "Job"] = field(default_factory=dict)
    dormant: deque[ClassAd] = field(default_factory=deque)
    """Jobs that `max_materialize` or `max_idle` keeps out of the queue for now."""
    idle: int = 0

    @property
    def is_throttled(self) -> bool:
        return is_throttled(self.ad)


@dataclass(slots=True, eq=False)
class Job:
    id: JobId
    ad: ClassAd
    """Chained to its cluster's."""
    cluster: Cluster
    status: JobStatus
    owner: str
    submitter: str
    """The name that its usage is charged to."""
    group: "Group | None" = None
    """Set while it is waiting for a slot."""
    claim: "Claim | None" = None
    """Set from the start of a run until the last of its processes is known to be gone."""

    @property
    def is_active(self) -> bool:
        return self.status in (RUNNING, SUSPENDED)

    @property
    def standing(self) -> Standing:
        return Standing(self.owner, self.submitter, self.status, self.ad["JobUniverse"])

    def count(self, name: str, amount: float = 1) -> None:
        before = self.ad.get(name)
        if not (isinstance(before, int | float) and abs(before) < LARGEST):
            before = 0
        self.ad[name] = amount + before

    def unset(self, name: str) -> None:
        if name in self.cluster.ad:
            self.ad[name] = None  # only what a job has itself is stored, so no gap could be
        else:
            self.ad.pop(name, None)

    def keep_as_last(self, *names: str) -> None:
        """Rename each `X` to `LastX`."""
        for name in names:
            if name in self.ad:
                self.ad[f"Last{name}"] = self.ad[name]
                self.unset(name)
