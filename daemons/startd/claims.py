"""The life of a claim on this machine: given a starter, watched, and cleared away."""

import contextlib
import math
from pathlib import Path
from typing import Any

import trio

from minicondor.config import Config
from minicondor.errors import MinicondorError
from minicondor.wire.claims import (
    ActivateClaim,
    ClaimActivated,
    StarterStatus,
    SuperviseStarter,
)
from minicondor.wire.message import Cause, Refused
from minicondor.wire.spawn_args import StarterSpawnArgs

from ..execute.leases import UNUSED_CLAIM_LEASE
from ..execute.scratch import make_scratch, remove_scratch
from ..host.interface import Host, Process
from ..host.tracing import record_slot
from ..rpc.client import dial
from ..rpc.session import Exchange
from ..service.advertiser import Advertiser
from ..service.supervision import shutdown_timeout, supervise
from ..tasks import Notifier, background_tasks, backoff
from .claim import Claim
from .claim_ids import ClaimIds
from .health_check import Health
from .machine import Machine
from .policy import JobOnSlot
from .slot_user_files import remove_shared_files
from .states import SlotStatus, StateActivity
from .store import Store

REASONS_KEPT = 1000
MOMENT = 0.001
"""A wait is never shorter, so that rounding cannot keep a deadline from arriving."""


