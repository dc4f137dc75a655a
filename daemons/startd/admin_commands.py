"""`mc_drain`, `mc_off` and reservations at the startd, and STARTD_NOCLAIM_SHUTDOWN."""

import contextlib
import math

import trio
from msgspec.structs import replace

from minicondor.classad import ExprTree
from minicondor.config import Config
from minicondor.config.daemon_off_files import clean_exit_file, reconfig_file
from minicondor.wire.admin_commands import (
    AfterDrain,
    CancelDrain,
    CancelReservation,
    DaemonOffSpawnArgs,
    Drain,
    Obey,
    Obeyed,
    Reserve,
    Signature,
)
from minicondor.wire.message import Cause, Refused

from ..host.interface import Host
from ..rpc.query_results import parse_constraint
from ..service.advertiser import Advertiser
from ..service.daemon_shutdown import exit_without_restart
from ..tasks import backoff
from .machine import Machine
from .state.admin_orders import AdminOrders
from .store import Store


class AdminCommands:
    def __init__(
        self,
        host: Host,
        config: Config,
        store: Store,
        machine: Machine,
        off_command: DaemonOffSpawnArgs | None,
    ) -> None:
        self._host = host
        self._config = config
        self._store = store
        self._machine = machine
        machine.admin_orders = replace(store.admin_orders(), off_command=off_command)

    async def obey(self, request: Obey) -> Obeyed:
        orders = self._machine.admin_orders
        match request.order:
            case Drain() as drain:
                self._check_drain(drain)
                self._set_orders(replace(orders, drain=(drain, request.signature)))
                text = f"draining ({drain.pace}); {len(self._machine.claims)} slots are in use"
            case CancelDrain():
                self._set_orders(replace(orders, drain=None))
                text = "the drain is cancelled" if orders.drain else "it was not being drained"
            case Reserve() as new:
                others = [each for each in orders.reservations if each[0] != new]
                self._check_window(new, others)
                reservations = [*others, (new, request.signature)]
                self._set_orders(replace(orders, reservations=reservations))
                text = "reserved"
            case CancelReservation(id):
                remaining = [each for each in orders.reservations if each[0].id != id]
                if len(remaining) == len(orders.reservations):
                    raise Refused(Cause.NOT_FOUND, f"it has no reservation {id}")
                self._set_orders(replace(orders, reservations=remaining))
                text = f"the reservation {id} is cancelled"
            case _:
                raise Refused(Cause.INVALID, "this is not an order for a startd")
        await self._store.db.saved()
        return Obeyed(text)

    async def run(self, advertiser: Advertiser) -> None:
        """Update the ads as attributes change and orders expire. After `mc_off`, exit once idle."""
        machine, changed = self._machine, self._machine.attributes.changed
        owners = any(
            isinstance(s.configured.get("IsOwner"), ExprTree) for s in machine.slots.values()
        )
        polling = self._config.real("POLLING_INTERVAL") if owners else math.inf
        while machine.claims or not machine.admin_orders.off_command:
            orders, now = machine.admin_orders, self._host.now()
            if orders.drain and (after := orders.drain[0].after) and not machine.claims:
                await self._stop_after_drain(after, advertiser)
                return
            if orders.drain and orders.drain[0].resume and not machine.claims:
                self._set_orders(replace(orders, drain=None))
            if any(each.end <= now for each, _ in orders.reservations):
                remaining = [each for each in orders.reservations if each[0].end > now]
                self._set_orders(replace(machine.admin_orders, reservations=remaining))
            machine.rebuild_ads()
            advertiser.refresh(urgent=True)
            ends = [each.end - now for each, _ in machine.admin_orders.reservations]
            with trio.move_on_after(min([polling, *ends])):
                await changed.wait()
        await advertiser.finish()
        exit_without_restart(self._host, self._config)

    async def _stop_after_drain(self, after: AfterDrain, advertiser: Advertiser) -> None:
        """The drain is forgotten last, so that a crash cannot lose what was to follow it."""
        self._host.log.info(f"the drain is complete; the startd will {after}")
        self._machine.is_shutting_down = True
        note_for_master = clean_exit_file if after is AfterDrain.EXIT else reconfig_file
        for pause in backoff(1, 60):
            with contextlib.suppress(OSError):  # the disk may be full
                note_for_master(self._config, self._host.name).touch()
                break
            await trio.sleep(pause)
        self._set_orders(replace(self._machine.admin_orders, drain=None))
        await self._store.db.saved()
        await advertiser.finish()
        self._host.processes.request_stop()

    async def shut_down_when_unused(self) -> None:
        machine, limit = self._machine, self._config.real("STARTD_NOCLAIM_SHUTDOWN")
        if limit > 0:
            while (
                unused := 0 if machine.claims else self._host.now() - machine.last_claimed
            ) < limit:
                await trio.sleep(max(0.01, limit - unused))
            self._host.log.info(
                f"no claim for {limit:g} s (STARTD_NOCLAIM_SHUTDOWN): stopping this host"
            )
            if master := self._host.processes.find("master"):
                await master.ask_to_stop()

    def _set_orders(self, orders: AdminOrders) -> None:
        self._machine.admin_orders = orders
        self._store.save_admin_orders(replace(orders, off_command=None))
        self._machine.rebuild_ads()
        self._machine.attributes.changed.notify()

    def _check_drain(self, drain: Drain) -> None:
        if (start := parse_constraint(drain.start)) is not None and "start" in start.references():
            raise Refused(Cause.INVALID, "-start replaces START, so it cannot refer to it")
        if (test := parse_constraint(drain.check)) is not None:
            for listing in self._machine.listings():
                if not test.holds(listing.ad, world=self._host.world):
                    raise Refused(Cause.INVALID, f"{test} is not true of {listing.ad['Name']}")

    def _check_window(self, new: Reserve, others: list[tuple[Reserve, Signature]]) -> None:
        if new.end <= max(new.start, self._host.now()):
            raise Refused(Cause.INVALID, "a reservation must end after its start, and in future")
        for old, signature in others:
            if old.id == new.id or (old.start < new.end and new.start < old.end):
                problem = f"it clashes with the reservation {old.id} by {signature.author}"
                raise Refused(Cause.INVALID, f"{problem}; cancel that, or choose another time")
