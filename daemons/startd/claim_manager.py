"""The life of a claim: activation, its starter, policy enforcement and cleanup."""

import math
from pathlib import Path
from typing import Any

import trio

from minicondor.config import Config
from minicondor.errors import MinicondorError
from minicondor.wire.address import Address
from minicondor.wire.claims import (
    ActivateClaim,
    ClaimActivated,
    StarterStatus,
    SuperviseStarter,
)
from minicondor.wire.message import Cause, Refused
from minicondor.wire.spawn_args import ClaimSpec

from ..execute.leases import UNUSED_CLAIM_LEASE
from ..execute.scratch import remove_scratch
from ..execute.starter_supervisor import StarterSupervisor
from ..host.interface import Host
from ..host.tracing import record_slot
from ..rpc.connection_pool import ConnectionPool
from ..rpc.session import Exchange
from ..service.advertiser import Advertiser
from ..service.supervision import shutdown_timeout
from ..tasks import Notifier, Retries, background_tasks
from .health_check import HealthCheck
from .job_users import remove_shared_files
from .machine import LiveClaim, Machine
from .state import events
from .state.policy import JobOnSlot
from .state.records import ClaimRecord, StateActivity
from .state.transitions import apply
from .store import Store

MAX_END_REASONS = 1000
MAX_CLEANUPS = 16
MIN_WAIT = 0.001
"""A wait is never shorter, so that rounding cannot keep a deadline from arriving."""


