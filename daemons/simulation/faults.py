"""Choosing faults at random. Each one ends by itself, as if an operator saw to it."""

import random

from ..host.interface import kind_of
from .disks import DiskFault
from .machine import Machine, Process
from .machines import Machines
from .network import Endpoint, MessageFault

TASTES = (0.1, 1, 1, 10)
VICTIMS = ("collector", "negotiator", "schedd", "shadow", "startd", "starter")
MESSAGES = (
    *("ClusterReserved", "Commit", "Submitted", "Matches", "RequestClaim", "ClaimGranted"),
    *("ActivateClaim", "ClaimActivated", "ShadowReady", "RunJob", "RenewLease", "FetchInputs"),
    *("Progress", "Orders", "DeliverOutputs", "Transferred", "RunEnded", "ReleaseClaim"),
    *("Knock", "DialOut", "Answer"),
)


class FaultInjector:
    def __init__(self, lab: Machines, dice: random.Random, gentle: bool) -> None:
        self._lab = lab
        self._dice = dice
        self._gentle = gentle
        # Each seed has its own tastes. An even mix would seldom pile up faults of one kind.
        self._faults = {
            fault: weight * dice.choice(TASTES)
            for fault, weight in (
                (self._hit_a_process, 5),
                (self._hit_at_a_message, 4),
                (self._cut, 2),
                (self._partition, 2),
                (self._delay, 1),
                (self._reboot, 1),
                (self._shut_down, 1),
                (self._spoil_a_disk, 2),
                (self._hit_a_starter_and_its_supervisor, 1),
            )
        }
        self._victims = {kind: dice.choice(TASTES) for kind in VICTIMS}
        self._share_of_kills = dice.choice([0.1, 0.6, 0.9])
        self._outages = dice.choice([(1, 10, 100), (1, 10), (100,)])

    def strike(self) -> None:
        self._dice.choices(list(self._faults), list(self._faults.values()))[0]()

    def stop(self) -> None:
        lab = self._lab
        lab.wires.tripwires.clear()
        lab.heal()
        for process in lab.processes():
            lab.thaw(process)
        for machine in lab.machines.values():
            lab.set_disk_fault(machine, None)
            lab.up(machine)

    def _hit_a_process(self) -> None:
        if everyone := self._lab.processes():
            weights = [self._victims.get(kind_of(process.name), 0.1) for process in everyone]
            self._hit(self._dice.choices(everyone, weights)[0])

    def _hit_at_a_message(self) -> None:
        senders_turn = self._dice.random() < 0.6

        def hit(end: Endpoint) -> None:
            adapter = (end if senders_turn else end.peer).adapter
            for process in self._lab.processes():
                if process.adapter is adapter:
                    self._hit(process)

        delivered = self._dice.random() < 0.7
        self._lab.wires.tripwires.append(MessageFault(self._dice.choice(MESSAGES), hit, delivered))

    def _hit(self, process: Process) -> None:
        lab = self._lab
        if self._gentle and kind_of(process.name) == "starter":
            return
        if self._dice.random() < self._share_of_kills:
            lab.kill(process)
            if process.name == "master":
                lab.later(self._outage(), lambda: lab.up(process.machine))
        else:
            lab.freeze(process)
            lab.later(self._outage(), lambda: lab.thaw(process))

    def _hit_a_starter_and_its_supervisor(self) -> None:
        if not self._gentle and (starters := self._lab.processes("starter")):
            starter = self._dice.choice(starters)
            neighbours = starter.machine.processes
            supervisor = neighbours.get("startd") or neighbours.get("schedd")
            master = neighbours.get("master") if self._dice.random() < 0.5 else None
            for process in filter(None, (master, supervisor, starter)):
                self._hit(process)

    def _cut(self) -> None:
        self._lab.cut_at(self._dice.choice(MESSAGES), delivered=self._dice.random() < 0.5)

    def _partition(self) -> None:
        lab, machines = self._lab, self._lab.hosts(None)
        others = machines if self._dice.random() < 0.5 else [self._dice.choice(machines)]
        if others != [machine := self._dice.choice(machines)]:
            lab.partition(machine, others, one_way=self._dice.random() < 0.4)
            lab.later(self._outage(), lab.heal)

    def _delay(self) -> None:
        self._lab.delay(self._dice.choice(self._lab.hosts(None)), self._dice.uniform(0.05, 4))
        self._lab.later(self._outage(), self._lab.heal)

    def _reboot(self) -> None:
        machine = self._dice.choice(self._lab.hosts(None))
        if machine.has_power and not (self._gentle and machine.name != "central"):
            self._lab.power_off(machine)
            self._lab.later(self._outage(), lambda: self._lab.up(machine))

    def _shut_down(self) -> None:
        lab, machine = self._lab, self._busy_host()
        if not (self._gentle and machine.name != "central"):
            lab.shut_down(machine, grace := self._dice.choice([1, 5, 90]))
            lab.later(grace + self._outage(), lambda: lab.up(machine))

    def _spoil_a_disk(self) -> None:
        lab, machine = (
            self._lab,
            self._dice.choice([self._busy_host(), self._lab.machine("submit")]),
        )
        if not (self._gentle and machine.name != "central"):
            lab.set_disk_fault(machine, self._dice.choice(list(DiskFault)))
            lab.later(self._outage(), lambda: lab.set_disk_fault(machine, None))

    def _busy_host(self) -> Machine:
        """Any host, but most likely one with jobs."""
        hosts = self._lab.hosts(None)
        weights = [1 + 3 * any(job.is_running for job in host.families) for host in hosts]
        return self._dice.choices(hosts, weights)[0]

    def _outage(self) -> float:
        return self._dice.choice(self._outages) * self._dice.random()
