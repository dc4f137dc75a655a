"""Everything that can happen to the queue. `transitions.apply` takes one of these at a time."""

from msgspec import Struct

from minicondor.classad import ClassAd
from minicondor.model.jobs import JobId, VacateCode
from minicondor.wire.grid import GridUpdate
from minicondor.wire.runs import Note, RunEnded, Stop

from .records import Claim, ClaimInfo, Cluster, JobCounts


class Event(Struct, frozen=True):
    pass


# Events of one job. Each has a row in the table, which says in which statuses it applies.


class JobEvent(Event, frozen=True):
    job: JobId


class Start(JobEvent, frozen=True):
    """The job takes the claims that were assigned to it."""

    claims: tuple[str, ...]
    lease: float
    matched: dict[str, str]
    """The `MATCH_` attributes that record what its `$$()` references became."""


class StartedAhead(JobEvent, frozen=True):
    """The job was sent ahead to a claim, and has begun there."""


class Hold(JobEvent, frozen=True):
    """`mc_hold`, a policy expression, or a failure that would repeat."""

    reason: str
    code: int
    subcode: int = 0
    by_policy: bool = False


class Release(JobEvent, frozen=True):
    """`mc_release`, or `periodic_release`."""

    reason: str


class Remove(JobEvent, frozen=True):
    """`mc_rm`, `periodic_remove`, or the removal of the job that it belongs to."""

    reason: str
    by_policy: bool = False
    whole_cluster: bool = False
    """The cluster's unmaterialized jobs go too."""
    transfer: bool = False
    """Its run sends back the outputs so far."""


class KeepRemoved(JobEvent, frozen=True):
    """A completed job was removed, and `leave_in_queue` keeps it even so."""


class ForceRemove(JobEvent, frozen=True):
    """`mc_rm -forcex`: the job leaves now, though its run may not have been seen to end."""


class Vacate(JobEvent, frozen=True):
    """`mc_vacate_job` or `periodic_vacate`: the run is told to stop."""

    stop: Stop = Stop.SOFT
    code: int = VacateCode.USER_VACATE_JOB


class Suspend(JobEvent, frozen=True):
    """`mc_suspend`, or the starter's report that the machine's policy suspended the job."""

    by_user: bool = True


class Continue(JobEvent, frozen=True):
    """`mc_continue`, or the starter's report that the machine's policy continued the job."""

    by_user: bool = True


class Edit(JobEvent, frozen=True):
    """`mc_qedit` or `mc_prio`."""

    changes: ClassAd


class Complete(JobEvent, frozen=True):
    """The job exited, and its policy lets it finish."""


class Skip(JobEvent, frozen=True):
    """`noop_job` is true, so the job finishes without a run."""


class Requeue(JobEvent, frozen=True):
    """The run was evicted or lost, or the job exited and its policy runs it again."""

    reason: str = ""


class Abort(JobEvent, frozen=True):
    """Nothing of a removed job runs any more."""


class InputsSpooled(JobEvent, frozen=True):
    """`mc_submit -spool` has sent the inputs."""

    began: float
    log: str
    """Where the job's log is kept in the spool."""


class ReleaseSpooled(JobEvent, frozen=True):
    """A job that was held only for its inputs has them."""


class OutputsRetrieved(JobEvent, frozen=True):
    """`mc_transfer_data` has fetched the outputs."""

    began: float


# Events of one claim


class ClaimEvent(Event, frozen=True):
    claim: str


class LeaseRenewed(ClaimEvent, frozen=True):
    """Its starter has been told that it may run jobs."""


class RunProgressed(ClaimEvent, frozen=True):
    """Its starter reports transfers, the job's start, its usage, or a suspension."""

    notes: list[Note]


class NodeReady(ClaimEvent, frozen=True):
    """Its node of a parallel job has its inputs, and waits for the others."""


class RunFinished(ClaimEvent, frozen=True):
    """Its starter reports how the run ended."""

    report: RunEnded


class SendAhead(ClaimEvent, frozen=True):
    """An idle job is to begin on it as soon as its run has ended."""

    job: JobId
    lease: float


class WithdrawNext(ClaimEvent, frozen=True):
    """The job that was sent ahead is wanted back."""


class NextDropped(ClaimEvent, frozen=True):
    """The job that was sent ahead has not begun on it, and never will."""


class Disconnected(ClaimEvent, frozen=True):
    """Its shadow, or the way to its starter, is gone."""

    reason: str


class Reconnected(ClaimEvent, frozen=True):
    """A new shadow has reached its starter."""

    starter: str


class StopRun(ClaimEvent, frozen=True):
    """`mc_off`: its run is told to stop, whatever the job's status."""

    stop: Stop


class RetireClaim(ClaimEvent, frozen=True):
    """It is being released, and takes no further job."""


class ClaimEnded(ClaimEvent, frozen=True):
    """It was released, or its lease expired, or the startd ended it. Nothing runs on it."""

    reason: str


# Events of the whole queue


class AddClaim(Event, frozen=True):
    """A startd has granted a claim, or a local job needs one."""

    info: ClaimInfo


class RestoreClaim(Event, frozen=True):
    """A claim, with its run, was read from the database."""

    claim: Claim


class AssignClaims(Event, frozen=True):
    """Free claims fit an idle job."""

    job: JobId
    claims: tuple[str, ...]
    lease: float


class AddCluster(Event, frozen=True):
    """A cluster was committed by a submission, or read from the database."""

    cluster: Cluster
    counts: JobCounts


class IndexJobs(Event, frozen=True):
    """Some jobs of an added cluster join their autoclusters; a large one comes in batches."""

    jobs: list[JobId]
    again: bool = False
    """They leave their autoclusters first, since more attributes have become significant."""


class CheckPolicy(Event, frozen=True):
    """A job's periodic expressions are due."""

    job: JobId


class DeferralsDue(Event, frozen=True):
    """The time has come for deferred jobs to look for a slot, or for running ones to be held."""


class SignificantAttributes(Event, frozen=True):
    """The negotiator has named the job attributes that slots read."""

    names: list[str]


# Events of a job of the grid universe, or one that the job router has routed


class SendToGrid(JobEvent, frozen=True):
    """A job of the grid universe is idle, or the job router has found a route for another."""

    route: str = ""
    changes: ClassAd | None = None


class GridUpdated(JobEvent, frozen=True):
    """Its grid manager reports a step of the attempt with this name."""

    name: str
    update: GridUpdate


class StartedOnGrid(JobEvent, frozen=True):
    """The job runs at a grid resource."""

    resource: str
