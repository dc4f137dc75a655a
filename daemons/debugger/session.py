"""One simulated pool under a student's control: what each button of the page does.

The pool pauses just before a message that the page shows, so that it can still be lost or delayed,
and just after a step that logged something.
"""

import functools
import inspect
import tempfile
import time
from collections.abc import Callable, Mapping
from enum import StrEnum
from pathlib import Path
from typing import Literal

from msgspec import Struct

from minicondor.errors import MinicondorError
from minicondor.testing.jobs import GaveUp
from minicondor.wire.message import message_types
from minicondor.words import did_you_mean

from ..simulation.messages import WireMessage
from ..simulation.pool import STARTUP_TIME, SimulatedPool
from ..simulation.scenarios import SCENARIOS
from ..simulation.stepping.daemon_state import State
from ..simulation.stepping.steps import Step

QUIET_TIMEOUT = 600
"""Simulated seconds with nothing to show, after which a move gives up."""
RUN_TIMEOUT = 10
"""Real seconds after which a run pauses, so that the page stays usable."""
MAX_BREAKPOINTS = 20
_ADS = frozenset({"Advertise", "WatchAds", "SuperviseStarter"})
"""Exchanges that only keep another daemon informed."""


class Detail(StrEnum):
    JOBS = "jobs"
    ADS = "ads"
    ALL = "all"

    def shows_message(self, message: WireMessage) -> bool:
        if self is Detail.ALL or message.is_routine:
            return self is Detail.ALL
        is_news = (message.request or message).type in _ADS
        is_minor = is_news or message.type == "Done" or message.sent < STARTUP_TIME
        return self is Detail.ADS or not is_minor

    def shows_after(self, step: Step) -> bool:
        """Whether it did more than take a message."""
        if self is Detail.ALL or step.faults:
            return True
        return bool(step.log) and (self is Detail.ADS or step.time >= STARTUP_TIME)


class Breakpoint(Struct, frozen=True):
    on: Literal["message", "change", "log"]
    text: str
    """A message's type, a kind of daemon, or words of a log line."""


class _Command(Struct, tag=True, tag_field="do", forbid_unknown_fields=True):
    pass


class Move(_Command):
    to: Literal["start", "back", "next", "breakpoint"]


class GoTo(_Command):
    step: int


class Open(_Command):
    source: str


class ForgetFuture(_Command):
    pass


class SetDetail(_Command):
    detail: Detail


class SetBreakpoints(_Command):
    breakpoints: list[Breakpoint]


class OnMessage(_Command):
    action: Literal["deliver", "delay", "lose"]
    id: int
    seconds: float = 0


class OnProcess(_Command):
    action: Literal["kill", "freeze", "thaw"]
    process: str


class OnHost(_Command):
    action: Literal["power off", "power on", "cut off", "heal"]
    host: str


Command = (Move | GoTo | Open | ForgetFuture | SetDetail | SetBreakpoints) | (
    OnMessage | OnProcess | OnHost
)


