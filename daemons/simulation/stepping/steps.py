"""The steps that a simulation has taken, and the timers that it waits for."""

import math
import struct
import zlib
from dataclasses import dataclass, field
from typing import NamedTuple

import trio

from ..clock import Alarm, Clock
from ..messages import WireMessage
from ..process_state import current_process
from ..timeline import Line, Timeline
from .code_locations import CodeLocation, all_tasks, request_handler, where_waiting

_TIME = struct.Struct("d")


@dataclass(eq=False, repr=False, slots=True)
class Step:
    """One message arrives or one timer fires, and the daemon runs until it waits again."""

    number: int
    time: float
    """Seconds since the simulation began."""
    message: WireMessage | None
    """None for a timer."""
    process: str
    checksum: int
    faults: list[str]
    """Those injected since the step before."""
    handler: CodeLocation | None = None
    """The function that took the message, or that was waiting for the timer."""
    sent: list[WireMessage] = field(default_factory=list)
    lines: list[Line] = field(default_factory=list)
    """Its part of the story."""

    @property
    def log(self) -> list[str]:
        """What the daemons logged in this step, and any invariant that broke."""
        return [f"{line.who}: {line.text}" for line in self.lines if not line.is_message]

    @property
    def is_routine(self) -> bool:
        """Nothing happened but a handshake, a heartbeat, a query or a timer with no effect."""
        if self.faults or self.log:
            return False
        return all(each.is_routine for each in ([self.message] if self.message else self.sent))

    def __str__(self) -> str:
        what = self.message or f"timer in {self.process or 'the simulation'}"
        handler = f": {self.handler.function}" if self.handler else ""
        return f"step {self.number} at {self.time:.4f} s: {what}{handler}"

    def __repr__(self) -> str:
        return f"<{self}>"


class Timer(NamedTuple):
    due: float
    process: str
    waiter: CodeLocation | None

    def __str__(self) -> str:
        return f"timer in {self.process or 'the simulation'}: {self.waiter}"


def pending_timers() -> list[Timer]:
    """Call this on the simulation's loop."""
    timers: dict[tuple[float, str], Timer] = {}
    for task in all_tasks():
        due = task._cancel_status.effective_deadline()
        process = task.context.get(current_process, "")
        if math.isfinite(due) and (due, process) not in timers:
            timers[due, process] = Timer(due, process, where_waiting(task))
    return list(timers.values())


class StepLog(trio.abc.Instrument):
    def __init__(self, clock: Clock, timeline: Timeline) -> None:
        self.steps: list[Step] = []
        self.checksum = 0
        self._clock = clock
        self._lines = timeline.lines
        self._lines_seen = 0
        self._current: Step | None = None
        self._seeks_handler = False

    def step_begins(self, alarm: Alarm | None) -> None:
        clock, subject = self._clock, alarm and alarm.subject
        message = subject if isinstance(subject, WireMessage) else None
        self.checksum = zlib.crc32(_TIME.pack(clock.now), self.checksum)
        faults = [line.text for line in self._new_lines() if line.who == "FAULT"]
        process = message.receiver if message else ""
        self._current = Step(clock.steps, clock.now, message, process, self.checksum, faults)
        self.steps.append(self._current)
        self._seeks_handler = True

    def step_ends(self) -> None:
        if self._current:
            self._current.lines = self._new_lines()
            self._current, self._seeks_handler = None, False

    def on_send(self, message: WireMessage) -> None:
        if self._current:
            self._current.sent.append(message)

    def before_task_step(self, task: trio.lowlevel.Task) -> None:
        if not (self._seeks_handler and (step := self._current)):
            return
        process = task.context.get(current_process, "")
        step.process = step.process or process
        if process != step.process:
            return
        if step.message and step.message.is_request:
            found = request_handler(task, step.message.type)
        else:
            found = where_waiting(task)
        if found and not (found.is_shared and step.handler):
            step.handler, self._seeks_handler = found, found.is_shared

    def _new_lines(self) -> list[Line]:
        lines = self._lines[self._lines_seen :]
        self._lines_seen += len(lines)
        return lines
