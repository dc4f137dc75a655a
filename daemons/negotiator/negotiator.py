"""The negotiator's whole life: follow the collector, and run a cycle on any change."""

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING, NoReturn

import trio

from minicondor.config import Config
from minicondor.wire.admin_commands import AdjustAccount, Obey, Obeyed
from minicondor.wire.collector import AdType, Listing
from minicondor.wire.message import Cause, Refused

from ..auth.authenticator import Authenticator
from ..host.interface import Host
from ..rpc.server import serve
from ..rpc.session import Commands, Session
from ..service.advertiser import Advertiser, daemon_ad, with_collector
from ..service.supervision import keep_alive
from ..tasks import Notifier, background_tasks
from .accountant import StoredAccountant
from .ad_cache import AdCache
from .ads import LastCycle, listings
from .cycle import Cycle
from .cycle_usage import reported_claims
from .parallel_jobs import ParallelWaits
from .recalls import KeptSlots, recall_unlisted
from .schedd_connections import ScheddConnections

if TYPE_CHECKING:
    from .policies.policy_cycle import PolicyCycles, RunnerFactory

SAVE_INTERVAL = 1.0
"""However fast claims come and go, the accounts are written no more often than this."""
REST_PER_CLAIM = 0.0003
"""Seconds of rest after a cycle that decided nothing. A cycle's work grows with the claims, and
while thousands are being made, each one's ad would set off another."""
MIN_REST = 0.1


async def main(
    host: Host, config: Config, spawn_args: bytes, make_runner: "RunnerFactory | None" = None
) -> None:
    host.log.info("started")
    accountant = StoredAccountant(host, config)
    async with background_tasks(lambda: keep_alive(host, config), accountant.db.run) as tasks:
        negotiator = Negotiator(host, config, accountant, tasks)
        tasks.start_soon(serve, host, Authenticator(host), Commands())
        tasks.start_soon(with_collector, host, config, negotiator.follow)
        tasks.start_soon(negotiator.advertiser.run)
        tasks.start_soon(negotiator.run_cycles, make_runner)
        tasks.start_soon(negotiator.save_accounts)

        await host.processes.stop_requested()
        accountant.accrue(host.now(), {})
        accountant.save()
        await accountant.db.saved_or_failing()


class Negotiator:
    def __init__(
        self, host: Host, config: Config, accountant: StoredAccountant, tasks: trio.Nursery
    ) -> None:
        self.advertiser = Advertiser(host, config, self._listings, self._handle_order)
        self._host = host
        self._config = config
        self._accountant = accountant
        self._ad = daemon_ad(host, config, AdType.NEGOTIATOR)
        self._cache = AdCache(config, host.world)
        self._schedds = ScheddConnections(host, config, tasks, self._on_change)
        self._has_changed = False
        self._changed = Notifier()
        self._cycled = Notifier()
        self._kept: KeptSlots = {}
        self._parallel_waits: ParallelWaits = {}
        self._last = LastCycle()
        self._policy: PolicyCycles | None = None
        self._claims_seen_in_vain = 0

    async def follow(self, collector: Session) -> None:
        await self._cache.follow(collector, self._on_change)

    async def run_cycles(self, make_runner: "RunnerFactory | None") -> NoReturn:
        if not self._config.text("NEGOTIATOR_POLICY"):
            await self._run_cycles()
        from .policies.policy_cycle import PolicyCycles

        self._policy = PolicyCycles(self._host, self._config, make_runner)
        try:
            await self._policy.start()
            self.advertiser.refresh()
            await self._run_cycles()
        finally:
            self._policy.stop()

    async def _run_cycles(self) -> NoReturn:
        interval, next_cycle = self._config.real("NEGOTIATOR_INTERVAL"), math.inf
        while True:
            with trio.move_on_after(max(0.01, min(interval, next_cycle - self._host.now()))):
                await self._changed.until(lambda: self._has_changed)
            self._has_changed = False
            next_cycle = await self._negotiate()
            self._cache.failures.report(self._host.log)
            self.advertiser.refresh()
            self._cycled.notify()
            if (rest := REST_PER_CLAIM * self._claims_seen_in_vain) > MIN_REST:
                await trio.sleep(rest)

    async def save_accounts(self) -> NoReturn:
        while True:
            await self._cycled.wait()
            await trio.sleep(SAVE_INTERVAL)
            self._accountant.accrue(self._host.now())
            self._accountant.prune(waiting=self._last.shares)
            self._accountant.save()

    async def _negotiate(self) -> float:
        """Run one negotiation cycle. Returns when the next is due even if nothing changes."""
        cache, accountant, self._claims_seen_in_vain = self._cache, self._accountant, 0
        if not any(each.ad.integer("TotalIdleJobs") for each in cache.schedds.values()):
            self._kept, self._last = {}, LastCycle(self._last.attributes | {"SlotsKept": []})
            self._parallel_waits.clear()
            await self._schedds.send_matches({})
            return math.inf
        began, request, policy = self._host.now(), cache.request_for_demand(), self._policy
        reports = await self._schedds.ask(policy.widen(request) if policy else request)
        accountant.accrue(self._host.now())
        carried = self._kept, self._parallel_waits
        cycle = Cycle(self._config, self._host.world, accountant, cache, reports, *carried)
        chosen = await policy.run(cycle, reports) if policy else None
        decided = cycle.run() if chosen is None else chosen
        recall_unlisted(decided, reports, cache.offers)
        self._kept, self._last = cycle.kept, LastCycle.of(cycle, began, self._host.now())
        if not any(each.matches or any(each.unmatchable.values()) for each in decided.values()):
            self._claims_seen_in_vain = len(list(reported_claims(reports)))
        await self._schedds.send_matches(decided)
        return min(cycle.next_cycle, policy.next_cycle) if policy else cycle.next_cycle

    def _on_change(self) -> None:
        self._accountant.accrue(self._host.now(), self._cache.usage)
        self._schedds.update(self._cache.schedds)
        self._has_changed = True
        self._changed.notify()

    async def _handle_order(self, request: Obey) -> Obeyed:
        if not isinstance(request.order, AdjustAccount):
            raise Refused(Cause.INVALID, "this is not an order for the negotiator")
        whose = self._accountant.adjust(request.order, self._host.now())
        self._accountant.save(everything=True)
        self._on_change()
        await self._accountant.db.saved()
        return Obeyed(whose)

    def _listings(self) -> Iterator[Listing]:
        self._accountant.accrue(self._host.now())
        if self._policy:
            self._ad["PolicyError"] = self._policy.error or None
        return listings(self._ad, self._config, self._accountant, self._cache, self._last)
