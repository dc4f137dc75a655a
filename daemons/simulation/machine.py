"""A simulated machine: its processes, and the Host that each of them is given."""

import itertools
import random
import traceback
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TypeVar

import trio

from minicondor.config import Config
from minicondor.errors import MinicondorError
from minicondor.model.accounts import Account
from minicondor.model.jobs import JobId
from minicondor.trace.ring_buffer import RingBuffer
from minicondor.wire.address import COLLECTOR_PORT, Address
from minicondor.wire.codec import to_json
from minicondor.wire.message import Message
from minicondor.wire.trace import Sent

from ..host import interface
from ..host.interface import Headroom, Host, Program, kind_of
from ..host.tracing import record_exit, record_start
from ..programs import PROGRAMS
from .claim_journals import Journals
from .disks import Disk, current_disk
from .network import Adapter, SimulatedNetwork
from .process_families import SimulatedFamilies, SimulatedFamily
from .process_state import ProcessDead, ProcessState, current_process
from .timeline import Timeline

T = TypeVar("T")
FORK_TIME = (0.003, 0.02)
DISK_TIME = (0.0001, 0.003)


@dataclass(frozen=True)
class SharedState:
    """What all the machines of a simulation share."""

    tasks: trio.Nursery
    rng: random.Random
    network: SimulatedNetwork
    timeline: Timeline
    on_job_start: Callable[["Machine", SimulatedFamily], None]
    programs: dict[str, Program] = field(default_factory=PROGRAMS.copy)


class Machine:
    def __init__(self, shared: SharedState, name: str, ip: str, config: Config) -> None:
        self.shared = shared
        self.name = name
        self.ip = ip
        self.config = config
        self.trace = RingBuffer.of(config)
        self.processes: dict[str, Process] = {}
        self.families: list[SimulatedFamily] = []
        self.journals: Journals = {}
        self.disk = Disk(
            shared.rng, lambda text: shared.timeline.record("FAULT", f"{text} on {name}")
        )
        self.is_shutting_down = False
        self._ports = {"collector": COLLECTOR_PORT}
        self._free_ports = itertools.count(10_000)

    @property
    def has_power(self) -> bool:
        return self.ip not in self.shared.network.powered_off

    def boot(self) -> None:
        """Switch it on if it is off, and start a master if there is none."""
        self.shared.network.powered_off.discard(self.ip)
        self.shared.network.changed.notify()
        if "master" not in self.processes:
            self.start("master", self.config, b"", None)

    def lose_power(self) -> None:
        self.shared.network.powered_off.add(self.ip)
        self.is_shutting_down = False
        for process in list(self.processes.values()):
            process.state.end()
        for family in self.families:
            family.destroy()
        self.journals.clear()

    def kill(self, name: str) -> None:
        if process := self.processes.get(name):
            process.state.end()

    def start(
        self, name: str, config: Config, spawn_args: bytes, user: Account | None
    ) -> "Process":
        if name in self.processes:
            raise MinicondorError(f"cannot start the {name}: one is running already")
        program = self.shared.programs[kind_of(name)]
        port = self._ports.setdefault(name, next(self._free_ports)) if program.listens else 0
        process = self.processes[name] = Process(
            self, name, Address(self.ip, port), spawn_args, user
        )
        process.state.on_death.append(lambda: self.processes.__delitem__(name))
        self.shared.tasks.start_soon(process.run, program, config.for_subsystem(kind_of(name)))
        return process


