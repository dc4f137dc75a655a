"""All that a test can do to a simulation, as data. The names are part of the replay format."""

from pathlib import Path
from typing import ClassVar, Self

import msgspec

from minicondor.config import PoolFolder
from minicondor.config.settings import save_settings
from minicondor.errors import MinicondorError
from minicondor.wire.address import Address
from minicondor.wire.frames import HEADER
from minicondor.wire.message import ConnectionLost

from ..disks import DiskFault
from ..machine import Process
from ..messages import WireMessage
from ..network import Adapter, Endpoint
from ..process_state import ProcessState
from ..simulation import ABROAD, HOME, Simulation
from ..stand_ins import StandIn


class _Action(msgspec.Struct, tag=True, tag_field="do", omit_defaults=True, frozen=True):
    is_fault: ClassVar[bool] = False

    def apply(self, sim: Simulation) -> None:
        """If this raises, it has changed nothing."""


class _Fault(_Action, frozen=True):
    is_fault: ClassVar[bool] = True


class End(_Action, frozen=True):
    """Marks how far a recorded run had come."""


# Setting up


class AddHost(_Action, frozen=True):
    name: str
    knobs: dict[str, str]
    is_abroad: bool = False
    nat: bool = False
    flocks: bool = False
    takes_grid_jobs: bool = False

    def apply(self, sim: Simulation) -> None:
        flocking = {"FLOCK_TO": sim.let_flock(HOME, to=ABROAD)} if self.flocks else {}
        pool = ABROAD if self.is_abroad else HOME
        sim.add_machine(self.name, self.knobs | flocking, pool, nat=self.nat)
        if self.takes_grid_jobs:
            sim.let_submit(sim.user, at=pool)


class SetUser(_Action, frozen=True):
    name: str

    def apply(self, sim: Simulation) -> None:
        save_settings(PoolFolder(sim.top / "submit"), {"USERNAME": self.name})
        sim.user = self.name


class SetStandIn(_Action, frozen=True):
    program: str
    stand_in: StandIn | None

    def apply(self, sim: Simulation) -> None:
        sim.stand_ins.programs[self.program] = self.stand_in


class WriteFile(_Action, frozen=True):
    path: str
    text: str | None
    """None for a folder. Bytes that are not UTF-8 are escaped as in file names."""
    mode: int

    def apply(self, sim: Simulation) -> None:
        path = Path(self.path)
        if self.text is None:
            path.mkdir(exist_ok=True)
        else:
            path.unlink(missing_ok=True)
            path.write_bytes(self.text.encode(errors="surrogateescape"))
        path.chmod(self.mode & 0o777)


class RemoveFile(_Action, frozen=True):
    path: str

    def apply(self, sim: Simulation) -> None:
        path = Path(self.path)
        path.rmdir() if path.is_dir() else path.unlink(missing_ok=True)


# A tool's requests


class Connect(_Action, frozen=True):
    connection: int
    host: str
    daemon: str

    def apply(self, sim: Simulation) -> None:
        machine = sim.machine(self.host)
        if not (process := machine.processes.get(self.daemon)):
            raise ConnectionLost(f"no {self.daemon} runs on {machine.name}")
        adapter = Adapter(sim.network, ProcessState(), "tool", Address(machine.ip, 0))
        end = adapter.connect_now(process.adapter.address, sim.user)
        sim.tool_connections[self.connection] = end


class Send(_Action, frozen=True):
    connection: int
    kind: int
    exchange: int
    payload: str

    @classmethod
    def of(cls, connection: int, frame: bytes) -> Self:
        _, kind, exchange = HEADER.unpack_from(frame)
        payload = frame[HEADER.size :].decode(errors="surrogateescape")
        return cls(connection, kind, exchange, payload)

    def apply(self, sim: Simulation) -> None:
        payload = self.payload.encode(errors="surrogateescape")
        frame = HEADER.pack(len(payload), self.kind, self.exchange) + payload
        while not sim.tool_connections[self.connection].try_send(frame):
            pass


class Disconnect(_Action, frozen=True):
    connection: int

    def apply(self, sim: Simulation) -> None:
        sim.tool_connections.pop(self.connection).close()


# Faults. One that has `seconds` is repaired that much later.


