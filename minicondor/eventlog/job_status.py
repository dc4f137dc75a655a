"""What an event says of its job: the status that follows it, and how the program ended."""

from minicondor.eventlog.event_types import JobEventType
from minicondor.eventlog.reader import JobEvent
from minicondor.model.jobs import JobStatus

STATUS_AFTER = {
    JobEventType.SUBMIT: JobStatus.IDLE,
    JobEventType.EXECUTE: JobStatus.RUNNING,
    JobEventType.JOB_EVICTED: JobStatus.IDLE,
    JobEventType.SHADOW_EXCEPTION: JobStatus.IDLE,
    JobEventType.JOB_RECONNECT_FAILED: JobStatus.IDLE,
    JobEventType.JOB_TERMINATED: JobStatus.COMPLETED,
    JobEventType.JOB_ABORTED: JobStatus.REMOVED,
    JobEventType.JOB_SUSPENDED: JobStatus.SUSPENDED,
    JobEventType.JOB_UNSUSPENDED: JobStatus.RUNNING,
    JobEventType.JOB_HELD: JobStatus.HELD,
    JobEventType.JOB_RELEASED: JobStatus.IDLE,
}


def return_of_event(terminated: JobEvent) -> int:
    """The exit code, or the negated signal."""
    return int(terminated.get("ReturnValue", -terminated.get("TerminatedBySignal", 1)))