class Process:
    """A simulated process. It implements the process, disk and log parts of its own Host."""

    def __init__(
        self, machine: Machine, name: str, address: Address, spawn_args: bytes, user: Account | None
    ) -> None:
        self.machine = machine
        self.name = name
        self.spawn_args = spawn_args
        self.state = ProcessState()
        self.adapter = Adapter(machine.shared.network, self.state, name, address)
        self.alive_until = trio.current_time() + machine.config.real("NOT_RESPONDING_TIMEOUT")
        self.stop = trio.Event()
        self._accounts = Accounts(user or Account("root", 0, 0))
        self._shared = machine.shared

    def __str__(self) -> str:
        return f"{self.machine.name}/{self.name}"

    def terminate(self) -> None:
        """SIGTERM, with SIGCONT."""
        self.state.thaw()
        self.stop.set()

    async def run(self, program: Program, config: Config) -> None:
        shared, machine = self._shared, self.machine
        current_disk.set(machine.disk)
        current_process.set(str(self))
        families = SimulatedFamilies(
            self.name,
            self.state,
            machine.families,
            lambda job: shared.on_job_start(machine, job),
            machine.journals,
            machine.kill,
        )
        rng = random.Random(shared.rng.getrandbits(64))
        parts = self.adapter, self, families, families, self, self._accounts, self
        host = Host(self.name, shared.timeline.now, rng, *parts)
        record_start(host)
        try:
            with self.state.scope:
                await program.main(host, config, self.spawn_args)
                record_exit(host, "")
        except MinicondorError as error:
            self.info(f"ending: {error}")
            record_exit(host, str(error))
        except (Exception, ProcessDead, BaseExceptionGroup) as error:
            self.bug("running", error)
        self.state.act_when_thawed(self.state.end)

    # Processes

    async def spawn(
        self,
        name: str,
        config: Config,
        spawn_args: Message | None = None,
        user: Account | None = None,
    ) -> "Handle":
        await self._spend_time(FORK_TIME)
        child = self.machine.start(name, config, to_json(spawn_args) if spawn_args else b"", user)
        await self._spend_time(DISK_TIME)
        return Handle(child, self.state)

    def find(self, name: str) -> "Handle | None":
        process = self.machine.processes.get(name)
        return Handle(process, self.state) if process else None

    def find_all(self, kind: str) -> list[interface.Process]:
        alive = self.machine.processes.values()
        return [Handle(each, self.state) for each in alive if kind_of(each.name) == kind]

    def load_average(self) -> float:
        return float(sum(family.is_running for family in self.machine.families))

    def headroom(self) -> list[Headroom]:
        return []

    def open_files_limit(self) -> int:
        return 1 << 16

    def reread_config(self) -> Config:
        return self.machine.config.for_subsystem("master")

    async def keep_alive(self, seconds: float) -> None:
        asked = trio.current_time()
        await self.state.act()
        self.alive_until = asked + seconds

    def request_stop(self) -> None:
        self.stop.set()

    async def stop_requested(self) -> None:
        await self.stop.wait()

    async def fast_stop_requested(self) -> None:
        await trio.sleep_forever()

    # Disk. Like a thread, the work cannot be cancelled; it can only die with its process.

    async def run_blocking(self, work: Callable[[], T]) -> T:
        result = await self.run_as_user(self._accounts.own, work)
        with trio.CancelScope(shield=True):
            await self._spend_time(DISK_TIME)
        return result

    async def run_abandonable(self, work: Callable[[], T], limiter: trio.CapacityLimiter) -> T:
        async with limiter:
            return await self.run_blocking(work)

    async def run_as_user(self, user: Account, work: Callable[[], T]) -> T:
        await trio.lowlevel.checkpoint_if_cancelled()
        with trio.CancelScope(shield=True):
            await self._spend_time(DISK_TIME)
        return self.machine.disk.do(work, self.state)

    async def run_as_user_inline(self, user: Account, work: Callable[[], T]) -> T:
        await self.state.act()
        return self.machine.disk.do(work, self.state)

    async def _spend_time(self, duration: tuple[float, float]) -> None:
        await trio.sleep(self._shared.rng.uniform(*duration))
        await self.state.act()

    # Log

    @property
    def trace(self) -> RingBuffer | None:
        return self.machine.trace if self.state.alive else None

    def info(self, text: str) -> None:
        if self.state.alive:
            self._shared.timeline.record(str(self), text)

    def bug(self, text: str, error: BaseException) -> None:
        if self.state.alive:
            details = "".join(traceback.format_exception(error))
            self._shared.timeline.report_violation(
                f"{self} failed while {text}: {error!r}\n{details}"
            )

    def message(self, sender: str, receiver: str, message: Message, job: JobId | None) -> None:
        if self.state.alive:
            timeline = self._shared.timeline
            sent = Sent(timeline.now(), sender, receiver, type(message).__name__, job)
            timeline.sent(self.machine.name, sent)


class Handle:
    """One process, as another sees it."""

    def __init__(self, process: Process, holder: ProcessState) -> None:
        self.name = process.name
        self.address = process.adapter.address if process.adapter.address.port else None
        self._process = process
        self._holder = holder

    def time_left(self) -> float:
        return self._process.alive_until - trio.current_time()

    async def wait(self) -> None:
        state = self._process.state
        await state.changed.until(lambda: not state.alive)
        await self._holder.act()

    async def ask_to_stop(self) -> None:
        await self._holder.act()
        self._process.terminate()

    async def kill(self) -> None:
        await self._holder.act()
        self._process.state.end()


class Accounts:
    """Every name is a user, with ids that do not depend on who runs the simulation."""

    def __init__(self, own: Account) -> None:
        self.own = own

    def find(self, name: str) -> Account | None:
        return Account(name, 0, 0)

    def is_taken(self, id: int) -> bool:
        return False
