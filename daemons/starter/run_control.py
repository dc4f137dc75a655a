"""Whether a run is to stop or suspend, and how a stop interrupts its file transfers."""

import contextlib
import math
from collections.abc import Awaitable, Callable, Iterator
from typing import NamedTuple

import trio

from minicondor.classad import ClassAd
from minicondor.model.jobs import HoldCode, JobStatus
from minicondor.wire.claims import SlotOrders
from minicondor.wire.runs import Ending, Evicted, Failed, Orders, Stop

from ..tasks import Notifier, background_tasks
from .journal import Journal

STALL_TIMEOUT = 3.0
"""Seconds that a step may take to end once it has been cancelled."""
FINAL_TRANSFER_TIMEOUT = 2.0
"""Seconds that even a killed job gets for sending back its output."""


class _Step(NamedTuple):
    scope: trio.CancelScope
    outlasts_stop: bool
    stall_timeout: float


class RunControl:
    """Combines the schedd's orders (hold, remove, vacate) with the startd's (preempt, suspend).

    `stall` is cancelled when a cancelled step stays blocked, for example in opening a FIFO. A
    thread cannot be interrupted, so the claim then ends without it.
    """

    def __init__(self, ad: ClassAd, journal: Journal, changed: Notifier, stall: trio.CancelScope):
        self.ad = ad
        self.orders = Orders()
        self.slot_orders = SlotOrders()
        self.overrides: ClassAd | None = None
        """What hooks and the starter have changed in the ad. The schedd does not hear of it."""
        self.was_held = False
        self.is_claim_spent = False
        self._slot = journal.spec.slot
        self._journal = journal
        self._changed = changed
        self._stall = stall
        self._step: _Step | None = None

    def set_orders(self, orders: Orders) -> None:
        if orders.ad is not None or orders != self.orders:
            self._journal.add(orders)
            self.restore_orders(orders)

    def restore_orders(self, orders: Orders) -> None:
        self.orders = orders
        if orders.ad is not None:
            self.ad = orders.ad
            self.ad.update(self.overrides or {})
            self.was_held |= self.ad.integer("JobStatus") == JobStatus.HELD
        self._orders_changed()

    def override(self, changes: ClassAd) -> None:
        self.overrides = self.overrides or ClassAd()
        self.overrides.update(changes)
        self.ad.update(changes)

    def set_slot_orders(self, orders: SlotOrders, *, before_start: bool = False) -> None:
        """A slot that was retiring before this run came does not let it begin."""
        if self.slot_orders.kill or (self.slot_orders.vacate and not orders.kill):
            return  # a signal that was sent cannot be undone
        if before_start and orders.retire:
            orders = SlotOrders(orders.reason, retire=True, kill=True)
        if orders != self.slot_orders:
            self._journal.add(orders)
            self.slot_orders = orders
            self._orders_changed()

    def stop(self) -> Stop:
        slot = self.slot_orders
        return max(self.orders.stop, Stop.HARD if slot.kill else Stop(slot.vacate))

    def is_removed(self) -> bool:
        return self.ad.integer("JobStatus") == JobStatus.REMOVED

    def should_suspend(self) -> bool:
        return (self.orders.suspend or self.slot_orders.suspend) and not self.stop()

    def stopped_ending(self) -> Ending:
        slot = self.slot_orders
        if slot.hold_subcode is not None:
            return Failed(HoldCode.STARTD_HELD_JOB, slot.hold_subcode, slot.reason)
        return Evicted(slot.reason if slot.vacate or slot.kill else "")

    async def is_stopped_within(self, seconds: float) -> bool:
        if seconds:
            with trio.move_on_after(seconds):
                await self._changed.until(self.stop)
        return bool(self.stop())

    async def wait_vacate_time(self, or_until: Callable[[], bool] = bool) -> None:
        limit = self._slot.real("MachineMaxVacateTime", math.inf, target=self.ad)
        asked = self.ad.real("JobMaxVacateTime", self.ad.real("KillSigTimeout", limit))
        with trio.move_on_after(max(0, min(limit, asked))):
            await self._changed.until(lambda: self.stop() is Stop.HARD or or_until())

    @contextlib.contextmanager
    def step(self, *, outlasts_stop: bool = False) -> Iterator[None]:
        """A block of work on files, which a stop cancels."""
        with self.stall_guard(outlasts_stop=outlasts_stop) as scope, scope:
            yield
        # The shadow may be stuck in its half of a transfer. Ending the claim kills it.
        self.is_claim_spent |= scope.cancelled_caught

    @contextlib.contextmanager
    def stall_guard(
        self, timeout: float = STALL_TIMEOUT, *, outlasts_stop: bool = False
    ) -> Iterator[trio.CancelScope]:
        """A stop cancels the scope, and the block has stalled unless it ends `timeout` later."""
        self._step = _Step(trio.CancelScope(), outlasts_stop, timeout)
        if self.stop() and not outlasts_stop:
            self._cancel_step()
        try:
            yield self._step.scope
        finally:
            self._step, self._stall.deadline = None, math.inf

    async def save(self, work: Callable[[], Awaitable[None]], *, use_vacate_time: bool) -> bool:
        """Send what the job left, even after a stop. Returns whether that finished in time."""

        async def cancel_on_timeout() -> None:
            if use_vacate_time:
                await self._changed.until(self.stop)
                await self.wait_vacate_time(
                    or_until=lambda: self.is_removed() and "TransferOnRemove" not in self.ad
                )
            await trio.sleep(FINAL_TRANSFER_TIMEOUT)
            self._cancel_step()

        async with background_tasks(cancel_on_timeout):
            with self.step(outlasts_stop=True):
                await work()
                return True
        return False

    def _cancel_step(self) -> None:
        if step := self._step:
            step.scope.cancel()
            deadline = trio.current_time() + step.stall_timeout
            self._stall.deadline = min(self._stall.deadline, deadline)

    def _orders_changed(self) -> None:
        if self.stop() and self._step and not self._step.outlasts_stop:
            self._cancel_step()
        self._changed.notify()
