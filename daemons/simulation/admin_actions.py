"""The scheduling side of a random scenario: slot layouts, preemption and administrators' orders."""

import contextlib
import random
from typing import Any

from minicondor.errors import MinicondorError
from minicondor.wire.admin_commands import (
    AdjustAccount,
    Administer,
    CancelDrain,
    Drain,
    Order,
    Pace,
    Reserve,
    Restart,
    TurnOff,
    TurnOn,
)

from .pool import SimulatedPool

USERS = ("alice", "bob", "carol", "vip")
_WITH_RETIREMENT = {"MAXJOBRETIREMENTTIME": 60, "MachineMaxVacateTime": 20}
_EVICTING: list[dict[str, Any]] = [
    {"RANK": 'TARGET.Owner == "vip"'},
    {"RANK": 'TARGET.Owner == "vip"', **_WITH_RETIREMENT},
    {"RANK": "TARGET.ClusterId", "NEGOTIATOR_CONSIDER_EARLY_PREEMPTION": True, **_WITH_RETIREMENT},
    {"PREEMPTION_REQUIREMENTS": "RemoteUserPrio > 1.2 * SubmitterUserPrio"},
    {"PREEMPT": "time() - JobStart > 10 && NumShadowStarts < 2"},
    {"WANT_SUSPEND": True, "SUSPEND": "time() % 60 < 20", "CONTINUE": "time() % 60 >= 20"},
]


def scheduling_knobs(rng: random.Random, gentle: bool) -> dict[str, Any]:
    cores = rng.randint(1, 3)
    knobs: dict[str, Any] = {"NUM_CPUS": cores, "STARVATION_PATIENCE": rng.choice([1, 60])}
    if rng.random() < 0.3:
        knobs |= {"NUM_SLOTS": cores, "MEMORY": 4096 * cores}
    if rng.random() < 0.3:
        knobs["LICENCE_LIMIT"] = rng.randint(1, 2)
    if not gentle and rng.random() < 0.6:
        knobs |= rng.choice(_EVICTING)
    return knobs


class Administrator:
    def __init__(self, pool: SimulatedPool, rng: random.Random, gentle: bool) -> None:
        self._pool = pool
        self._rng = rng
        self._gentle = gentle
        self._workers = [host.name for host in pool._sim.hosts(None) if "worker" in host.name]
        self._undo_orders: list[tuple[str, Order]] = []

    def act(self) -> None:
        rng, now = self._rng, int(self._pool.now())
        host, user = rng.choice(self._workers), rng.choice(USERS)
        pace = Pace.PEACEFUL if self._gentle else rng.choice(list(Pace))
        choices: list[tuple[str | None, Order, Order | None]] = [
            (host, Drain(pace, resume=rng.random() < 0.5), CancelDrain()),
            (host, CancelDrain(), None),
            (host, TurnOff([], pace), TurnOn([])),
            (host, TurnOn([]), None),
            (host, Restart([]), None),
            (None, AdjustAccount(user, factor=rng.choice([1, 1000, 1e6])), None),
        ]
        if not self._gentle:
            start = now + rng.randint(0, 100)
            choices.append((host, Reserve(str(now), start, start + 100, [user]), None))
        name, order, undo_order = rng.choice(choices)
        self._undo_orders += [(host, undo_order)] if undo_order else []
        self._send_order(name, order)

    def undo(self) -> None:
        """An order that went unanswered may yet have been obeyed, so every one is undone."""
        for host, order in sorted(
            self._undo_orders, key=lambda each: isinstance(each[1], CancelDrain)
        ):
            self._pool.wait_until(lambda: self._send_order(host, order), 3000)  # noqa: B023

    def _send_order(self, host: str | None, order: Order) -> bool:
        pool = self._pool
        pool.user = "root"
        pool._sim.timeline.record(pool.user, f"orders {order} for {host or 'the negotiator'}")
        # Unlike a person, we cannot wait for a collector that is frozen or has no power.
        collectors = pool._sim.processes("collector")
        with contextlib.suppress(MinicondorError):
            if collectors and not collectors[0].state.frozen:
                return bool(pool.collector.peer.call(Administer(host, order), repeatable=False))
        return False