class Kill(_Fault, frozen=True):
    daemon: str
    host: str | None = None

    def apply(self, sim: Simulation) -> None:
        for process in _running(sim, self.daemon, self.host):
            sim.kill(process)


class Freeze(_Fault, frozen=True):
    daemon: str
    host: str | None = None
    seconds: float | None = None

    def apply(self, sim: Simulation) -> None:
        for process in (frozen := _running(sim, self.daemon, self.host)):
            sim.freeze(process)
        if self.seconds is not None:
            sim.later(self.seconds, lambda: list(map(sim.thaw, frozen)))


class Thaw(_Fault, frozen=True):
    daemon: str
    host: str | None = None

    def apply(self, sim: Simulation) -> None:
        for process in sim.processes(self.daemon, self.host):
            sim.thaw(process)


class PowerOff(_Fault, frozen=True):
    host: str
    seconds: float | None = None

    def apply(self, sim: Simulation) -> None:
        sim.power_off(machine := sim.machine(self.host))
        if self.seconds is not None:
            sim.later(self.seconds, lambda: sim.up(machine))


class ShutDown(_Fault, frozen=True):
    host: str
    grace: float

    def apply(self, sim: Simulation) -> None:
        sim.shut_down(sim.machine(self.host), self.grace)


class Up(_Fault, frozen=True):
    host: str | None = None

    def apply(self, sim: Simulation) -> None:
        for machine in sim.hosts(self.host):
            sim.up(machine)


class SetDiskFault(_Fault, frozen=True):
    host: str
    fault: DiskFault | None

    def apply(self, sim: Simulation) -> None:
        sim.set_disk_fault(sim.machine(self.host), self.fault)


class Partition(_Fault, frozen=True):
    host: str
    other: str | None = None
    one_way: bool = False
    seconds: float | None = None

    def apply(self, sim: Simulation) -> None:
        sim.partition(sim.machine(self.host), sim.hosts(self.other), one_way=self.one_way)
        if self.seconds is not None:
            sim.later(self.seconds, sim.heal)


class DelayHost(_Fault, frozen=True):
    host: str
    seconds: float

    def apply(self, sim: Simulation) -> None:
        sim.delay(sim.machine(self.host), self.seconds)


class Heal(_Fault, frozen=True):
    def apply(self, sim: Simulation) -> None:
        sim.heal()


class CutAt(_Fault, frozen=True):
    message: str
    delivered: bool = False

    def apply(self, sim: Simulation) -> None:
        sim.cut_at(self.message, delivered=self.delivered)


class Hasten(_Fault, frozen=True):
    message: int

    def apply(self, sim: Simulation) -> None:
        message, end = _in_flight(sim, self.message)
        if end.is_blocked():
            why = "is frozen" if end.adapter.state.frozen else "is cut off from the sender"
            raise MinicondorError(f"cannot deliver {message}: the receiver {why}")
        end.reschedule(message, sim.network.clock.now)


class DelayMessage(_Fault, frozen=True):
    message: int
    seconds: float

    def apply(self, sim: Simulation) -> None:
        message, end = _in_flight(sim, self.message)
        sim.timeline.record("FAULT", f"delay {message} by {self.seconds:g} s")
        end.reschedule(message, max(message.due, sim.network.clock.now) + self.seconds)


class Lose(_Fault, frozen=True):
    message: int

    def apply(self, sim: Simulation) -> None:
        message, end = _in_flight(sim, self.message)
        sim.timeline.record("FAULT", f"lose {message}")
        end.lose(message)


Action = (
    (End | AddHost | SetUser | SetStandIn | WriteFile | RemoveFile | Connect | Send | Disconnect)
    | (Kill | Freeze | Thaw | PowerOff | ShutDown | Up | SetDiskFault | Partition | DelayHost)
    | (Heal | CutAt | Hasten | DelayMessage | Lose)
)


def _running(sim: Simulation, daemon: str, host: str | None) -> list[Process]:
    if not (found := sim.processes(daemon, host)):
        raise MinicondorError(f"no {daemon} is running on {host or 'any host'}")
    return found


def _in_flight(sim: Simulation, id: int) -> tuple[WireMessage, Endpoint]:
    if id not in sim.network.in_flight:
        raise MinicondorError(f"message {id} is not on its way; `pending()` lists those that are")
    return sim.network.in_flight[id]
