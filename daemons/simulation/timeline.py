"""Everything that happened in a simulation, in order."""

from collections.abc import Callable
from typing import NamedTuple

from minicondor.wire.trace import Sent

EPOCH = 1_800_000_000.0
"""The time of day at which every simulation begins."""


class Line(NamedTuple):
    time: float
    who: str
    text: str
    is_routine: bool = False
    is_message: bool = False

    @property
    def elapsed(self) -> float:
        return self.time - EPOCH

    def __str__(self) -> str:
        return f"{self.elapsed:10.4f}  {self.who:30} {self.text}"


class Timeline:
    def __init__(self, elapsed: Callable[[], float]) -> None:
        self.lines: list[Line] = []
        self.messages: list[Sent] = []
        self.violations: list[str] = []
        self._elapsed = elapsed

    def now(self) -> float:
        return EPOCH + self._elapsed()

    def record(self, who: str, text: str) -> None:
        self.lines.append(Line(self.now(), who, text))

    def sent(self, machine: str, message: Sent) -> None:
        self.messages.append(message)
        text = f"{message.type} -> {message.receiver}"
        if message.job:
            text += f" (job {message.job})"
        who = f"{machine}/{message.sender}"
        self.lines.append(Line(message.time, who, text, not message.job, is_message=True))

    def report_violation(self, text: str) -> None:
        if text not in self.violations:
            self.violations.append(text)
            self.record("VIOLATION", text)
