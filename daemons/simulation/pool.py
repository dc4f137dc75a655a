"""A whole pool on simulated machines, with the same methods as a real test pool."""

import contextlib
import os
import shutil
import tempfile
import weakref
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Self, TypeVar

import trio

from minicondor.config import PoolFolder
from minicondor.config.settings import save_settings
from minicondor.errors import MinicondorError
from minicondor.htcondor.collector import Collector
from minicondor.htcondor.daemon_client import DaemonClient
from minicondor.htcondor.schedd import Schedd
from minicondor.model.jobs import JobId
from minicondor.testing.base_pool import DEFAULT_KNOBS, DEFAULT_LOG, BasePool
from minicondor.wire.trace import Sent

from .client import SimulatedPeer, selected
from .disks import DiskFault
from .loop import Loop
from .machine import Process
from .simulation import ABROAD, HOME, Simulation
from .timeline import Timeline

T = TypeVar("T")
_MEMORY_FOLDER = "/dev/shm"
_STARTUP_TIME = 1.0
_LINES_REPORTED = 40


class SimulatedPool(BasePool):
    """The hosts `central`, `submit`, `worker1`, `worker2`, ... Keywords in capitals are knobs.

    The hosts named in `nat` can only dial out. With `abroad`, jobs flock to a second pool, whose
    hosts are `abroad` and that many workers: `abroad1`, `abroad2`, ...

    Time stands still except inside `advance`, a wait, or a request to a daemon.
    """

    def __init__(
        self,
        folder: str | os.PathLike[str] | None = None,
        *,
        seed: int = 0,
        workers: int = 1,
        nat: Collection[str] = (),
        abroad: int = 0,
        timeout: float = 86400,
        **knobs: object,
    ) -> None:
        quick = _MEMORY_FOLDER if os.access(_MEMORY_FOLDER, os.W_OK) else None
        top = Path(tempfile.mkdtemp(prefix="minicondor-", dir=quick))
        self.folder = Path(folder or top / "work").absolute()
        self.folder.mkdir(parents=True, exist_ok=True)
        self.timeout = timeout
        self._knobs = {**DEFAULT_KNOBS, **knobs}
        self._nat = nat
        self._selection = contextlib.ExitStack()
        self._loop = loop = Loop(seed)
        self._sim = loop.call(
            lambda: Simulation(top, seed, loop.tasks, Timeline(loop.clock.current_time))
        )
        self._finalizer = weakref.finalize(self, _clean_up, loop, self._sim)
        self._sim.invariants.watch_log(self.folder / DEFAULT_LOG)
        self.add_host("central", DAEMON_LIST="COLLECTOR NEGOTIATOR")
        flocking = {"FLOCK_TO": self._add_pool_abroad(abroad)} if abroad else {}
        self.add_host("submit", DAEMON_LIST="SCHEDD", **flocking)
        for number in range(1, workers + 1):
            self.add_host(f"worker{number}")
        self.user = "root"
        self.schedd = Schedd(pool=PoolFolder(top / "submit"))
        self.schedd.peer = self._peer("submit", "schedd")
        self.collector = Collector(PoolFolder(top / "central"))
        self.collector.peer = self._peer("central", "collector")
        self.advance(_STARTUP_TIME)

    @property
    def user(self) -> str:
        """Who submits and acts from now on. Any name will do."""
        return self._user

    @user.setter
    def user(self, name: str) -> None:
        self._user = name
        save_settings(PoolFolder(self._sim.top / "submit"), {"USERNAME": name})

    def add_host(self, name: str, **knobs: object) -> None:
        """Switch on another machine. Unless DAEMON_LIST says otherwise, it runs a startd."""
        self._add_host(name, HOME, knobs)

    def _add_host(self, name: str, pool: str, knobs: dict[str, object]) -> None:
        settings = {**self._knobs, "DAEMON_LIST": "STARTD", **knobs}
        self._loop.call(lambda: self._sim.add_machine(name, settings, pool, nat=name in self._nat))

    def _add_pool_abroad(self, workers: int) -> str:
        self._add_host(ABROAD, ABROAD, {"DAEMON_LIST": "COLLECTOR NEGOTIATOR"})
        for number in range(1, workers + 1):
            self._add_host(f"{ABROAD}{number}", ABROAD, {})
        return self._sim.let_flock(HOME, to=ABROAD)

    def stop(self) -> None:
        self._selection.close()
        self._finalizer()

    def __enter__(self) -> Self:
        """Within the block, `htcondor.Schedd()` and `Collector()` find this pool, and no other."""
        self._selection.enter_context(selected(self.schedd.peer.pool, self._simulated))
        return self

    def now(self) -> float:
        return self._sim.timeline.now()

    def advance(self, seconds: float) -> None:
        self._loop.run(lambda: trio.sleep(seconds))

    # Faults. A daemon is named by its kind, on one host or on all.

    def kill(self, daemon: str, host: str | None = None) -> None:
        self._each(self._named(daemon, host), self._sim.kill)

    def freeze(self, daemon: str, host: str | None = None) -> None:
        self._each(self._named(daemon, host), self._sim.freeze)

    def thaw(self, daemon: str, host: str | None = None) -> None:
        """Does nothing to a daemon that has been replaced meanwhile."""
        self._each(self._sim.processes(daemon, host), self._sim.thaw)

    def power_off(self, host: str) -> None:
        self._each(self._sim.hosts(host), self._sim.power_off)

    def shut_down(self, host: str, grace: float = 90) -> None:
        """Send SIGTERM to its jobs and daemons, a moment apart; power off `grace` seconds later."""
        self._loop.call(lambda: self._sim.shut_down(self._sim.machine(host), grace))

    def fill_disk(self, host: str) -> None:
        self._sim.set_disk_fault(self._sim.machine(host), DiskFault.FULL)

    def fail_writes(self, host: str, *, torn: bool = False) -> None:
        """Some writes fail. If `torn`, half of their bytes land, and the writer may die."""
        fault = DiskFault.TEARING if torn else DiskFault.FAILING
        self._sim.set_disk_fault(self._sim.machine(host), fault)

    def repair_disk(self, host: str) -> None:
        self._sim.set_disk_fault(self._sim.machine(host), None)

    def up(self, host: str | None = None) -> None:
        """Switch machines on, and start a master wherever there is none."""
        self._each(self._sim.hosts(host), self._sim.up)

    def reboot(self, host: str) -> None:
        self.power_off(host)
        self.up(host)

    def partition(self, host: str, other: str | None = None, *, one_way: bool = False) -> None:
        """Let nothing pass from `host` to the other, or to any; nor back, unless `one_way`."""
        self._sim.partition(self._sim.machine(host), self._sim.hosts(other), one_way=one_way)

    def delay(self, host: str, seconds: float) -> None:
        """Make all that passes between this host and others that much later."""
        self._sim.delay(self._sim.machine(host), seconds)

    def heal(self) -> None:
        """End every partition and delay."""
        self._loop.call(self._sim.heal)

    def cut_at(self, message: str, *, delivered: bool = False) -> None:
        """Break the connection that next carries this type of message, before or just after it."""
        self._sim.cut_at(message, delivered=delivered)

    # Inspection

    def messages(self, job: JobId | None = None) -> list[Sent]:
        return [sent for sent in self._sim.timeline.messages if job is None or sent.job == job]

    def story(self, *, verbose: bool = False) -> str:
        """Faults, the daemons' logs and the messages about jobs; with `verbose`, every message."""
        lines = (line for line in self._sim.timeline.lines if verbose or not line.is_routine)
        return "".join(f"{line}\n" for line in lines).replace(str(self._sim.top), "")

    def starts(self, job: JobId) -> int:
        """How often the job's program has really begun, whatever the schedd believes."""
        return len(self._sim.invariants.jobs[job].runs)

    def check(self) -> None:
        """Raise AssertionError if an invariant has been broken so far."""
        __tracebackhide__ = True
        self._sim.invariants.read_logs()
        if violations := self._sim.timeline.violations:
            raise AssertionError("\n".join(violations))

    def report(self) -> str:
        return "\n".join([super().report(), "", *self.story().splitlines()[-_LINES_REPORTED:]])

    def _pause(self, waited: float) -> None:
        self.check()
        self.advance(0.01 + waited / 10)

    def _peer(self, host: str, daemon: str) -> SimulatedPeer:
        home, machine = PoolFolder(self._sim.top / host), self._sim.machine(host)
        return SimulatedPeer(self._loop, machine, daemon, home, lambda: self.user)

    def _simulated(self, peer: DaemonClient) -> SimulatedPeer:
        if not peer.address:
            return self._peer("central" if peer.daemon == "collector" else "submit", peer.daemon)
        for machine in self._sim.hosts(None):
            if peer.address.host in (machine.ip, machine.name):
                return self._peer(machine.name, peer.daemon)
        raise MinicondorError(f"{peer.address} is no host of the simulated pool")

    def _each(self, victims: list[T], fault: Callable[[T], object]) -> None:
        self._loop.call(lambda: [fault(victim) for victim in victims])

    def _named(self, daemon: str, host: str | None) -> list[Process]:
        if not (found := self._sim.processes(daemon, host)):
            raise MinicondorError(f"no {daemon} is running on {host or 'any host'}")
        return found


def _clean_up(loop: Loop, sim: Simulation) -> None:
    loop.stop()
    for machine in sim.hosts(None):
        machine.disk.set_fault(None)
    shutil.rmtree(sim.top, ignore_errors=True)
