"""The job events in a trace, and the phases of a job's life that follow from them."""

from collections.abc import Iterable, Iterator
from enum import StrEnum
from typing import NamedTuple

import msgspec

from minicondor.classad import ClassAd
from minicondor.eventlog import events
from minicondor.eventlog.reader import JobEvent
from minicondor.model.jobs import JobId
from minicondor.trace.selection import RUN_BEGINS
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


class Phase(StrEnum):
    WAITING = "waiting"
    MATCHING = "matching"  # from the cycle that found its slot until a starter has the job
    INPUT = "input"
    RUNNING = "running"
    OUTPUT = "output"
    HELD = "held"


class Span(NamedTuple):
    phase: Phase
    since: float
    until: float


def spans_of(steps: Iterable[Step], now: float, *, held: bool = False) -> list[Span]:
    """One job's phases, in order. `held` says that it was submitted on hold."""
    spans: list[Span] = []
    phase, since = None, 0.0
    for step in steps:
        after = _phase_after(step, phase)
        if held and step.name == "Submitted" and step.what is What.EVENT:
            after = Phase.HELD
        if after is not phase:
            if phase:
                spans.append(Span(phase, since, step.time))
            phase, since = after, step.time
    return [*spans, Span(phase, since, max(since, now))] if phase else spans


def _phase_after(step: Step, phase: Phase | None) -> Phase | None:
    if step.what is What.EVENT:
        match event_of(step):
            case events.Submitted() | events.Released() | events.Evicted() | events.Requeued():
                return phase if phase is Phase.HELD and step.name == "Evicted" else Phase.WAITING
            case events.ReconnectFailed():
                return Phase.WAITING
            case events.FileTransfer("Started", files):
                return Phase(files)
            case events.Executing():
                return Phase.RUNNING
            case events.Held():
                return Phase.HELD
            case events.Terminated() | events.Aborted():
                return None
    elif step.name.endswith("→ Idle"):
        return Phase.WAITING
    elif phase is Phase.WAITING and step.name in ("Negotiate", "RequestClaim", RUN_BEGINS):
        return Phase.MATCHING
    elif phase is Phase.MATCHING and (step.name, step.text) == ("Refusal", "RequestClaim"):
        return Phase.WAITING
    return phase
