"""What the page draws of a session, as plain values."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from minicondor.errors import MinicondorError

from ..simulation.messages import WireMessage
from ..simulation.stepping.daemon_state import State
from ..simulation.stepping.steps import Step
from .session import DAEMON_KINDS, Breakpoint, Detail, Session, message_purposes

MAX_ROWS = 400
MAX_PENDING = 30
MAX_PLACED_NOTE = 40
"""A longer one spans several lanes, so it must name its daemon."""
MAX_TIMERS = 12
MAX_SNAPSHOTS_SEARCHED = 200
_LANE_ORDER = ("master", "collector", "negotiator", "tool", "schedd", "shadow", "startd", "starter")


@dataclass
class Row:
    """Of the sequence diagram. One with no sender concerns the whole pool."""

    number: int
    time: float
    kind: str
    sender: str | None
    receiver: str | None
    name: str
    detail: str = ""


@dataclass
class MessageView:
    id: int
    type: str
    purpose: str
    sender: str
    receiver: str
    job: str | None
    fields: dict[str, Any]
    due: float
    is_next: bool
    is_blocked: bool


@dataclass
class ProcessView:
    name: str
    state: State
    before: State | None
    """As it was before its last change. Empty if that was its start."""
    changed_by: int | None
    """The step by which that change had happened."""


@dataclass
class HostView:
    name: str
    is_on: bool
    cannot_reach: list[str]
    jobs: list[str]
    processes: list[ProcessView]


@dataclass
class Snapshot:
    source: str
    sources: dict[str, str]
    note: str
    step: int
    last_step: int
    time: float
    notice: str
    violations: list[str]
    landmarks: list[tuple[int, list[str]]]
    detail: Detail
    breakpoints: list[Breakpoint]
    choices: dict[str, list[str]]
    hosts: list[HostView]
    lanes: list[str]
    rows: list[Row]
    rows_left_out: int
    pending: list[MessageView]
    pending_left_out: int
    timers: list[tuple[float, str, str]]


@dataclass
class StepView:
    number: int
    time: float
    process: str
    message: MessageView | None
    handler: str | None
    sent: list[str]
    log: list[str]
    faults: list[str]


@dataclass
class Source:
    function: str
    file: str
    line: int
    lines: list[str]


def snapshot(session: Session) -> Snapshot:
    pool, detail = session.pool, session.detail
    violations, everything = session.violations(), pool.pending()
    stops = {point.text for point in session.breakpoints if point.on == "message"}
    pending = [each for each in everything if detail.shows_message(each) or each.type in stops]
    del pending[MAX_PENDING:]
    rows = [row for step in pool.steps for row in _rows(step, detail)]
    here, now = pool.step_number, pool.elapsed
    rows += (Row(here, now, "fault", None, None, text) for text in session.new_faults)
    rows += (_arrow(here + 1, max(now, each.due), each, "pending") for each in pending)
    shown, hosts = rows[-MAX_ROWS:], _hosts(session)
    lanes = {lane for row in shown if row.receiver for lane in (row.sender, row.receiver) if lane}
    for row in (row for row in shown if row.sender and not row.receiver):
        if row.sender not in lanes or len(row.name) > MAX_PLACED_NOTE:
            row.name = f"{row.sender}: {row.name}"
        if row.sender not in lanes:  # a log line alone is not worth a lane
            row.sender = None
    return Snapshot(
        source=session.source,
        sources=dict(session.sources),
        note=pool.note,
        step=here,
        last_step=pool.last_step_number,
        time=now,
        notice=session.notice,
        violations=violations,
        landmarks=sorted(session.landmarks.items()),
        detail=detail,
        breakpoints=session.breakpoints,
        choices={"message": list(message_purposes()), "change": list(DAEMON_KINDS), "log": []},
        hosts=hosts,
        lanes=_in_order(lanes, [host.name for host in hosts]),
        rows=shown,
        rows_left_out=len(rows) - len(shown),
        pending=[_message(session, each) for each in pending],
        pending_left_out=len(everything) - len(pending),
        timers=[
            (timer.due, timer.process, timer.waiter.function if timer.waiter else "")
            for timer in pool.timers()[:MAX_TIMERS]
        ],
    )


def details(session: Session, number: int) -> StepView:
    step = _step(session, number)
    message = _message(session, step.message) if step.message else None
    sent = [f"{each.type} to {each.receiver}" for each in step.sent]
    handler = step.handler.function if step.handler else None
    return StepView(number, step.time, step.process, message, handler, sent, step.log, step.faults)


def source(session: Session, number: int) -> Source:
    """The page names a step and never a path, so it can read only the daemons' code."""
    if not (handler := _step(session, number).handler):
        raise MinicondorError(f"no function of a daemon ran in step {number}")
    lines = Path(handler.path).read_text(encoding="utf-8").splitlines()
    return Source(handler.function, handler.file, handler.line, lines)