class Session:
    pool: SimulatedPool
    source: str
    new_faults: list[str]
    """Those that no step has followed yet."""
    landmarks: dict[int, list[str]]
    """Faults and broken invariants, also those still to come, by the step before them."""
    snapshots: dict[int, dict[str, State]]
    """Every daemon's state, at each step where the pool has paused."""
    _start: int

    def __init__(
        self, sources: Mapping[str, str], open_pool: Callable[[str], SimulatedPool], source: str
    ) -> None:
        """`sources` says what each name that `open_pool` takes is about."""
        self.sources = sources
        self.detail = Detail.JOBS
        self.breakpoints: list[Breakpoint] = []
        self.notice = ""
        """Why the last move ended, if not simply at the next pause."""
        self._open_pool = open_pool
        self._open(source)
        self._remember()

    def do(self, command: Command) -> None:
        self.notice = ""
        try:
            self._carry_out(command)
        finally:  # a replay that diverges has moved all the same
            self._remember()

    def _carry_out(self, command: Command) -> None:
        match command:
            case Move(to="next" | "breakpoint"):
                self._forward(is_run=command.to == "breakpoint")
            case Move(to="back") if self.new_faults:
                self._go_to(self.pool.step_number)
                self._carry_out(ForgetFuture())  # or the next step would repeat the fault
            case Move(to="back"):
                self._go_to(self._pause_before(self.pool.step_number))
            case Move():
                self._go_to(min(self._start, self.pool.last_step_number))
            case GoTo(step):
                self._go_to(step)
            case Open(source):
                if source not in self.sources:
                    raise MinicondorError(f"no scenario is called {source!r}")
                old = self.pool
                self._open(source)
                old.stop()
            case ForgetFuture():
                old, self.pool = self.pool, self.pool.branch()
                old.stop()
            case SetDetail(detail):
                self.detail = detail
            case SetBreakpoints(breakpoints):
                self.breakpoints = _checked(breakpoints)
            case OnMessage() | OnProcess() | OnHost():
                before = self.pool.step_number
                self.new_faults = [*self.new_faults, self._inject(command)]
                self._drop_future(before)
                if self.pool.step_number > before:
                    self.new_faults = []

    def replay_text(self) -> str:
        with tempfile.TemporaryDirectory() as folder:
            return self.pool.save(Path(folder, "replay.json")).read_text()

    def violations(self) -> list[str]:
        try:
            self.pool.check()
        except AssertionError as error:
            return str(error).splitlines()
        return []

    def _open(self, source: str) -> None:
        self.pool, self.source = self._open_pool(source), source
        self.new_faults, self.landmarks, self.snapshots = [], {}, {}
        steps = self.pool.steps
        first = (step.number - 1 for step in steps if step.faults or _is_claim_request(step))
        self._start = next(first, self.pool.step_number)
        if source in SCENARIOS and self._start == self.pool.step_number:
            self._remember()
            self._forward(is_run=False)  # so that a message is on its way at first sight
            self._start = self.pool.step_number

    def _remember(self) -> None:
        pool = self.pool
        self._drop_future(pool.last_step_number)
        self.snapshots[pool.step_number] = pool.states()
        for step in pool.steps:
            broken = [line.text for line in step.lines if line.who == "VIOLATION"]
            if step.faults or broken:
                self.landmarks[step.number - 1] = [*step.faults, *broken]

    def _drop_future(self, last: int) -> None:
        self.snapshots = {n: each for n, each in self.snapshots.items() if n <= last}
        self.landmarks = {n: each for n, each in self.landmarks.items() if n < last}

    def _pause_before(self, number: int) -> int:
        steps, detail = self.pool.steps, self.detail
        for earlier in range(min(number, len(steps)) - 1, 0, -1):
            following = steps[earlier]
            is_shown = following.message and detail.shows_message(following.message)
            if is_shown or following.faults or detail.shows_after(steps[earlier - 1]):
                return earlier
        return 0

    def _go_to(self, number: int) -> None:
        """By way of the pause before it, so that there is a last change to mark."""
        if not 0 <= number <= (last := self.pool.last_step_number):
            raise MinicondorError(f"there is no step {number}; this run has steps 0 to {last}")
        if number > self.pool.step_number:
            self.pool.go_to(number)
        if (earlier := self._pause_before(number)) not in self.snapshots:
            self.pool.go_to(earlier)
            self.snapshots[earlier] = self.pool.states()
        if number != self.pool.step_number or self.new_faults:
            self.pool.go_to(number)
        self.new_faults = []

    def _forward(self, *, is_run: bool) -> None:
        pool, deadline = self.pool, time.monotonic() + RUN_TIMEOUT
        broken = len(self.violations())
        self.new_faults = []
        while not self.notice:
            try:
                self._to_next_pause()
            except GaveUp:
                self.notice = f"Nothing to show has happened for {QUIET_TIMEOUT // 60} minutes."
                return
            self.snapshots[pool.step_number] = pool.states()
            if len(self.violations()) > broken:
                self.notice = "Stopped, because an invariant has just been broken."
            elif time.monotonic() > deadline:
                self.notice = self.notice or f"Paused after {RUN_TIMEOUT} s. Run goes on from here."
            if not is_run:
                return

    def _to_next_pause(self) -> None:
        pool, first, had_work = self.pool, self.pool.step_number, self._has_work()
        watched = {each: pool.states(each.text) for each in self.breakpoints if each.on == "change"}

        def is_hit(point: Breakpoint) -> bool:
            if point.on == "message":
                return bool(pool.next_message and pool.next_message.type == point.text)
            if point.on == "log":
                return any(point.text.lower() in line.lower() for line in pool.steps[-1].log)
            return pool.states(point.text) != watched[point]

        def pauses() -> bool:
            if pool.step_number == first:
                return False
            if hit := next(filter(is_hit, self.breakpoints), None):
                self.notice = _BREAKPOINT_NOTICES[hit.on].format(hit.text)
            elif had_work and not pool.steps[-1].is_routine and not self._has_work():
                self.notice = "The queue is empty, and every claim is released."
            message = pool.next_message
            is_shown = message and self.detail.shows_message(message)
            return bool(self.notice or is_shown or self.detail.shows_after(pool.steps[-1]))

        pool.run_until(pauses, QUIET_TIMEOUT)

    def _has_work(self) -> bool:
        """A schedd that is down or still starting may have some."""
        pool = self.pool
        return (
            any(host["jobs"] for host in pool.hosts().values())
            or not (schedds := pool.states("schedd").values())
            or any(each["queue"] or each["claims"] for each in schedds)
            or any(each["claims"] for each in pool.states("startd").values())
        )

    def _inject(self, command: OnMessage | OnProcess | OnHost) -> str:
        pool = self.pool
        if isinstance(command, OnProcess):
            host, _, name = command.process.partition("/")
            if command.process not in pool.states():
                raise MinicondorError(f"{command.process} is not running")
            {"kill": pool.kill, "freeze": pool.freeze, "thaw": pool.thaw}[command.action](
                name, host
            )
            return f"{command.action} {command.process}"
        if isinstance(command, OnHost):
            if command.action == "heal":
                pool.heal()
                return "heal the network"
            faults: dict[str, Callable[[str], None]] = {
                "power off": pool.power_off,
                "power on": pool.up,
                "cut off": pool.partition,
            }
            faults[command.action](command.host)
            return f"{command.action} {command.host}"
        message = next((each for each in pool.pending() if each.id == command.id), command.id)
        if command.action == "delay":
            pool.delay(message, command.seconds)
            return f"delay {message} by {command.seconds:g} s"
        if command.action == "lose":
            pool.lose(message)
        else:
            pool.deliver(message)
        return f"{command.action} {message}"