class ClaimManager:
    def __init__(
        self,
        host: Host,
        config: Config,
        store: Store,
        machine: Machine,
        advertiser: Advertiser,
        health: HealthCheck,
        tasks: trio.Nursery,
    ) -> None:
        self._host = host
        self._config = config
        self._store = store
        self._claim_ids = machine.claim_ids
        self._machine = machine
        self._advertiser = advertiser
        self._health = health
        self._tasks = tasks
        self.starters = StarterSupervisor(host, config, "startd", tasks)
        self._connections = ConnectionPool(host, tasks)
        self._cleanups = trio.CapacityLimiter(MAX_CLEANUPS)
        self._end_reasons: dict[str, str] = {}
        self.uids_in_use: list[int] = []
        """One for each claim, until the last of its files is gone."""
        self._claim_ended = Notifier()
        for record in store.claims():
            self.add(record, is_recovered=True)

    async def activate(self, request: ActivateClaim, shadow: Exchange[Any]) -> ClaimActivated:
        id, claims = shadow.peer.name, self._machine.claims
        if claim := claims.get(id):
            claim.is_activated = True
            claim.changed.notify()
            await claim.changed.until(lambda: claim.starter or id not in claims)
            if claim.starter:
                return ClaimActivated(claim.starter, self.starters.name_of(id))
        raise Refused(
            Cause.NOT_FOUND, self._end_reasons.get(id, "Job not found at execution machine")
        )

    async def end_all(self) -> None:
        self._machine.is_shutting_down = True
        self._machine.rebuild_ads()
        self._advertiser.refresh(urgent=True)
        await self.starters.stop_all()
        with trio.move_on_after(shutdown_timeout(self._config)):
            await self._claim_ended.until(lambda: not self.uids_in_use)
        for id in list(self._machine.claims):
            await self.starters.kill(id)
        await self._claim_ended.until(lambda: not self.uids_in_use)
        await self.starters.wait_for_starters()

    def add(self, record: ClaimRecord, *, is_recovered: bool = False) -> LiveClaim:
        claim = LiveClaim(record.since, record.since, record=record, is_recovered=is_recovered)
        effects = apply(claim, events.Trigger.CLAIM, record.since)
        self._perform(claim, [] if is_recovered else effects)  # the earlier startd traced it
        self._machine.claims.add(claim)
        self.starters.assign(record.id, record.starter, is_recovered=is_recovered)
        self.uids_in_use.append(record.account.uid)
        self._tasks.start_soon(self._run_claim, claim)
        return claim

    def handle(self, claim: LiveClaim, event: events.Event) -> None:
        """Apply an event, and wake the claim's tasks, so that its policy is evaluated again."""
        self._perform(claim, apply(claim, event, self._host.now()))
        self._machine.claims.recount_disk(claim)
        claim.changed.notify()
        self._advertiser.refresh()

    def _perform(self, claim: LiveClaim, effects: list[events.Effect]) -> float:
        """Returns the seconds until the policy must be evaluated again."""
        record, wait, claim.listing = claim.record, math.inf, None
        for effect in effects:
            match effect:
                case events.StateChanged(old, new):
                    record_slot(self._host, record.id, record.slot_name, old, new)
                    self._advertiser.refresh()
                    is_routine = {old, new} == {StateActivity.CLAIMED, StateActivity.BUSY}
                    if not (is_routine or StateActivity.UNCLAIMED in (old, new)):
                        self._host.log.info(f"{record.slot_name}: {old} -> {new}")
                case events.SendOrders():
                    claim.changed.notify()
                case events.CountJobStarts(starts):
                    self._machine.job_starts.add(self._host.now(), starts)
                case events.EvaluateAfter(seconds):
                    wait = min(wait, seconds)
        return wait

    async def _run_claim(self, claim: LiveClaim) -> None:
        id, account = claim.record.id, claim.record.account
        scratch = self._config.path("EXECUTE") / f"claim_{id}"
        prepare = None if claim.is_recovered else lambda: self._prepare_starter(claim, scratch)
        result = await self.starters.run(id, prepare, lambda at: self._watch_starter(claim, at))
        if result.spawn_failed:  # before the slot is offered again
            await self._health.check(account)
        self._end(claim, result.reason)
        async with self._cleanups:
            await remove_scratch(self._host, scratch, account)
            await remove_shared_files(self._host, self._config, account)
        await self._health.check(account)
        self._store.drop(id)
        self.uids_in_use.remove(account.uid)
        self._claim_ended.notify()

    async def _prepare_starter(self, claim: LiveClaim, scratch: Path) -> ClaimSpec:
        record = claim.record
        await self._store.add(record)
        with trio.move_on_after(UNUSED_CLAIM_LEASE):
            await claim.changed.until(lambda: claim.is_activated or self._machine.is_shutting_down)
        if not claim.is_activated:
            raise MinicondorError("no shadow came")
        await remove_shared_files(self._host, self._config, record.account)
        secrets = self._claim_ids.claim(record.id), self._claim_ids.supervision(record.id)
        slot = self._machine.claimed_ad(claim)
        if record.account.name != record.user.partition("@")[0]:
            # Another account cannot open the owner's folders, so files must be transferred.
            slot["FileSystemDomain"] = f"{record.account.name}@{slot.text('FileSystemDomain')}"
        return ClaimSpec(*secrets, slot, record.account, str(scratch))

    def _end(self, claim: LiveClaim, why: str) -> None:
        """The schedd may now run the job elsewhere, so none of its processes may be left."""
        self._host.log.info(f"claim {claim.record.id} is over: {why}")
        self.handle(claim, events.Trigger.CLAIM_ENDED)
        self._machine.remove(claim)
        self._machine.limits.update()
        if claim.on_end:  # a preempting claim gets the resources before anybody else can ask
            claim.on_end()
        self._end_reasons[claim.record.id] = why
        if len(self._end_reasons) > MAX_END_REASONS:
            del self._end_reasons[next(iter(self._end_reasons))]
        self._advertiser.refresh(urgent=True)

    async def _watch_starter(self, claim: LiveClaim, starter: Address) -> None:
        try:
            async with background_tasks(lambda: self._enforce_policy(claim)):
                await self._exchange_status(claim, starter)
        finally:
            claim.starter = None

    async def _exchange_status(self, claim: LiveClaim, starter: Address) -> None:
        secret, retries = self._claim_ids.supervision(claim.record.id), Retries(0.05, 2)
        while True:
            try:
                async with self._connections.dial(starter, secret) as session:
                    with session.open(SuperviseStarter()) as exchange:
                        async with background_tasks(lambda: _send_orders(claim, exchange)):
                            while True:
                                status = await exchange.receive(StarterStatus)
                                claim.starter = starter
                                self.handle(claim, events.StarterReported(status))
            except MinicondorError as error:
                was_refused = isinstance(error, Refused) and error.cause is Cause.AUTHENTICATION
                self.starters.check(claim.record.id, was_refused=was_refused)
            claim.starter = None
            await retries.pause()

    async def _enforce_policy(self, claim: LiveClaim) -> None:
        polling = self._machine.slot_of(claim).needs_polling
        interval = self._config.real("POLLING_INTERVAL") if polling else math.inf
        while claim.current is not StateActivity.KILLING:
            if (wait := self._evaluate_policy(claim)) > 0:
                with trio.move_on_after(max(MIN_WAIT, min(wait, interval))):
                    await claim.changed.wait()
        await trio.sleep(self._config.real("KILLING_TIMEOUT"))
        if claim.report.job is not None:
            await self.starters.kill(claim.record.id)

    def _evaluate_policy(self, claim: LiveClaim) -> float:
        machine, slot, job = self._machine, self._machine.slot_of(claim), None
        if claim.report.job is not None:
            ad = machine.claimed_ad(claim).chained_to(slot.private)
            job = JobOnSlot(ad, claim.report.job, self._host.world)
        same_rule = claim.record.admission == machine.start_rule_hash(slot)
        is_last_job = not (same_rule and machine.fits_layout(claim))
        usage = machine.cron_ads.job_usage(claim.record.id, claim.report.began)
        event = events.EvaluatePolicy(job, machine.orders_for(claim), is_last_job, usage)
        return self._perform(claim, apply(claim, event, self._host.now()))


async def _send_orders(claim: LiveClaim, starter: Exchange[Any]) -> None:
    sent = None
    while True:
        await claim.changed.until(lambda: claim.orders != sent)
        if sent := claim.orders:
            await starter.send(sent)
