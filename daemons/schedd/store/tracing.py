"""What the schedd adds to the trace: each change of a job's status, and each of its events."""

from minicondor.eventlog.events import Event
from minicondor.model.jobs import JobId
from minicondor.wire.codec import to_json
from minicondor.wire.trace import Step, What

from ...host.interface import Host
from ...host.tracing import record
from ..state.effects import StatusChanged


def record_status(host: Host, change: StatusChanged) -> None:
    claim, slot = (change.claim.id, change.claim.slot_name) if change.claim else ("", "")
    text = f"{change.old.name.title()} → {change.new.name.title()}"
    record(host, Step(host.now(), What.STATE, host.name, "", text, change.id, claim, slot))


def record_event(host: Host, job: JobId, event: Event, when: float = 0, jobs: int = 1) -> None:
    name = type(event).__name__
    step = Step(host.now(), What.EVENT, host.name, "", name, job, "", "", when, jobs)
    record(host, step, to_json(event))
