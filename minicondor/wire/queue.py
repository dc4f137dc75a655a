"""What tools ask of a schedd."""

from collections.abc import Iterator
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated, ClassVar

from msgspec import Meta, field

from minicondor.classad import ClassAd
from minicondor.errors import MinicondorError
from minicondor.model.jobs import JobId
from minicondor.security.levels import Level
from minicondor.wire.frames import MAX_PAYLOAD
from minicondor.wire.message import Done, Message, Request

if TYPE_CHECKING:
    from minicondor.model.cluster import Cluster

JOBS_PER_MESSAGE = 500


class ClusterReserved(Message):
    """A cluster id that nobody else will be given."""

    cluster: int


class NewCluster(Request[ClusterReserved]):
    """Reserve a cluster id, which a submit file may use in its macros.

    With a `count`, the ids that follow the one in the answer are reserved too.
    """

    level: ClassVar = Level.WRITE
    count: Annotated[int, Meta(ge=1, le=1000)] = 1


class ClusterAd(Message):
    """Begins a cluster of a submission, with the attributes that its jobs share."""

    cluster: int
    ad: ClassAd


class ProcAds(Message):
    """The next jobs of that cluster, each with what it does not share. Send 500 at a time."""

    ads: list[ClassAd]


class Commit(Message):
    """Ends a submission."""


class Submitted(Message):
    """Every job of the submission is on the schedd's disk."""

    warnings: list[str] = field(default_factory=list)


class Submit(Request[Submitted]):
    """Queue jobs, all or none. ClusterAd and ProcAds messages follow, and then Commit.

    A cluster is queued only once. So a tool that loses its connection can send the same submission
    again, whether the schedd died before or after the commit.
    """

    level: ClassVar = Level.WRITE


class Selection(Message):
    """The jobs that any of the three lists names and that match `constraint`.

    If all three lists are empty, the constraint alone decides.
    """

    jobs: list[JobId] = field(default_factory=list)
    clusters: list[int] = field(default_factory=list)
    owners: list[str] = field(default_factory=list)
    constraint: str | None = None


class Ads(Message):
    """The next part of an answer that may be long."""

    ads: list[ClassAd]


class QueueTotals(Message):
    """Ends a listing of the queue. Totals count jobs by their JobStatus."""

    schedd: str
    address: str
    caller: str
    """The client's owner name at this schedd."""
    superuser: bool
    mine: dict[int, int]
    everyone: dict[int, int]
    scheduler_jobs: dict[int, int] = field(default_factory=dict)
    """Such as DAGMan's. As in HTCondor, the other totals leave them out."""
    skipped: int = 0


class QueryJobs(Request[QueueTotals]):
    """List queued jobs in the order of their ids, as Ads messages.

    A projection also brings the attributes that the named ones refer to. With `mine`, only the
    client's jobs are listed, unless the client is a queue superuser.
    """

    level: ClassVar = Level.READ
    selection: Selection
    projection: list[str] | None = None
    limit: int | None = None
    mine: bool = False
    skip: int = 0
    """Pass over this many of the jobs first. The reply counts them as `skipped`."""


class QueryHistory(Request[Done]):
    """List the jobs that have left the queue, the latest first, as Ads messages.

    The scan ends, without that job, at the first for which the expression `since` is true.
    """

    level: ClassVar = Level.READ
    selection: Selection
    projection: list[str] | None = None
    limit: int | None = None
    since: str | None = None
    forwards: bool = False
    epochs: bool = False
    """List an ad for each run that has ended instead, also of jobs that are still queued."""


class Action(StrEnum):
    HOLD = "hold"
    RELEASE = "release"
    REMOVE = "remove"
    FORCE_REMOVE = "force remove"
    VACATE = "vacate"
    VACATE_FAST = "vacate fast"
    SUSPEND = "suspend"
    CONTINUE = "continue"


ACTION_BY_NUMBER = {
    1: Action.HOLD,
    2: Action.RELEASE,
    3: Action.REMOVE,
    4: Action.FORCE_REMOVE,
    5: Action.VACATE,
    6: Action.VACATE_FAST,
    8: Action.SUSPEND,
    9: Action.CONTINUE,
}
"""By HTCondor's number for each."""


class Outcome(StrEnum):
    SUCCESS = "success"
    NOT_FOUND = "not found"
    BAD_STATUS = "bad status"
    ALREADY_DONE = "already done"
    PERMISSION_DENIED = "permission denied"
    LIMIT_EXCEEDED = "limit exceeded"


class Outcomes(Message):
    """The number of jobs with each outcome, and the outcome of each job that was named by id."""

    totals: dict[Outcome, int]
    named: list[tuple[JobId, Outcome]]


class ActOnJobs(Request[Outcomes]):
    """Hold, release, remove, vacate, suspend or continue jobs.

    The schedd adds "(by user NAME)" to the reason, which defaults to "via condor_hold" and so on.
    """

    level: ClassVar = Level.WRITE
    action: Action
    selection: Selection
    reason: str | None = None
    subcode: int = 0
    transfer: bool = False
    """A running job that is removed first sends back its outputs so far."""


class EditJobs(Request[Outcomes]):
    """Set attributes of queued jobs. Those that only the schedd may set are refused.

    With `evaluate`, each job gets the value that the expression has in its ad, as in
    `JobPrio + 5`. A change of JobPrio is written to the job's log.
    """

    level: ClassVar = Level.WRITE
    selection: Selection
    changes: ClassAd
    evaluate: bool = False


class Reschedule(Request[Done]):
    """Ask for a negotiation cycle now."""

    level: ClassVar = Level.WRITE


class SubmissionMessages:
    """The messages between Submit and Commit, for the client and the gateway alike.

    Pass one that is too large to `split`, and carry on.
    """

    def __init__(self, clusters: "list[Cluster]") -> None:
        self._clusters = clusters
        self._stack: list[ProcAds] = []

    def __iter__(self) -> Iterator[ClusterAd | ProcAds]:
        for cluster in self._clusters:
            yield ClusterAd(cluster.id, cluster.ad)
            for start in range(0, len(cluster.procs), JOBS_PER_MESSAGE):
                yield ProcAds([ad.own() for ad in cluster.procs[start : start + JOBS_PER_MESSAGE]])
                while self._stack:
                    yield self._stack.pop()

    def split(self, message: ClusterAd | ProcAds) -> None:
        """Its two halves come next. A single ad cannot be split, so that is an error."""
        ads = message.ads if isinstance(message, ProcAds) else [message.ad]
        if half := len(ads) // 2:
            self._stack += ProcAds(ads[half:]), ProcAds(ads[:half])
            return
        largest = max(ads[0], key=lambda name: len(str(ads[0].lookup(name))))
        raise MinicondorError(
            f"nothing was queued: one job's attributes take more than {MAX_PAYLOAD >> 20} MiB, and "
            f"{largest} is the largest; put such data in a file, and name it in "
            "transfer_input_files"
        ) from None
