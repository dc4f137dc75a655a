"""What `transitions.apply` asks for in return. `job_queue.JobQueue` carries these out."""

from msgspec import Struct

from minicondor.classad import ClassAd
from minicondor.eventlog import events as job_log
from minicondor.model.jobs import JobId, JobStatus

from .records import Claim, Job


class Effect(Struct, frozen=True):
    pass


class SaveJob(Effect, frozen=True):
    id: JobId
    ad: ClassAd
    unmaterialized: bool = False


class ArchiveJob(Effect, frozen=True):
    """Move it from the queue's table to the history."""

    job: Job


class RecordRun(Effect, frozen=True):
    """Add the run that has just ended to the history of runs."""

    job: Job
    is_archived: bool
    """The job has left the queue with it, so the history has the same ad."""


class DropUnmaterialized(Effect, frozen=True):
    cluster: int


class InsertClaim(Effect, frozen=True):
    claim: Claim


class SaveRun(Effect, frozen=True):
    """Store the claim's run, or that it has none."""

    claim: Claim


class DeleteClaim(Effect, frozen=True):
    claim: Claim


class LogEvent(Effect, frozen=True):
    """Write an event to the job's logs and the trace, and mail it if the job asks for that."""

    id: JobId
    ad: ClassAd
    event: job_log.Event
    time: float | None = None
    """When it happened, if not now."""


class StatusChanged(Effect, frozen=True):
    id: JobId
    old: JobStatus
    new: JobStatus
    claim: Claim | None


class OrdersChanged(Effect, frozen=True):
    """The orders of the claim's run, or the job's ad, have changed."""

    claim: Claim


class TellGridManager(Effect, frozen=True):
    """The job has an attempt that is new, or is to stop."""

    job: Job


class JobsBecameIdle(Effect, frozen=True):
    """Jobs have begun to wait for a slot."""


class SetDeferralTimer(Effect, frozen=True):
    """The next `DeferralsDue` may be due sooner than it was."""


class ReportBug(Effect, frozen=True):
    doing: str
    error: Exception