def _step(session: Session, number: int) -> Step:
    if not 1 <= number <= session.pool.step_number:
        raise MinicondorError(f"step {number} has not been taken")
    return session.pool.steps[number - 1]


def _rows(step: Step, detail: Detail) -> Iterator[Row]:
    number, time = step.number, step.time
    yield from (Row(number, time, "fault", None, None, text) for text in step.faults)
    if step.message and detail.shows_message(step.message):
        yield _arrow(number, time, step.message, "request" if step.message.is_request else "reply")
    elif detail is Detail.ALL:
        waiter = step.handler.function if step.handler else ""
        yield Row(number, time, "timer", _lane(step.process), None, "timer", waiter)
    for line in step.lines if detail.shows_after(step) else ():
        if line.who in ("FAULT", "VIOLATION"):
            yield Row(number, time, line.who.lower(), None, None, line.text)
        elif not line.is_message:
            yield Row(number, time, "log", _lane(line.who), None, line.text)


def _arrow(number: int, time: float, message: WireMessage, kind: str) -> Row:
    ends = _lane(message.sender), _lane(message.receiver)
    return Row(number, time, kind, *ends, message.type, str(message.job or ""))


def _lane(process: str) -> str | None:
    """A host's processes of one kind share a lane."""
    host, _, name = process.partition("/")
    return f"{host}/{name.partition('.')[0].partition(' ')[0]}" if name else None


def _in_order(lanes: set[str], hosts: list[str]) -> list[str]:
    def place(lane: str) -> tuple[int, int, str]:
        host, _, kind = lane.partition("/")
        across = _LANE_ORDER.index(kind) if kind in _LANE_ORDER else len(_LANE_ORDER)
        return hosts.index(host) if host in hosts else len(hosts), across, lane

    return sorted(lanes, key=place)


def _message(session: Session, message: WireMessage) -> MessageView:
    return MessageView(
        message.id,
        message.type,
        message_purposes().get(message.type, ""),
        message.sender,
        message.receiver,
        str(message.job) if message.job else None,
        message.fields,
        message.due,
        message is session.pool.next_message,
        session.pool.is_blocked(message),
    )


def _hosts(session: Session) -> list[HostView]:
    here = session.pool.step_number
    numbers = sorted((n for n in session.snapshots if n <= here), reverse=True)
    del numbers[MAX_SNAPSHOTS_SEARCHED:]

    def process(name: str, state: State) -> ProcessView:
        for later, earlier in itertools.pairwise(numbers):
            if (before := session.snapshots[earlier].get(name, {})) != state:
                return ProcessView(name, state, before, later)
        return ProcessView(name, state, None, None)

    states = session.snapshots[here]
    return [
        HostView(
            name,
            host["on"],
            host["cannot_reach"],
            host["jobs"],
            [process(*each) for each in states.items() if each[0].startswith(f"{name}/")],
        )
        for name, host in session.pool.hosts().items()
    ]
