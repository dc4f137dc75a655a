"""The job events in a trace, as a job's log would give them."""

from collections.abc import Iterator

import msgspec

from minicondor.classad import ClassAd
from minicondor.eventlog import events
from minicondor.eventlog.reader import JobEvent
from minicondor.model.jobs import JobId
from minicondor.wire.codec import from_json
from minicondor.wire.trace import Step, What

_KINDS = {kind.__name__: kind for kind in events.Event.__subclasses__()}


def event_of(step: Step) -> events.Event | None:
    if step.what is not What.EVENT or step.name not in _KINDS:
        return None
    try:
        return from_json(step.body.encode(), _KINDS[step.name])
    except (msgspec.MsgspecError, ValueError):
        return None


def details(event: JobEvent) -> dict[str, object]:
    """Ready for JSON, under the names that HTCondor's bindings give them."""
    return {name: dict(it) if isinstance(it, ClassAd) else it for name, it in event.items()}


def logged(step: Step, only: JobId | None = None) -> Iterator[JobEvent]:
    """One event for each job that the step stands for."""
    if (event := event_of(step)) and step.job:
        cluster, first = step.job
        procs = range(first, first + step.jobs)
        for proc in procs if only is None else [only.proc] * (only.proc in procs):
            yield JobEvent.parse(events.render(event, JobId(cluster, proc), step.when or step.time))
