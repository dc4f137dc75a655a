"""The machines of one simulation, and the faults that can be injected.

Whatever changes something must be called on the simulation's loop.
"""

import functools
import random
import re
import signal
from collections.abc import Callable, Mapping
from pathlib import Path

import trio

from minicondor.config import PoolFolder, load_config
from minicondor.config.settings import save_settings
from minicondor.errors import MinicondorError
from minicondor.security.identities import ROLE_LEVELS, Role
from minicondor.security.keys import POOL, Keyring
from minicondor.security.token_files import store_token
from minicondor.security.tokens import issue_token
from minicondor.tools.lifecycle.credentials import make_key_and_tokens

from ..host.interface import kind_of
from .clock import Clock
from .dagman import SimulatedDagman
from .disks import DiskFault
from .invariants import Invariants
from .job_scripts import is_dagman
from .machine import Machine, Process, SharedState
from .network import Endpoint, MessageFault, SimulatedNetwork
from .process_families import SimulatedFamily
from .stand_ins import StandIns
from .timeline import Timeline

HOME, ABROAD = "simulation", "abroad"
"""The pools, by their domains."""
WORK = "work"
"""The folder, beside those of the hosts, from which jobs are submitted by default."""
SIGNALLING_TIME = 0.4
"""Seconds within which a shutdown's SIGTERM reaches every process."""


