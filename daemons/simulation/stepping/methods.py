"""The methods with which a test steps through a simulated pool."""

import math
import os
from collections.abc import Callable
from pathlib import Path

from minicondor.atomic import replace_file
from minicondor.errors import MinicondorError
from minicondor.testing.jobs import GaveUp
from minicondor.wire.message import message_types
from minicondor.words import did_you_mean

from ..messages import WireMessage
from . import actions
from .daemon_state import State, states_of
from .driver import Driver
from .steps import Step, Timer, pending_timers


class SteppingMethods:
    """None of these makes a request, so looking at a pool does not change its history."""

    _driver: Driver
    timeout: float

    # Looking

    @property
    def steps(self) -> list[Step]:
        """Those taken so far. Step n is `steps[n - 1]`."""
        return self._driver.log.steps

    @property
    def step_number(self) -> int:
        return self._driver.clock.steps

    @property
    def last_step_number(self) -> int:
        """More than `step_number` after going back, while the rest is still to come."""
        future = self._driver.future
        return future[-1].step if future else self.step_number

    @property
    def elapsed(self) -> float:
        """Seconds since the simulation began."""
        return self._driver.clock.now

    @property
    def note(self) -> str:
        """What the replay file says about itself."""
        return self._driver.header.note

    @property
    def next_message(self) -> WireMessage | None:
        """What the next step delivers. None if that step is a timer."""
        return self._driver.next_message

    def pending(self) -> list[WireMessage]:
        """The messages on their way, soonest first."""
        in_flight = self._driver.sim.network.in_flight.values()
        return sorted((message for message, _ in in_flight), key=lambda each: (each.due, each.id))

    def is_blocked(self, message: WireMessage) -> bool:
        """Whether a partition or a frozen receiver keeps a pending message from arriving."""
        found = self._driver.sim.network.in_flight.get(message.id)
        return bool(found and found[1].is_blocked())

    def timers(self) -> list[Timer]:
        """What the daemons and jobs wait for besides messages, soonest first."""
        return sorted(self._driver.loop.call(pending_timers), key=lambda timer: timer.due)

    def hosts(self) -> dict[str, State]:
        sim = self._driver.sim
        return {
            host.name: {
                "on": host.has_power,
                "processes": list(host.processes),
                "jobs": [str(job.spec.run) for job in host.families if job.is_running],
                "cannot_reach": [
                    other.name
                    for other in sim.hosts(None)
                    if (host.ip, other.ip) in sim.network.blocked
                ],
            }
            for host in sim.hosts(None)
        }

    def states(self, daemon: str | None = None, host: str | None = None) -> dict[str, State]:
        """By names such as `submit/schedd`: of every process, or of those of a kind or a host."""
        if daemon and "/" in daemon:
            host, _, daemon = daemon.partition("/")
        processes = self._driver.sim.processes(daemon, host)
        return self._driver.loop.call(lambda: states_of(processes))

    def state(self, daemon: str, host: str | None = None) -> State:
        """One daemon's, as plain values."""
        if len(found := self.states(daemon, host)) > 1:
            raise MinicondorError(f"{', '.join(found)} are running; name one of them")
        if not found:
            raise MinicondorError(f"no {daemon} is running on {host or 'any host'}")
        return found.popitem()[1]

    # Going forward

    def step(self, *, routine: bool = True) -> Step:
        """Deliver the next message or fire the next timer. Without `routine`, pass over those."""
        __tracebackhide__ = True
        steps, first = self._recorded_steps(), self.step_number

        def has_stepped() -> bool:
            return len(steps) > first and (routine or not steps[-1].is_routine)

        self._run(has_stepped, None, "a step")
        return steps[-1]

    def run_until_message(
        self,
        type: str | None = None,
        *,
        sender: str = "",
        receiver: str = "",
        job: object = None,
        timeout: float | None = None,
    ) -> WireMessage:
        """Stop just before such a message arrives. Without a type, any that is not routine will do.

        `sender` and `receiver` are hosts, kinds of daemon, or names such as `submit/schedd`. If the
        last call stopped at the very next message, that one is passed over.
        """
        __tracebackhide__ = True
        driver, passed = self._driver, self._driver.stopped_at
        self._recorded_steps()
        known = [kind.__name__ for kind in message_types()]
        if type and not type.startswith("(") and type not in known:
            raise MinicondorError(f"no message is called {type!r}{did_you_mean(type, known)}")

        def comes_next() -> bool:
            return bool(
                (message := driver.next_message)
                and message is not passed
                and (message.type == type if type else not message.is_routine)
                and _is_named(message.sender, sender)
                and _is_named(message.receiver, receiver)
                and (job is None or str(message.job) == str(job))
            )

        self._run(comes_next, timeout, type or "a message")
        driver.stopped_at = driver.next_message
        assert driver.stopped_at
        return driver.stopped_at

    def run_until_change(
        self, daemon: str, *keys: str, host: str | None = None, timeout: float | None = None
    ) -> Step:
        """Stop after the step that changes a daemon's state, or the part that `keys` lead to."""
        __tracebackhide__ = True

        def watched() -> dict[str, object]:
            parts: dict[str, object] = {}
            for name, part in self.states(daemon, host).items():
                for key in map(str, keys):
                    part = part.get(key, {}) if isinstance(part, dict) else {}
                parts[name] = part
            return parts

        before = watched()
        self._run_while(lambda: watched() == before, timeout, f"a change in the {daemon}")
        return self.steps[-1]

    def run_until(self, condition: Callable[[], object], timeout: float | None = None) -> None:
        """Ask `condition` now and after every step, and stop as soon as it holds."""
        __tracebackhide__ = True
        self._run_while(lambda: not condition(), timeout, "the condition")

    # One message

    def deliver(self, message: WireMessage | int) -> Step:
        """Make it arrive now, after those that are ahead of it on its connection."""
        driver, id = self._driver, _id_of(message)
        driver.do(actions.Hasten(id))
        driver.run(lambda: id not in driver.sim.network.in_flight, driver.clock.now)
        return self.steps[-1]

    def delay(self, host: str | WireMessage | int, seconds: float) -> None:
        """Delay all that passes between a host and others, or one message and those behind it."""
        if not 0 <= seconds < math.inf:
            raise MinicondorError(f"cannot delay anything by {seconds} seconds")
        if isinstance(host, str):
            self._driver.do(actions.DelayHost(host, seconds))
        else:
            self._driver.do(actions.DelayMessage(_id_of(host), seconds))

    def lose(self, message: WireMessage | int) -> None:
        """As TCP can: those behind it are lost too, and both ends find the connection broken."""
        self._driver.do(actions.Lose(_id_of(message)))

    # Going back

    def go_to(self, step: Step | int) -> None:
        """Be just after that step again, before any fault that followed it.

        Going forward then repeats what happened, until you do something else, such as a request.
        """
        self._driver.go_to(step.number if isinstance(step, Step) else step)

    def back(self, steps: int = 1) -> None:
        self.go_to(max(0, self.step_number - steps))

    def save(self, path: str | os.PathLike[str], note: str = "") -> Path:
        """Write a replay file of the whole run, with the files that you put into `folder`."""
        recording = self._driver.recording()
        recording.note = note or recording.note
        try:
            replace_file(Path(path), recording.text())
        except OSError as error:
            raise MinicondorError(f"cannot write {path}: {error.strerror}") from None
        self._driver.ignore_folder_changes()  # it may have been saved there
        return Path(path)

    def _recorded_steps(self) -> list[Step]:
        if not self._driver.clock.observer:
            raise MinicondorError("a pool that was made with record=False keeps no steps")
        return self.steps

    def _run(self, stop: Callable[[], object], timeout: float | None, what: str) -> None:
        __tracebackhide__ = True
        seconds = self.timeout if timeout is None else timeout
        if not self._driver.run(stop, self.elapsed + seconds):
            raise GaveUp(f"gave up waiting for {what} after {seconds:g} s")

    def _run_while(self, go_on: Callable[[], bool], timeout: float | None, what: str) -> None:
        __tracebackhide__ = True
        driver, seconds = self._driver, self.timeout if timeout is None else timeout
        limit = self.elapsed + seconds
        with driver.turn():
            while go_on():
                if not driver.step(limit):
                    raise GaveUp(f"gave up waiting for {what} after {seconds:g} s")


def _id_of(message: WireMessage | int) -> int:
    return message.id if isinstance(message, WireMessage) else message


def _is_named(process: str, name: str) -> bool:
    host, _, own = process.partition("/")
    kind = own.partition(".")[0]
    return name in ("", process, host, own, kind, f"{host}/{kind}")