class Claims:
    def __init__(
        self,
        host: Host,
        config: Config,
        store: Store,
        keys: ClaimIds,
        machine: Machine,
        advertiser: Advertiser,
        health: Health,
        tasks: trio.Nursery,
    ) -> None:
        self._host = host
        self._config = config
        self._store = store
        self._keys = keys
        self._machine = machine
        self._advertiser = advertiser
        self._health = health
        self._tasks = tasks
        self._why_ended: dict[str, str] = {}
        self.uids_in_use: list[int] = []
        """One for each claim, until the last of its files is gone."""
        self._one_ended = Notifier()
        for terms in store.claims():
            standing = SlotStatus(StateActivity.UNCLAIMED, terms.since, terms.since)
            self.adopt(Claim(terms, standing, runs_counted=None), inherited=True)

    async def activate(self, request: ActivateClaim, shadow: Exchange[Any]) -> ClaimActivated:
        id, claims = shadow.peer.name, self._machine.claims
        if claim := claims.get(id):
            claim.wanted = True
            claim.changed.notify()
            await claim.changed.until(lambda: claim.starter or id not in claims)
            if claim.starter and claim.starter.address:
                return ClaimActivated(claim.starter.address)
        raise Refused(
            Cause.NOT_FOUND, self._why_ended.get(id, "Job not found at execution machine")
        )

    async def end_all(self) -> None:
        self._machine.closing = True
        self._machine.reconsider()
        self._advertiser.refresh(urgent=True)
        for claim in list(self._machine.claims.values()):
            if claim.starter:
                await claim.starter.ask_to_stop()
        with trio.move_on_after(shutdown_timeout(self._config)):
            await self._one_ended.until(lambda: not self.uids_in_use)
        for claim in list(self._machine.claims.values()):
            if claim.starter:
                await claim.starter.kill()
        await self._one_ended.until(lambda: not self.uids_in_use)

    def adopt(self, claim: Claim, *, inherited: bool) -> None:
        claim.move(StateActivity.CLAIMED, claim.terms.since)
        if not inherited:
            self._trace(claim, StateActivity.UNCLAIMED, StateActivity.CLAIMED)
        self._machine.claims[claim.terms.id] = claim
        self.uids_in_use.append(claim.terms.account.uid)
        self._tasks.start_soon(self._tend, claim, inherited)

    async def _tend(self, claim: Claim, inherited: bool) -> None:
        terms, name = claim.terms, f"starter.{claim.terms.id}"
        scratch = self._config.path("EXECUTE") / f"claim_{terms.id}"
        why = "The starter was gone when the startd came back; the host may have rebooted"
        try:
            starter = None if inherited else await self._start_starter(claim, name, scratch)
        except (OSError, MinicondorError) as error:
            starter, why = None, f"The claim got no starter: {error}"
            await self._health.check(terms.account)
        if starter := starter or self._host.processes.find(name):
            claim.starter = starter
            claim.changed.notify()
            if self._machine.closing:
                await starter.ask_to_stop()
            async with background_tasks(
                lambda: self._keep_in_touch(claim, starter),
                lambda: self._enforce_policy(claim, starter),
            ):
                hung = await supervise(self._host, starter)
            why = "The starter stopped responding" if hung else "The starter ended"
            claim.starter = None
        await self._host.families.kill_orphans(name)
        self._forget(claim, why)
        await remove_scratch(self._host, scratch, terms.account)
        await remove_shared_files(self._host, self._config, terms.account)
        await self._health.check(terms.account)
        self._store.drop(terms.id)
        self.uids_in_use.remove(terms.account.uid)
        self._one_ended.notify()

    async def _start_starter(self, claim: Claim, name: str, scratch: Path) -> Process:
        terms = claim.terms
        await self._store.add(terms)
        with trio.move_on_after(UNUSED_CLAIM_LEASE):
            await claim.changed.until(lambda: claim.wanted or self._machine.closing)
        if not claim.wanted:
            raise MinicondorError("no shadow came")
        await remove_shared_files(self._host, self._config, terms.account)
        make_scratch(scratch, terms.account)
        secrets = self._keys.claim(terms.id), self._keys.supervision(terms.id)
        slot = self._machine.claimed_ad(claim)
        if terms.account.name != terms.user.partition("@")[0]:
            # The owner's folders are closed to another account, so the job's files must travel.
            slot["FileSystemDomain"] = f"{terms.account.name}@{slot.text('FileSystemDomain')}"
        spawn_args = StarterSpawnArgs(*secrets, slot, terms.account, str(scratch))
        return await self._host.processes.spawn(name, self._config, spawn_args)

    def _forget(self, claim: Claim, why: str) -> None:
        """From now on the claim is said to be over, so nothing of it may be running."""
        self._host.log.info(f"claim {claim.terms.id} is over: {why}")
        self._trace(claim, claim.standing.phase, StateActivity.UNCLAIMED)
        self._machine.remove(claim)
        if claim.heir:  # before anybody else can ask for what was freed
            with contextlib.suppress(Refused):
                claim.heir.claim = claim.heir.take_over()
        self._why_ended[claim.terms.id] = why
        if len(self._why_ended) > REASONS_KEPT:
            del self._why_ended[next(iter(self._why_ended))]
        claim.changed.notify()
        self._advertiser.refresh(urgent=True)

    async def _keep_in_touch(self, claim: Claim, starter: Process) -> None:
        assert starter.address
        for pause in backoff(0.05, 2):
            with contextlib.suppress(MinicondorError):
                secret = self._keys.supervision(claim.terms.id)
                async with dial(self._host, starter.address, secret) as session:
                    with session.open(SuperviseStarter()) as exchange:
                        async with background_tasks(lambda: _send_orders(claim, exchange)):
                            while True:
                                self._take_status(claim, await exchange.receive(StarterStatus))
            await trio.sleep(pause)

    def _take_status(self, claim: Claim, status: StarterStatus) -> None:
        if claim.runs_counted is not None:
            self._machine.job_starts.add(self._host.now(), status.runs_begun - claim.runs_counted)
        claim.runs_counted = status.runs_begun
        claim.take_status(status)
        self._advertiser.refresh()

    async def _enforce_policy(self, claim: Claim, starter: Process) -> None:
        polling = self._machine.slot_of(claim).has_moving_policy
        interval = self._config.real("POLLING_INTERVAL") if polling else math.inf
        while claim.standing.phase is not StateActivity.KILLING:
            if (pause := self._apply_policy(claim)) > 0:
                with trio.move_on_after(max(MOMENT, min(pause, interval))):
                    await claim.changed.wait()
        await trio.sleep(self._config.real("KILLING_TIMEOUT"))
        if claim.status.job is not None:
            await starter.kill()

    def _apply_policy(self, claim: Claim) -> float:
        """Gives the seconds until it must be applied again."""
        machine, status, now = self._machine, claim.status, self._host.now()
        slot, bookings, before = machine.slot_of(claim), machine.bookings, claim.standing.phase
        last_job = claim.terms.admission != machine.admission(slot) or not machine.fits_layout(
            claim
        )
        if status.job is None:
            pause = claim.apply_policy(None, (), now, last_job=last_job)
        else:
            ad = machine.claimed_ad(claim).chained_to(slot.private)
            tenancy = JobOnSlot(ad, status.job, self._host.world)
            pressures = bookings.pressures(tenancy, status.began, now)
            pause = claim.apply_policy(tenancy, pressures, now, last_job=last_job)
            pause = min(pause, bookings.next_pressure(tenancy, status.began, now) - now)
        if (phase := claim.standing.phase) is not before:
            self._trace(claim, before, phase)
            self._advertiser.refresh()
            if {before, phase} != {StateActivity.CLAIMED, StateActivity.BUSY}:
                self._host.log.info(f"{claim.terms.slot_name}: {before} -> {phase}")
        return pause

    def _trace(self, claim: Claim, before: StateActivity, after: StateActivity) -> None:
        record_slot(self._host, claim.terms.id, claim.terms.slot_name, before, after)


async def _send_orders(claim: Claim, starter: Exchange[Any]) -> None:
    sent = None
    while True:
        await claim.changed.until(lambda: claim.orders is not sent)
        if sent := claim.orders:
            await starter.send(sent)
