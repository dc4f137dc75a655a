"""Simulated jobs. Each is a task that takes the steps of its program on the virtual clock."""

import contextvars
import copy
import errno
import os
import signal
from collections.abc import Callable, Sequence

import trio

from minicondor.model.accounts import Account
from minicondor.model.jobs import HoldCode
from minicondor.wire.job_access import TerminalSize
from minicondor.wire.runs import Exited

from ..host.process_families import (
    NOT_INSTALLED,
    AttachedProcess,
    CannotPrepare,
    CannotStart,
    CgroupSupport,
    ClaimJournal,
    CommandResult,
    ProcessSpec,
    Usage,
)
from ..tasks import Notifier
from .claim_journals import Journals, SimulatedJournal
from .disks import DiskFault, current_disk
from .job_scripts import Exit, Raise, SetStatus, Sleep, Step, Trap, Use, Write
from .process_state import ProcessState, current_process
from .stand_ins import program_steps


class SimulatedFamily:
    def __init__(self, spec: ProcessSpec, parent: str, state: ProcessState) -> None:
        self.spec = spec
        self.parent = parent
        self.claim = self.container_id = ""
        self.exited: Exited | None = None
        self.ran_to_its_end = False
        self.ignored_signals: list[int] = []
        self.on_change: Callable[[], None] = lambda: None
        """Is called when it ends, ignores a signal, or is frozen or thawed."""
        self._state = state
        self._disk = current_disk.get()
        self._traps: dict[int, int | None] = {}
        self._trapped_exit_code: int | None = None
        self.is_frozen = False
        self._changed = Notifier()
        self._use = Use(1024, 0)
        self._cpu_seconds = 0.0
        self._is_out_of_memory = False
        steps = program_steps(spec)
        for path in (spec.stdout, spec.stderr):
            try:
                open(path, "a" if spec.appends else "w").close()
            except OSError as error:
                reason = f"Failed to open '{path}': {error.strerror} (errno {error.errno})"
                raise CannotStart(
                    HoldCode.UNABLE_TO_OPEN_OUTPUT, error.errno or 0, reason
                ) from None
        host, context = current_process.get().partition("/")[0], contextvars.Context()
        context.run(current_process.set, f"{host}/job {spec.run.job if spec.run else 'helper'}")
        trio.lowlevel.spawn_system_task(self._run, steps, context=context)  # outlives its starter

    @property
    def is_running(self) -> bool:
        return not self.exited

    def hand_to(self, adopter: ProcessState) -> None:
        self._state = adopter

    def destroy(self) -> None:
        self.end(Exited(None, int(signal.SIGKILL)))

    def deliver(self, number: int, *, to_all: bool) -> None:
        """A signal, to the first process or to the program that it is waiting for as well."""
        if number not in self._traps or number == signal.SIGKILL:
            self.end(Exited(None, int(number)))
        elif (code := self._traps[number]) is not None:
            self._trapped_exit_code = code
            if to_all and not self.is_frozen:
                self.end(Exited(code))
            self._changed.notify()
        else:
            self.ignored_signals.append(number)
            self.on_change()

    async def wait(self) -> Exited:
        await self._changed.until(lambda: self.exited)
        await self._state.act()
        assert self.exited
        return self.exited

    async def ends_within(self, seconds: float) -> bool:
        with trio.move_on_after(seconds):
            await self._changed.until(lambda: self.exited)
        return bool(self.exited)

    async def attach(
        self, spec: ProcessSpec, terminal: TerminalSize | None, *, nested: bool
    ) -> AttachedProcess:
        raise CannotPrepare(errno.ENOSYS, "a simulated job has no processes")

    async def signal(self, number: int) -> None:
        await self._state.act()
        self.deliver(number, to_all=False)

    async def freeze(self, frozen: bool) -> None:
        await self._state.act()
        self.is_frozen = frozen
        self._changed.notify()
        self.on_change()

    async def usage(self) -> Usage:
        await self._state.act()
        handles = signal.SIGTERM in self._traps
        return Usage(
            user_seconds=self._cpu_seconds,
            peak_memory_kib=self._use.memory_kib,
            processes=int(self.is_running),
            out_of_memory=self._is_out_of_memory,
            handles_sigterm=handles,
        )

    async def kill(self) -> None:
        await self._state.act()
        self.destroy()

    async def close(self) -> Usage:
        await self.kill()
        return await self.usage()

    def end(self, exited: Exited) -> None:
        self.exited = self.exited or exited
        self._changed.notify()
        self.on_change()

    async def _run(self, steps: list[Step]) -> None:
        status = 0
        for step in steps:
            if self.exited:
                return
            match step:
                case Sleep():
                    await self._sleep(step)
                    status = 0
                    if self._trapped_exit_code is not None:
                        self.end(Exited(self._trapped_exit_code))
                case Write():
                    status = self._write(step)
                case Trap(signals, exit_code):
                    self._traps.update(dict.fromkeys(signals, exit_code))
                    status = 0
                case SetStatus(code):
                    status = code
                case Use():
                    self._use = step
                    if 0 < self.spec.limits.memory_mib * 1024 < step.memory_kib:
                        self._is_out_of_memory = True
                        self.destroy()
                case Raise(number):
                    self.ran_to_its_end = True
                    self.end(Exited(None, number))
                    return
                case Exit(code):
                    status = status if code is None else code
                    break
        self.ran_to_its_end = self.is_running
        self.end(Exited(status))

    async def _sleep(self, step: Sleep) -> None:
        """Time does not count while the job is frozen."""
        left = step.seconds
        while left > 0 and self.is_running:
            if step.is_interruptible and self._trapped_exit_code is not None:
                return
            began = trio.current_time()
            with trio.move_on_after(left) as timer:
                await self._changed.wait()
            self._cpu_seconds += self._use.cores * (trio.current_time() - began)
            left = 0 if timer.cancelled_caught else left - (trio.current_time() - began)
            await self._changed.until(lambda: self.exited or not self.is_frozen)

    def _write(self, step: Write) -> int:
        """Gives the command's exit status."""
        if self._disk and self._disk.fault is DiskFault.FULL and step.path != os.devnull:
            return 1
        try:
            with open(step.path, "wb" if step.truncates else "ab") as file:
                file.write(os.fsencode(step.text))
        except (OSError, ValueError):
            return 1
        return 0


