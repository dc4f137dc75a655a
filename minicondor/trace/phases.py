"""Where a job's time went."""

from collections.abc import Iterable
from enum import StrEnum
from typing import NamedTuple

from minicondor.eventlog import events
from minicondor.trace.events import event_of
from minicondor.trace.selection import RUN_BEGINS
from minicondor.wire.trace import Step, What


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
