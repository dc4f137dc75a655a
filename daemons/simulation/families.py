"""Simulated jobs. Each is only a time at which it will end, and what it will have printed."""

import contextlib
import errno
import math
import signal
from collections.abc import Callable, Sequence

import trio

from minicondor.model.accounts import Account
from minicondor.wire.runs import Exited
from minicondor.wire.visits import TerminalSize

from ..core.families import NOT_INSTALLED, Answer, CannotPrepare, Guest, Launch, Powers, Usage
from ..core.leases import WATCHDOG_GRACE
from ..core.tasks import Bell
from .life import Life
from .programs import behaviour_of


class SimulatedFamily:
    def __init__(self, launch: Launch, parent: str, life: Life) -> None:
        self.launch = launch
        self.parent = parent
        self._life = life
        self._behaviour = behaviour_of(launch)
        self._ends_at = trio.current_time() + self._behaviour.seconds
        self._left_when_frozen = 0.0
        self._signal: int | None = None
        self._changed = Bell()
        self._print("")

    @property
    def is_running(self) -> bool:
        return self._signal is None and trio.current_time() < self._ends_at

    def destroy(self, number: int = signal.SIGKILL) -> None:
        if self.is_running:
            self._signal = int(number)
            self._changed.ring()

    async def wait(self) -> Exited:
        while self.is_running:
            with trio.move_on_at(self._ends_at):
                await self._changed.rung()
        await self._life.act()
        if self._signal:
            return Exited(None, self._signal)
        self._print(self._behaviour.output)
        return Exited(self._behaviour.exit_code)

    async def admit(self, launch: Launch, terminal: TerminalSize | None, *, nested: bool) -> Guest:
        raise CannotPrepare(errno.ENOSYS, "a simulated job has no processes")

    async def signal(self, number: int) -> None:
        await self._life.act()
        if number not in self._behaviour.ignores:
            self.destroy(number)

    async def freeze(self, frozen: bool) -> None:
        await self._life.act()
        if frozen and self._ends_at < math.inf and self.is_running:
            self._left_when_frozen, self._ends_at = self._ends_at - trio.current_time(), math.inf
        elif not frozen and self._ends_at == math.inf:
            self._ends_at = trio.current_time() + self._left_when_frozen
        self._changed.ring()

    async def usage(self) -> Usage:
        await self._life.act()
        return Usage(peak_memory_kib=1024, processes=int(self.is_running))

    async def kill(self) -> None:
        await self._life.act()
        self.destroy()

    async def close(self) -> Usage:
        await self.kill()
        return await self.usage()

    def _print(self, text: str) -> None:
        for path, content in ((self.launch.stderr, ""), (self.launch.stdout, text)):
            with contextlib.suppress(OSError), open(path, "w") as file:
                file.write(content)


class SimulatedFamilies:
    """One process's Families. `everyones` lists those of its whole machine."""

    def __init__(
        self,
        name: str,
        life: Life,
        everyones: list[SimulatedFamily],
        on_start: Callable[[SimulatedFamily], None],
    ) -> None:
        self._name = name
        self._life = life
        self._everyones = everyones
        self._on_start = on_start
        self._watchdog: trio.CancelScope | None = None

    async def start(self, launch: Launch) -> SimulatedFamily:
        await trio.sleep(0.001)
        await self._life.act()
        family = SimulatedFamily(launch, self._name, self._life)
        self._everyones[:] = [*(other for other in self._everyones if other.is_running), family]
        self._on_start(family)
        return family

    async def ask(self, command: Sequence[str], user: Account, seconds: float) -> Answer:
        await self._life.act()
        return Answer(NOT_INSTALLED, errors=f"a simulated machine has no {command[0]}")

    def powers(self) -> Powers:
        return Powers(True, frozenset({"memory", "cpu", "pids"}))

    async def set_deadline(self, deadline: float) -> None:
        await self._life.act()
        if not self._watchdog:
            self._watchdog = trio.CancelScope()
            trio.lowlevel.spawn_system_task(self._watch, self._watchdog)
        self._watchdog.deadline = deadline + WATCHDOG_GRACE

    async def clear(self, process_name: str) -> None:
        await self._life.act()
        self._destroy_families_of(process_name)

    async def _watch(self, until_deadline: trio.CancelScope) -> None:
        """It is no task of the process, so it outlives it."""
        with until_deadline:
            await trio.sleep_forever()
        self._life.end()
        self._destroy_families_of(self._name)

    def _destroy_families_of(self, process_name: str) -> None:
        for family in self._everyones:
            if family.parent == process_name:
                family.destroy()
