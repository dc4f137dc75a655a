"""One job's trace: the steps of every host, put in order and into words."""

import json
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from minicondor.model.jobs import JobId
from minicondor.trace.diagram import Diagram, DiagramStep
from minicondor.trace.events import Phase, Span, details, logged, spans_of
from minicondor.trace.selection import RUN_BEGINS
from minicondor.trace.summaries import precise_duration, summarize_event, summarize_message
from minicondor.wire.trace import Step, What

DAEMONS = (
    *("master", "collector", "negotiator", "job_router", "schedd", "gridmanager"),
    *("shadow", "startd", "starter"),
)
"""From left to right in a diagram. Tools stand before them."""
ROUTINE = ("RenewLease", "Ping", "StarterStatus", "Progress", "StreamOutput", "Batch", "ProcAds")
_BAR_WIDTH = 40
ROUTINE_SHOWN = 4
"""How often each routine message between two daemons is shown before the rest are folded."""


@dataclass
class JobTrace:
    job: JobId
    status: str
    steps: list[DiagramStep]
    spans: list[Span]
    notes: list[str] = field(default_factory=list)
    """What is missing from it, and why."""

    @property
    def lanes(self) -> list[str]:
        names = dict.fromkeys(n for step in self.steps for n in (step.sender, step.receiver) if n)
        return sorted(names, key=lambda name: DAEMONS.index(name) if name in DAEMONS else -1)

    @property
    def time_spent(self) -> dict[str, float]:
        """Seconds waiting, matching, on input, running and on output; and held, if it ever was."""
        spent = {str(phase): 0.0 for phase in Phase if phase is not Phase.HELD}
        for phase, since, until in self.spans:
            spent[phase] = spent.get(phase, 0) + until - since
        return spent

    def __str__(self) -> str:
        return whole_diagram(self)

    def _repr_svg_(self) -> str:
        """How a notebook shows it."""
        from minicondor.trace.svg import sequence_svg

        shown = [step for step in self.steps if not step.routine]
        return sequence_svg(title(self), self.lanes, shown, self.steps[0].time)


def title(trace: JobTrace) -> str:
    began = time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(trace.steps[0].time))
    return f"Job {trace.job} ({trace.status.lower()}), from {began}"


def summary(trace: JobTrace) -> Iterator[str]:
    spent = trace.time_spent
    total = sum(spent.values())
    yield f"Where the time went, {precise_duration(total)} in all:"
    for phase, seconds in spent.items():
        share = seconds / total if total else 0
        bar = "█" * round(share * _BAR_WIDTH)
        yield f"  {phase:9}{precise_duration(seconds):>12} {share:4.0%}  {bar}".rstrip()


def whole_diagram(
    trace: JobTrace, width: int = 100, *, colour: bool = False, verbose: bool = False
) -> str:
    diagram = Diagram(trace.lanes, trace.steps[0].time, width, colour=colour)
    rows = diagram.rows(trace.steps, verbose=verbose)
    return "\n".join([title(trace), "", *diagram.heading(), *rows, "", *summary(trace)])


def build_job_trace(job: JobId, status: str, steps: Iterable[Step], now: float) -> JobTrace:
    ordered = list(
        _without_repeated_exits(sorted(_with_corrected_times(steps), key=lambda step: step.time))
    )
    changes = [step.name for step in ordered if step.what is What.STATE and step.job]
    held = changes[0].startswith("Held") if changes else status == "Held"
    return JobTrace(
        job, status, list(_diagram_steps(job, ordered)), spans_of(ordered, now, held=held)
    )


def _with_corrected_times(steps: Iterable[Step]) -> Iterator[Step]:
    """A starter's notes come late, and by its own clock, which may be wrong."""
    earliest, is_on_its_way = 0.0, False
    for step in steps:
        if step.name == RUN_BEGINS:
            earliest, is_on_its_way = step.time, True
        elif step.name == "RunJob" and '"ad": {}' in step.body:  # it was sent ahead, and has begun
            is_on_its_way = False
        elif is_on_its_way and step.name == "RunJob" and step.sender.startswith("shadow"):
            earliest, is_on_its_way = step.time, False
        elif step.when:
            earliest = step.time = min(max(step.when, earliest), step.time)
            step.sender = "starter"
        yield step


def _without_repeated_exits(steps: list[Step]) -> Iterator[Step]:
    """Several may see a process go. Its own exit record counts, or else the first report."""
    lives: Counter[str] = Counter()
    ends: dict[tuple[str, int], Step] = {}
    for step in steps:
        if step.what is What.SPAWN:
            lives[step.receiver] += 1
        elif step.what in (What.EXIT, What.DEATH):
            life = step.sender, lives[step.sender]
            first = ends.setdefault(life, step)
            if step.what is What.EXIT:
                first.what, first.name, first.text = step.what, step.name, step.text
    kept = set(map(id, ends.values()))
    return (s for s in steps if s.what not in (What.EXIT, What.DEATH) or id(s) in kept)


def _diagram_steps(job: JobId, steps: list[Step]) -> Iterator[DiagramStep]:
    seen: Counter[tuple[str, ...]] = Counter()
    gone: set[str] = set()
    has_startd = any(step.sender == "startd" and step.what is not What.SPAWN for step in steps)
    for step in steps:
        sender, receiver = _lane(step.sender), _lane(step.receiver) or None
        claim = step.thread if step.thread.isalnum() else None
        shown = DiagramStep(step.time, step.what, sender, receiver, step.name, step.text, claim)
        if step.crossed_the_wire:
            shown.fields = json.loads(step.body) if step.body else None
            shown.detail = summarize_message(step.name, shown.fields)
            if step.name in ROUTINE or step.text in ROUTINE:
                seen[key := (sender, step.receiver, step.name, step.text)] += 1
                shown.routine = seen[key] > ROUTINE_SHOWN
        elif step.what is What.EVENT:
            if not (event := next(logged(step, job), None)):
                continue
            shown.fields = details(event)
            shown.name, shown.detail = summarize_event(event)
        elif step.what is What.SPAWN:
            if not sender:
                shown.sender, shown.receiver, shown.name = "master", None, "starts"
            elif sender == "startd" and not has_startd:
                shown.sender = "schedd"  # a local job's starter is the schedd's own
            shown.detail = f"a new {receiver}" if step.receiver in gone else ""
        elif step.what is not What.STATE:
            gone.add(step.sender)
            shown.kind = step.what if step.name == "dies" else What.EXIT
        elif step.job and step.name != RUN_BEGINS:
            shown.detail = ""
        yield shown


def _lane(process: str) -> str:
    kind = process.partition(".")[0]
    return kind if kind in DAEMONS else process
