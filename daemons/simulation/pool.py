"""A whole pool on simulated machines, with the same methods as a real test pool."""

import contextlib
import os
import re
import weakref
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any, Self, TypeVar
from unittest import mock

from minicondor.errors import MinicondorError
from minicondor.htcondor.collector import AdType, Collector
from minicondor.htcondor.daemon_client import DaemonClient
from minicondor.htcondor.schedd import Schedd
from minicondor.model.jobs import JobId
from minicondor.testing.base_pool import DEFAULT_KNOBS, BasePool, policy_knobs
from minicondor.testing.jobs import OneJob, only_id
from minicondor.wire.trace import Sent

from ..negotiator.policies.loading import PolicySource
from .client import SimulatedPeer, selected
from .disks import DiskFault
from .loop import Loop
from .pictures import Story, pool_svg
from .simulation import ABROAD, Simulation
from .stand_ins import StandIn, StandInFunction
from .stepping import actions
from .stepping.driver import Driver
from .stepping.methods import SteppingMethods
from .stepping.recording import Recording, read_recording
from .timeline import EPOCH

T = TypeVar("T")
STARTUP_TIME = 1.0
_LINES_REPORTED = 40
_REPAIR = r"thaw|heal|start the master|the disk of \S+ is repaired"
_POLICY_FAILED = r"the policy .*? failed: (.*); the negotiator uses its own rule"