_BREAKPOINT_NOTICES = {
    "message": "Breakpoint: {} arrives next.",
    "change": "Breakpoint: the state of a {} has changed.",
    "log": "Breakpoint: a daemon has logged “{}”.",
}
DAEMON_KINDS = ("schedd", "shadow", "startd", "starter", "negotiator", "collector", "master")


def _is_claim_request(step: Step) -> bool:
    return bool(step.message and step.message.type == "RequestClaim")


def _checked(breakpoints: list[Breakpoint]) -> list[Breakpoint]:
    if len(breakpoints) > MAX_BREAKPOINTS:
        raise MinicondorError(f"there can be {MAX_BREAKPOINTS} breakpoints at most")
    for point in breakpoints:
        known = list(message_purposes() if point.on == "message" else DAEMON_KINDS)
        if not point.text:
            raise MinicondorError("say what to stop at")
        if point.on != "log" and point.text not in known:
            what = "message" if point.on == "message" else "daemon"
            guess = did_you_mean(point.text, known)
            raise MinicondorError(f"no {what} is called {point.text!r}{guess}")
    return list(dict.fromkeys(breakpoints))


@functools.cache
def message_purposes() -> dict[str, str]:
    """The first paragraph of each message's documentation, by its type."""
    purposes = {
        kind.__name__: " ".join(inspect.cleandoc(kind.__doc__ or "").partition("\n\n")[0].split())
        for kind in message_types()
    }
    return dict(sorted(purposes.items())) | {
        "(bytes)": "A part of a file.",
        "(credit)": "The receiver has room for more.",
        "(cancel)": "The sender gives up this exchange.",
        "(leave)": "The sender has finished with a session that shares this connection.",
        "(closed)": "The sender has closed the connection.",
        "(reset)": "The connection is broken.",
    }
