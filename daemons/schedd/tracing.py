"""What the schedd adds to the trace: each change of a job's status, and each of its events."""

from minicondor.eventlog.events import Event
from minicondor.model.jobs import JobId, JobStatus
from minicondor.wire.codec import to_json
from minicondor.wire.trace import Step, What

from ..core.host import Host
from ..core.tracing import record
from .job import TRANSITIONS, Job

_CHANGES = {(old, new): f"{old.name.title()} → {new.name.title()}" for old, new in TRANSITIONS}


def record_status(host: Host, job: Job, status: JobStatus) -> None:
    claim, slot = (job.claim.id, job.claim.slot_name) if job.claim else ("", "")
    change = _CHANGES[job.status, status]
    record(host, Step(host.now(), What.STATE, host.name, "", change, job.id, claim, slot))


def record_event(host: Host, job: JobId, event: Event, when: float = 0, jobs: int = 1) -> None:
    name = type(event).__name__
    step = Step(host.now(), What.EVENT, host.name, "", name, job, "", "", when, jobs)
    record(host, step, to_json(event))
