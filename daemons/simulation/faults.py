"""Choosing faults at random. Each one ends by itself, as if an operator had repaired it."""

import random

from ..host.interface import kind_of
from .disks import DiskFault
from .machine import Machine, Process
from .network import Endpoint, MessageFault
from .simulation import Simulation

WEIGHTS = (0.1, 1, 1, 10)
VICTIMS = ("collector", "negotiator", "schedd", "shadow", "startd", "starter")
MESSAGES = (
    *("ClusterReserved", "Commit", "Submitted", "Matches", "RequestClaim", "ClaimGranted"),
    *("ActivateClaim", "ClaimActivated", "ShadowReady", "RunJob", "RenewLease", "FetchInputs"),
    *("Progress", "Orders", "DeliverOutputs", "Transferred", "RunEnded", "ReleaseClaim"),
    *("Knock", "DialOut", "Answer", "ServeClaim", "ClaimDropped", "WithdrawNext", "NextWithdrawn"),
)


class FaultInjector:
    def __init__(self, sim: Simulation, rng: random.Random, gentle: bool) -> None:
        self._sim = sim
        self._rng = rng
        self._gentle = gentle
        # Each seed has its own weights. An even mix would seldom pile up faults of one kind.
        self._faults = {
            fault: weight * rng.choice(WEIGHTS)
            for fault, weight in (
                (self._hit_process, 5),
                (self._hit_at_message, 4),
                (self._cut, 2),
                (self._partition, 2),
                (self._delay, 1),
                (self._reboot, 1),
                (self._shut_down, 1),
                (self._break_disk, 2),
                (self._hit_starter_and_supervisor, 1),
            )
        }
        self._victims = {kind: rng.choice(WEIGHTS) for kind in VICTIMS}
        self._share_of_kills = rng.choice([0.1, 0.6, 0.9])
        self._outages = rng.choice([(1, 10, 100), (1, 10), (100,)])

    def inject(self) -> None:
        self._rng.choices(list(self._faults), list(self._faults.values()))[0]()

    def stop(self) -> None:
        sim = self._sim
        sim.network.message_faults.clear()
        sim.heal()
        for process in sim.processes():
            sim.thaw(process)
        for machine in sim.machines.values():
            sim.set_disk_fault(machine, None)
            sim.up(machine)

    def _hit_process(self) -> None:
        if everyone := self._sim.processes():
            weights = [self._victims.get(kind_of(process.name), 0.1) for process in everyone]
            self._hit(self._rng.choices(everyone, weights)[0])

    def _hit_at_message(self) -> None:
        senders_turn = self._rng.random() < 0.6

        def hit(end: Endpoint) -> None:
            adapter = (end if senders_turn else end.peer).adapter
            for process in self._sim.processes():
                if process.adapter is adapter:
                    self._hit(process)

        delivered = self._rng.random() < 0.7
        self._sim.network.message_faults.append(
            MessageFault(self._rng.choice(MESSAGES), hit, delivered)
        )

    def _hit(self, process: Process) -> None:
        sim = self._sim
        if self._rng.random() < self._share_of_kills:
            sim.kill(process)
            if process.name == "master":
                sim.later(self._outage(), lambda: sim.up(process.machine))
        elif not (self._gentle and kind_of(process.name) == "starter"):
            sim.freeze(process)
            sim.later(self._outage(), lambda: sim.thaw(process))

    def _hit_starter_and_supervisor(self) -> None:
        if not self._gentle and (starters := self._sim.processes("starter")):
            starter = self._rng.choice(starters)
            neighbours = starter.machine.processes
            supervisor = neighbours.get("startd") or neighbours.get("schedd")
            master = neighbours.get("master") if self._rng.random() < 0.5 else None
            for process in filter(None, (master, supervisor, starter)):
                self._hit(process)

    def _cut(self) -> None:
        self._sim.cut_at(self._rng.choice(MESSAGES), delivered=self._rng.random() < 0.5)

    def _partition(self) -> None:
        sim, machines = self._sim, self._sim.hosts(None)
        others = machines if self._rng.random() < 0.5 else [self._rng.choice(machines)]
        if others != [machine := self._rng.choice(machines)]:
            sim.partition(machine, others, one_way=self._rng.random() < 0.4)
            sim.later(self._outage(), sim.heal)

    def _delay(self) -> None:
        self._sim.delay(self._rng.choice(self._sim.hosts(None)), self._rng.uniform(0.05, 4))
        self._sim.later(self._outage(), self._sim.heal)

    def _reboot(self) -> None:
        machine = self._rng.choice(self._sim.hosts(None))
        if machine.has_power and self._may_harm(machine):
            self._sim.power_off(machine)
            self._sim.later(self._outage(), lambda: self._sim.up(machine))

    def _shut_down(self) -> None:
        sim, machine = self._sim, self._busy_host()
        if self._may_harm(machine):
            sim.shut_down(machine, grace := self._rng.choice([1, 5, 90]))
            sim.later(grace + self._outage(), lambda: sim.up(machine))

    def _break_disk(self) -> None:
        sim = self._sim
        if self._may_harm(machine := self._rng.choice([self._busy_host(), sim.machine("submit")])):
            sim.set_disk_fault(machine, self._rng.choice(list(DiskFault)))
            sim.later(self._outage(), lambda: sim.set_disk_fault(machine, None))

    def _may_harm(self, machine: Machine) -> bool:
        """A gentle scenario harms no host that has jobs, since they would have to run again."""
        return not self._gentle or machine.name == "central"

    def _busy_host(self) -> Machine:
        """Any host, but most likely one with jobs."""
        hosts = self._sim.hosts(None)
        weights = [1 + 3 * any(job.is_running for job in host.families) for host in hosts]
        return self._rng.choices(hosts, weights)[0]

    def _outage(self) -> float:
        return self._rng.choice(self._outages) * self._rng.random()
