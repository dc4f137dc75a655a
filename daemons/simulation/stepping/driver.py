"""Running a simulation from outside: doing actions, recording them, and playing them again."""

import contextlib
import functools
import math
import os
import shutil
import struct
import tempfile
from collections import deque
from collections.abc import Callable, Iterator
from pathlib import Path

import msgspec
import trio

from minicondor import __version__
from minicondor.errors import MinicondorError
from minicondor.testing.descriptions import DEFAULT_LOG

from ...negotiator.policies.built_in import BUILT_IN
from ...negotiator.policies.loading import PolicySource
from ...negotiator.policies.thread_runner import ThreadRunner
from ..loop import Loop
from ..messages import WireMessage
from ..planted_bugs import planted
from ..simulation import WORK, Simulation
from ..stand_ins import StandInFunction
from . import actions
from .actions import Action
from .confinement import Confinement
from .folder_changes import FolderChanges, TooMuchToRecord
from .recording import Entry, Recording
from .steps import StepLog

_MEMORY_FOLDER = "/dev/shm"


class ReplayDiverged(MinicondorError):
    """The same actions have not led to the same steps."""


class Driver:
    def __init__(
        self,
        recording: Recording,
        folder: str | os.PathLike[str] | None = None,
        *,
        records: bool = True,
        is_confined: bool = False,
        policy: PolicySource | None = None,
    ) -> None:
        """The recording's actions are still to come."""
        with planted(recording.bugs):  # a wrong name is refused before anything is made
            pass
        quick = _MEMORY_FOLDER if os.access(_MEMORY_FOLDER, os.W_OK) else None
        self.top = Path(tempfile.mkdtemp(prefix="minicondor-", dir=quick))
        self.functions: dict[str, StandInFunction] = {}
        self.is_confined = is_confined
        self._policy = policy
        self.interrupt: Callable[[], Action | None] | None = None
        """Is asked between every two steps, and may give an action to do there."""
        self.not_recorded = "" if records else "the pool was made with record=False"
        """Why this run cannot be replayed, if it cannot."""
        self.action_count = 0
        self._keeps_steps = records
        self._depth = 0
        self._refused_policy = ""
        self._start(recording, Path(folder or self.top / WORK).absolute())

    def _start(self, recording: Recording, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.folder = folder
        self.header = recording = recording.moved(self.top, folder)
        self.past: list[Entry] = []
        self.stopped_at: WireMessage | None = None
        self.future = deque(recording.entries)
        self._changes = FolderChanges(folder)
        self._confinement = Confinement(self.top)
        self.loop = Loop(recording.seed)
        self.clock = self.loop.clock
        self.loop.call(self._set_up)
        if recording.bugs:
            self.loop.context = lambda: planted(recording.bugs)

    def _set_up(self) -> None:
        self.sim = sim = Simulation(self.top, self.header.seed, self.loop.tasks, self.clock)
        sim.invariants.watch_log(self.folder / DEFAULT_LOG)
        sim.stand_ins.functions = self.functions
        sim.stand_ins.results = list(self.header.stand_in_results)
        negotiator = sim.programs["negotiator"]
        main = functools.partial(negotiator.main, make_runner=self._make_runner)  # type: ignore[call-arg]
        sim.programs["negotiator"] = negotiator._replace(main=main)
        self.log = StepLog(self.clock, sim.timeline)
        if self._keeps_steps:
            self.clock.observer, sim.network.on_send = self.log, self.log.on_send
            trio.lowlevel.add_instrument(self.log)
        if self.is_confined:
            self._confinement.confine_this_thread()

    def _make_runner(self, name: str, timeout: float) -> ThreadRunner:
        if self.is_confined and not (self._policy or name in BUILT_IN):
            self._refused_policy, name = name, "fifo"
        return ThreadRunner(self._policy or name, timeout)

    def stop(self) -> None:
        self.loop.stop()
        for machine in self.sim.hosts(None):
            machine.disk.set_fault(None)
        shutil.rmtree(self.top, ignore_errors=True)

    @property
    def next_message(self) -> WireMessage | None:
        """What the next step delivers. None if that step is a timer."""
        subject = self.clock.next_alarm and self.clock.next_alarm.subject
        return subject if isinstance(subject, WireMessage) else None

    # Going forward

    def do(self, action: Action) -> None:
        """From here on, this is a new history."""
        if isinstance(action, actions.Send | actions.Disconnect):  # too quick to write any file
            self._apply(action)
            return
        with self.turn():
            self.forget_future()
            self._apply(action)

    def advance(self, seconds: float) -> None:
        if not 0 <= seconds < math.inf:
            raise MinicondorError(f"cannot let {seconds} seconds pass")
        self.run(lambda: False, self.clock.now + seconds)

    def step(self, limit: float) -> bool:
        first = self.clock.steps
        return self.run(lambda: self.clock.steps > first, limit)

    def run(self, stop: Callable[[], object], limit: float) -> bool:
        """Take steps until `stop()`, which may only look. False if the time `limit` comes first."""
        with self.turn():
            while True:
                entry = self.future[0] if self.future else None
                if action := self._run_to(entry, stop, limit):
                    self._apply(action)
                elif stop():
                    return True
                elif entry and entry.time <= limit:
                    self.play_next_entry()
                else:
                    self.loop.run_until(lambda: False, limit)
                    return False

    def _run_to(
        self, entry: Entry | None, stop: Callable[[], object], limit: float
    ) -> Action | None:
        clock, interrupt, last = self.clock, self.interrupt, entry.step if entry else math.inf
        action = None

        def pauses() -> object:
            nonlocal action
            return (interrupt and (action := interrupt())) or stop() or clock.steps >= last

        self.loop.run_until(pauses, min(limit, entry.time) if entry else limit)
        self._check_confinement()
        return action

    def play_next_entry(self) -> None:
        entry, clock = self.future[0], self.clock
        self.loop.run_until(lambda: clock.steps >= entry.step, entry.time)
        if clock.now < entry.time:
            self.loop.run_until(lambda: clock.steps > entry.step, entry.time)
        self._check_confinement()
        if (clock.steps, clock.now, self.log.checksum) != (entry.step, entry.time, entry.checksum):
            raise self._diverged(entry)
        self.future.popleft()
        if not isinstance(entry.action, actions.End):
            try:
                self._apply(entry.action)
            except (MinicondorError, LookupError, OSError, ValueError, struct.error) as error:
                self._check_confinement()
                name = type(entry.action).__name__
                raise ReplayDiverged(
                    f"cannot repeat {name} at step {entry.step}: {error}"
                ) from None

    def forget_future(self) -> None:
        if self.future:
            self.future.clear()
            del self.sim.stand_ins.results[self.sim.stand_ins.calls :]
            for number in list(self.sim.tool_connections):  # nobody will finish their requests
                self._apply(actions.Disconnect(number))

    @contextlib.contextmanager
    def turn(self) -> Iterator[None]:
        """A change in the folder is the simulation's inside this block, and else the test's."""
        if not self._depth:
            with self._while_recordable():
                for change in list(self._changes.take()) if not self.not_recorded else ():
                    self.forget_future()
                    self._note(change)
        self._depth += 1
        try:
            yield
        finally:
            self._depth -= 1
            if not self._depth:
                self.ignore_folder_changes()

    def ignore_folder_changes(self) -> None:
        if not self.not_recorded:
            with self._while_recordable():
                self._changes.ignore()

    @contextlib.contextmanager
    def _while_recordable(self) -> Iterator[None]:
        try:
            yield
        except TooMuchToRecord as error:
            self.not_recorded = str(error)

    def _apply(self, action: Action) -> None:
        self.loop.call(lambda: action.apply(self.sim))
        self._note(action)
        self._check_confinement()

    def _note(self, action: Action) -> None:
        self.action_count += 1
        if not self.not_recorded:
            self.past.append(self._entry(action))

    def _entry(self, action: Action) -> Entry:
        return Entry(self.clock.steps, self.clock.now, self.log.checksum, action)

    def _check_confinement(self) -> None:
        if self._refused_policy:
            raise MinicondorError(
                f"this run used the policy {self._refused_policy}, and a replay runs no code by "
                "itself; if you trust that policy, give it with --policy FILE or `policy=`"
            )
        if refused := self._confinement.refused:
            self._confinement.refused = None
            raise MinicondorError(f"the replay tried to {refused}, which is outside its own folder")

    def _diverged(self, entry: Entry) -> ReplayDiverged:
        cause = "the daemons' code, a policy or a file outside the pool's folder has changed"
        if self.header.version != __version__:
            cause = f"it was saved by minicondor {self.header.version}, and this is {__version__}"
        return ReplayDiverged(f"the replay goes another way before step {entry.step}: {cause}")

    # Going back

    def recording(self, *, with_future: bool = True) -> Recording:
        with self.turn():
            if self.not_recorded:
                raise MinicondorError(f"this run was not recorded: {self.not_recorded}")
        rest = list(self.future) if with_future and self.future else [self._entry(actions.End())]
        return msgspec.structs.replace(
            self.header, entries=self.past + rest, stand_in_results=self.sim.stand_ins.results[:]
        )

    def copy(self) -> "Driver":
        """One that is at the start, with all that was done here still to come."""
        other = Driver(
            self.recording(with_future=False), is_confined=self.is_confined, policy=self._policy
        )
        other.functions.update(self.functions)
        return other

    def go_to(self, step: int | None) -> None:
        """To just after that step, before any fault that followed it. None is the end."""
        recording = self.recording()
        if step is not None and not 0 <= step <= recording.entries[-1].step:
            last = recording.entries[-1].step
            raise MinicondorError(f"there is no step {step}; this run has steps 0 to {last}")
        if step is not None and step <= self.clock.steps and self.past:
            self.stop()
            self.top.mkdir(0o700)
            self.action_count = 0
            self._start(recording, self.top / WORK)
        with self.turn():
            if step is not None:
                self.run(lambda: self.clock.steps >= step, math.inf)
            while self.future and (step is None or self._is_set_up(self.future[0], step)):
                self.play_next_entry()

    def _is_set_up(self, entry: Entry, step: int) -> bool:
        """Whether it belongs to the step, and not to what was done about it."""
        begins_something = entry.action.is_fault or isinstance(entry.action, actions.Connect)
        is_end = isinstance(entry.action, actions.End)
        return entry.step == step and not (begins_something or is_end)