class SimulatedPool(SteppingMethods, BasePool):
    """The hosts `central`, `submit`, `worker1`, `worker2`, ... Keywords in capitals are knobs.

    The hosts named in `nat` can only dial out. With `abroad`, jobs flock to a second pool, whose
    hosts are `abroad` and that many workers: `abroad1`, `abroad2`, ... `bugs` names bugs to plant.
    `policy` is a scheduling policy, or the name of one.
    Without `record` it is a little faster, but keeps no steps and cannot go back or be saved.

    Time stands still except inside `advance`, a step, a wait, or a request to a daemon.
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
        bugs: Collection[str] = (),
        record: bool = True,
        policy: PolicySource | None = None,
        **knobs: object,
    ) -> None:
        recording = Recording(seed=seed, bugs=list(bugs), nat=list(nat))
        if policy:
            knobs = {**policy_knobs(policy), **knobs}
        recording.knobs = _as_text({**DEFAULT_KNOBS, **knobs})
        self._attach(Driver(recording, folder, records=record, policy=policy), timeout)
        self.add_host("central", DAEMON_LIST="COLLECTOR NEGOTIATOR")
        if abroad:
            self._add_host(ABROAD, {"DAEMON_LIST": "COLLECTOR NEGOTIATOR"}, is_abroad=True)
        for number in range(1, abroad + 1):
            self._add_host(f"{ABROAD}{number}", {}, is_abroad=True)
        self._add_host("submit", {"DAEMON_LIST": "SCHEDD"}, flocks=bool(abroad))
        for number in range(1, workers + 1):
            self.add_host(f"worker{number}")
        self.user = "root"
        self.advance(STARTUP_TIME)

    @classmethod
    def load(
        cls,
        path: str | os.PathLike[str],
        step: int | None = None,
        *,
        policy: PolicySource | None = None,
    ) -> Self:
        """Replay a saved run: to its end or, with the rest still to come, to `step`."""
        pool = cls.__new__(cls)
        pool._attach(Driver(read_recording(path), is_confined=True, policy=policy), 86400)
        return pool._brought_to(step)

    def branch(self, step: int | None = None) -> Self:
        """Another pool, as this one is now or was after that step. Stop it when you are done."""
        pool, driver = type(self).__new__(type(self)), self._driver.copy()
        pool._attach(driver, self.timeout)
        pool._brought_to(step)
        driver.forget_future()
        return pool

    def _attach(self, driver: Driver, timeout: float) -> None:
        self._driver = driver
        self._finalizer = weakref.finalize(self, driver.stop)
        self._selection = contextlib.ExitStack()
        self.timeout = timeout
        peer = SimulatedPeer(driver, "submit", "schedd")
        self.schedd = Schedd(pool=peer.pool)
        self.schedd.peer = peer
        peer = SimulatedPeer(driver, "central", "collector")
        self.collector = Collector(peer.pool)
        self.collector.peer = peer

    def _brought_to(self, step: int | None) -> Self:
        try:
            self._driver.go_to(step)
        except BaseException:
            self.stop()
            raise
        return self

    @property
    def folder(self) -> Path:  # type: ignore[override]
        """After going back, it is another folder, with the files as they were then."""
        return self._driver.folder

    @property
    def user(self) -> str:
        """Who submits and acts from now on. Any name will do."""
        return self._sim.user

    @user.setter
    def user(self, name: str) -> None:
        self._driver.do(actions.SetUser(name))

    def add_host(self, name: str, **knobs: object) -> None:
        """Switch on another machine. Unless DAEMON_LIST says otherwise, it runs a startd."""
        self._add_host(name, knobs)

    def add_remote_pool(self, workers: int = 1) -> str:
        """Switch on a pool that takes the user's grid jobs, and give its `grid_resource`.

        Its hosts are `abroad`, the submit host `remote`, and `remote1`, `remote2`, ...
        """
        if ABROAD not in self._sim.managers:
            self._add_host(ABROAD, {"DAEMON_LIST": "COLLECTOR NEGOTIATOR"}, is_abroad=True)
        knobs: dict[str, object] = {"DAEMON_LIST": "SCHEDD", "JOB_ROUTER_ROUTE_NAMES": ""}
        self._add_host("remote", knobs, is_abroad=True, takes_grid_jobs=True)
        for number in range(1, workers + 1):
            self._add_host(f"remote{number}", {}, is_abroad=True)
        self.advance(STARTUP_TIME)
        return f"condor remote {self._sim.managers[ABROAD].ip}"

    def _add_host(self, name: str, knobs: dict[str, object], **options: bool) -> None:
        header = self._driver.header
        settings = {**header.knobs, "DAEMON_LIST": "STARTD", **_as_text(knobs)}
        self._driver.do(actions.AddHost(name, settings, nat=name in header.nat, **options))

    def stand_in(
        self, program: str | os.PathLike[str], function: StandInFunction | None = None, **run: Any
    ) -> Path:
        """Say what every program of this name does: by `StandIn`'s fields, or by a function that
        gives a `StandIn` for each run. Gives its path, where it makes a file if `folder` has none.
        """
        if function and run:
            raise MinicondorError("a stand-in takes either a function or fields, not both")
        path = self.folder / program
        self._driver.do(actions.SetStandIn(path.name, None if function else StandIn(**run)))
        if function:
            self._driver.functions[path.name] = function
        if path.is_relative_to(self.folder) and not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            self.script(str(path), "# A stand-in says what this program does.")
        return path

    def stop(self) -> None:
        self._selection.close()
        self._finalizer()

    def __enter__(self) -> Self:
        """Within the block, `htcondor.Schedd()` and `Collector()` find this pool, and no other."""
        self._selection.enter_context(selected(self.schedd.peer.pool, self._simulated))
        return self

    def submit_dag(self, file: str | os.PathLike[str], **options: object) -> JobId:
        """DAGMan gets none of the test's environment, which a replay file would give away."""
        with mock.patch.dict(os.environ, clear=True):
            return super().submit_dag(file, **options)

    def now(self) -> float:
        return self._sim.timeline.now()

    def advance(self, seconds: float) -> None:
        self._driver.advance(seconds)

    def wait_until(self, condition: Callable[[], T | None], timeout: float | None = None) -> T:
        __tracebackhide__ = True
        with self._driver.turn():
            return super().wait_until(condition, timeout)

    # Faults. A daemon is named by its kind, on one host or on all. `seconds` is how long it lasts.

    def kill(self, daemon: str, host: str | None = None) -> None:
        self._driver.do(actions.Kill(daemon, host))

    def freeze(self, daemon: str, host: str | None = None, *, seconds: float | None = None) -> None:
        self._driver.do(actions.Freeze(daemon, host, seconds))

    def thaw(self, daemon: str, host: str | None = None) -> None:
        """Does nothing to a daemon that has been replaced meanwhile."""
        self._driver.do(actions.Thaw(daemon, host))

    def power_off(self, host: str, *, seconds: float | None = None) -> None:
        self._driver.do(actions.PowerOff(host, seconds))

    def shut_down(self, host: str, grace: float = 90) -> None:
        """Send SIGTERM to its jobs and daemons, a moment apart; power off `grace` seconds later."""
        self._driver.do(actions.ShutDown(host, grace))

    def fill_disk(self, host: str) -> None:
        self._driver.do(actions.SetDiskFault(host, DiskFault.FULL))

    def fail_writes(self, host: str, *, torn: bool = False) -> None:
        """Some writes fail. If `torn`, half of their bytes land, and the writer may die."""
        self._driver.do(
            actions.SetDiskFault(host, DiskFault.TEARING if torn else DiskFault.FAILING)
        )

    def repair_disk(self, host: str) -> None:
        self._driver.do(actions.SetDiskFault(host, None))

    def up(self, host: str | None = None) -> None:
        """Switch machines on, and start a master wherever there is none."""
        self._driver.do(actions.Up(host))

    def reboot(self, host: str) -> None:
        self.power_off(host)
        self.up(host)

    def partition(
        self,
        host: str,
        other: str | None = None,
        *,
        one_way: bool = False,
        seconds: float | None = None,
    ) -> None:
        """Let nothing pass from `host` to the other, or to any; nor back, unless `one_way`."""
        self._driver.do(actions.Partition(host, other, one_way, seconds))

    def heal(self) -> None:
        """End every partition, and every delay of a host."""
        self._driver.do(actions.Heal())

    def cut_at(self, message: str, *, delivered: bool = False) -> None:
        """Break the connection that next carries this type of message, before or just after it."""
        self._driver.do(actions.CutAt(message, delivered))

    # Inspection

    def messages(self, job: OneJob | None = None) -> list[Sent]:
        id = None if job is None else only_id(self.schedd, job)
        return [sent for sent in self._sim.timeline.messages if id is None or sent.job == id]

    def story(self, *, verbose: bool = False) -> str:
        """Faults, the daemons' logs and the messages about jobs; with `verbose`, every message."""
        top, everything = str(self._sim.top), self._sim.timeline.lines
        lines = [
            line._replace(text=line.text.replace(top, ""))
            for line in everything
            if verbose or not line.is_routine
        ]
        story = Story("".join(f"{line}\n" for line in lines))
        story.lines = [line for line in lines if line.time >= EPOCH + STARTUP_TIME]
        return story

    def _repr_svg_(self) -> str:
        """How a notebook shows it."""
        title = f"After step {self.step_number}, at {self.elapsed:.3f} s"
        return pool_svg(title, self.hosts(), self.states())

    def starts(self, job: OneJob) -> int:
        """How often the job's program has really begun, whatever the schedd believes."""
        return len(self._sim.invariants.jobs[only_id(self.schedd, job)].runs)

    def faults(self) -> list[str]:
        """Those injected so far, without their repairs."""
        lines = (line.text for line in self._sim.timeline.lines if line.who == "FAULT")
        return [text for text in lines if not re.match(_REPAIR, text)]

    def policy_errors(self) -> list[str]:
        """How the scheduling policy has failed so far. The negotiator's own rule then took over."""
        lines = (line.text for line in self._sim.timeline.lines if line.who == "central/negotiator")
        return [found[1] for text in lines if (found := re.match(_POLICY_FAILED, text, re.DOTALL))]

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

    def _can_ask_collector(self) -> bool:
        return any(not each.state.frozen for each in self._sim.processes("collector", "central"))

    def _may_gain_slots(self) -> bool:
        listed = {ad["Machine"] for ad in self.collector.query(AdType.Slot, projection=["Machine"])}
        return any(
            "startd" in host.config.daemon_list() and host.name not in listed
            for host in self._sim.hosts(None)
        )

    @property
    def _sim(self) -> Simulation:
        return self._driver.sim

    @property
    def _loop(self) -> Loop:
        return self._driver.loop

    @property
    def _knobs(self) -> dict[str, str]:
        return self._driver.header.knobs

    def _simulated(self, peer: DaemonClient) -> SimulatedPeer:
        if not peer.address:
            host = "central" if peer.daemon == "collector" else "submit"
            return SimulatedPeer(self._driver, host, peer.daemon)
        for machine in self._sim.hosts(None):
            if peer.address.host in (machine.ip, machine.name):
                return SimulatedPeer(self._driver, machine.name, peer.daemon)
        raise MinicondorError(f"{peer.address} is no host of the simulated pool")


def _as_text(knobs: dict[str, object]) -> dict[str, str]:
    return {name: str(value) for name, value in knobs.items()}