class SimulatedFamilies:
    """One process's job launcher. `all_families` and `journals` are those of its whole machine."""

    def __init__(
        self,
        name: str,
        state: ProcessState,
        all_families: list[SimulatedFamily],
        on_start: Callable[[SimulatedFamily], None],
        journals: Journals,
        kill_process: Callable[[str], None],
    ) -> None:
        self._name = name
        self._state = state
        self._all_families = all_families
        self._on_start = on_start
        self._journals = journals
        self._kill_process = kill_process
        self._journal: SimulatedJournal | None = None

    async def start(self, spec: ProcessSpec) -> SimulatedFamily:
        await trio.sleep(0.001)
        await self._state.act()
        family = SimulatedFamily(spec, self._name, self._state)
        if journal := self._journal:
            family.claim = journal.claim
            if spec.run and (stored := journal.stored):
                stored.job = family
        self._all_families[:] = [
            *(other for other in self._all_families if other.is_running),
            family,
        ]
        self._on_start(family)
        return family

    async def adopt(self, spec: ProcessSpec) -> SimulatedFamily | None:
        await self._state.act()
        stored = self._journal and self._journal.stored
        if not (stored and isinstance(stored.job, SimulatedFamily)):
            return None
        stored.job.hand_to(self._state)
        return stored.job

    async def run_command(
        self, command: Sequence[str], user: Account, seconds: float
    ) -> CommandResult:
        await self._state.act()
        return CommandResult(NOT_INSTALLED, errors=f"a simulated machine has no {command[0]}")

    def cgroup_support(self) -> CgroupSupport:
        return CgroupSupport(True, frozenset({"memory", "cpu", "pids"}))

    def claims_of(self, starter: str) -> list[str]:
        return [claim for name, claim in self._journals if name == starter]

    def journal(self, starter: str, claim: str) -> SimulatedJournal:
        return SimulatedJournal(self._journals, starter, claim, self._state, self._on_expiry)

    def for_claim(self, journal: ClaimJournal) -> "SimulatedFamilies":
        assert isinstance(journal, SimulatedJournal)
        families = copy.copy(self)
        families._journal = journal
        return families

    def assume_empty(self) -> None:
        """Searching costs nothing here."""

    async def kill_all(self) -> None:
        await self._state.act()
        assert self._journal
        self._destroy_families_of(self._journal.claim)

    async def kill_orphans(self, process_name: str) -> None:
        await self._state.act()
        for family in self._all_families:
            if family.parent == process_name:
                family.destroy()
        for claim in self.claims_of(process_name):
            self.journal(process_name, claim).remove()

    def _on_expiry(self, journal: SimulatedJournal) -> None:
        if journal.stored and journal.stored.entries:
            self._kill_process(journal.starter)
        self._destroy_families_of(journal.claim)

    def _destroy_families_of(self, claim: str) -> None:
        for family in self._all_families:
            if family.claim == claim:
                family.destroy()