class Simulation:
    def __init__(self, top: Path, seed: int, tasks: trio.Nursery, clock: Clock) -> None:
        rng, timeline = random.Random(seed), Timeline(clock.current_time)
        self.top = top
        self.user = "root"
        """Whose the tools' requests are."""
        self.timeline = timeline
        self.invariants = Invariants(timeline)
        self.network = SimulatedNetwork(rng, clock)
        self.tool_connections: dict[int, Endpoint] = {}
        self.stand_ins = StandIns(timeline)
        self.machines: dict[str, Machine] = {}
        self.managers: dict[str, Machine] = {}
        self._shared = SharedState(tasks, rng, self.network, timeline, self._on_job_start)
        self.programs = self._shared.programs
        tasks.start_soon(self._power_off_at_the_end)

    def _on_job_start(self, machine: Machine, job: SimulatedFamily) -> None:
        self.invariants.on_job_start(machine, job)
        if is_dagman(job.spec):
            SimulatedDagman(machine, job).start()

    async def _power_off_at_the_end(self) -> None:
        """A frozen process that is at work on a disk cannot be cancelled."""
        try:
            await trio.sleep_forever()
        finally:
            for machine in self.machines.values():
                machine.lose_power()

    def add_machine(
        self, name: str, knobs: Mapping[str, object], pool: str = HOME, *, nat: bool = False
    ) -> None:
        """The first of each pool is its central manager. With `nat`, nobody can call this one."""
        if not re.fullmatch(r"[A-Za-z0-9][\w.-]*", name) or name == WORK or name in self.machines:
            raise MinicondorError(f"{name!r} is taken, or cannot name a host")
        home, count = PoolFolder(self.top / name), len(self.machines)
        ip, is_first = f"10.0.{count // 250}.{count % 250 + 1}", pool not in self.managers
        settings = {
            "UID_DOMAIN": pool,
            "COLLECTOR_HOST": ip if is_first else self.managers[pool].ip,
            "CCB_ADDRESS": "$(COLLECTOR_HOST)" if nat else "",
            "SEC_PASSWORD_DIRECTORY": self.top / f"{pool}.keys",
            "SEC_TOKEN_DIRECTORY": self.top / f"{pool}.tokens",
            "FULL_HOSTNAME": name,
            "HOSTNAME": name,
            "DISK": 100 << 20,  # the real disk's free room would make seeds differ between runs
            **knobs,
        }
        save_settings(home, {knob: str(value) for knob, value in settings.items()})
        config = load_config(home, environ={})
        for knob in ("LOG", "SPOOL", "EXECUTE"):
            config.path(knob).mkdir(parents=True, exist_ok=True)
        self.network.host_names[ip] = name
        machine = self.machines[name] = Machine(self._shared, name, ip, config)
        if is_first:
            make_key_and_tokens(config, ["collector"])
            self.managers[pool] = machine
        if nat:
            self.network.behind_nat.add(ip)
        machine.boot()

    def let_flock(self, guest: str, to: str) -> str:
        """Give one pool's schedds a token from another. Returns the value for FLOCK_TO."""
        theirs, role = self.managers[to].config, Role.FLOCK
        key, identity = Keyring(theirs).key(POOL), f"{role}+{guest}@{to}"
        assert key
        token = issue_token(
            POOL,
            key,
            issuer=to,
            identity=identity,
            now=self.timeline.now(),
            levels=ROLE_LEVELS[role],
        )
        store_token(self.managers[guest].config.path("SEC_TOKEN_DIRECTORY") / to, token.reveal())
        return self.managers[to].ip

    def let_submit(self, user: str, at: str) -> None:
        """Give a user at home a token from another pool, for grid jobs."""
        key = Keyring(self.managers[at].config).key(POOL)
        assert key
        token = issue_token(POOL, key, issuer=at, identity=f"{user}@{at}", now=self.timeline.now())
        folder = self.managers[HOME].config.path("SEC_TOKEN_DIRECTORY")
        store_token(folder / f"{at}.{user}", token.reveal())

    def machine(self, name: str) -> Machine:
        if name not in self.machines:
            raise MinicondorError(f"no host is called {name}; there are {', '.join(self.machines)}")
        return self.machines[name]

    def hosts(self, name: str | None) -> list[Machine]:
        return [self.machine(name)] if name else list(self.machines.values())

    def processes(self, daemon: str | None = None, host: str | None = None) -> list[Process]:
        everyone = (each for machine in self.hosts(host) for each in machine.processes.values())
        return [each for each in everyone if daemon in (None, each.name, kind_of(each.name))]

    def later(self, seconds: float, action: Callable[[], object]) -> None:
        async def wait_and_act() -> None:
            await trio.sleep(seconds)
            action()

        self._shared.tasks.start_soon(wait_and_act)

    # Faults

    def kill(self, process: Process) -> None:
        self._record(f"kill {process}")
        process.state.end()

    def freeze(self, process: Process) -> None:
        self._record(f"freeze {process}")
        process.state.frozen = True

    def thaw(self, process: Process) -> None:
        if process.state.alive and process.state.frozen:
            self._record(f"thaw {process}")
            process.state.thaw()

    def power_off(self, machine: Machine) -> None:
        self._record(f"power off {machine.name}")
        machine.lose_power()

    def shut_down(self, machine: Machine, grace: float) -> None:
        """SIGTERM to each job and daemon, in any order. The power goes after `grace` seconds."""
        if machine.is_shutting_down or not machine.has_power:
            return
        self._record(f"shut down {machine.name}")
        machine.is_shutting_down, rng = True, self._shared.rng
        for family in machine.families:
            terminate = functools.partial(family.deliver, signal.SIGTERM, to_all=True)
            self.later(rng.uniform(0, SIGNALLING_TIME), terminate)
        for process in machine.processes.values():
            self.later(rng.uniform(0, SIGNALLING_TIME), process.terminate)
        self.later(grace, lambda: self._finish_shutdown(machine))

    def _finish_shutdown(self, machine: Machine) -> None:
        if machine.is_shutting_down:
            self.power_off(machine)

    def set_disk_fault(self, machine: Machine, fault: DiskFault | None) -> None:
        if machine.disk.fault is not fault:
            self._record(f"the disk of {machine.name} {fault.value if fault else 'is repaired'}")
            machine.disk.set_fault(fault)

    def up(self, machine: Machine) -> None:
        self._finish_shutdown(machine)
        if "master" not in machine.processes:
            self._record(f"start the master on {machine.name}")
            machine.boot()

    def partition(self, machine: Machine, others: list[Machine], *, one_way: bool) -> None:
        others = [other for other in others if other is not machine]
        names = ", ".join(other.name for other in others)
        self._record(f"partition {machine.name} {'->' if one_way else '<->'} {names}")
        self.network.blocked.update((machine.ip, other.ip) for other in others)
        if not one_way:
            self.network.blocked.update((other.ip, machine.ip) for other in others)

    def delay(self, machine: Machine, seconds: float) -> None:
        self._record(f"delay the traffic of {machine.name} by {seconds:.2f} s")
        self.network.delays[machine.ip] = seconds

    def heal(self) -> None:
        if self.network.blocked or self.network.delays:
            self._record("heal the network")
            self.network.blocked.clear()
            self.network.delays.clear()
            self.network.changed.notify()

    def cut_at(self, message: str, *, delivered: bool) -> None:
        def cut(end: Endpoint) -> None:
            when = "after" if delivered else "before"
            self._record(f"cut the connection of {end.adapter.name} {when} {message}")
            end.cut()

        self.network.message_faults.append(MessageFault(message, cut, delivered))

    def _record(self, text: str) -> None:
        self.timeline.record("FAULT", text)
