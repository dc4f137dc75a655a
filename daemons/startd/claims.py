"""The life of a claim on this machine: granted, given a starter, watched, and cleared away."""

import contextlib
from pathlib import Path
from typing import Any

import trio

from minicondor.classad import ClassAd
from minicondor.config import Config
from minicondor.errors import MinicondorError
from minicondor.model.accounts import Account
from minicondor.model.slots import consumption
from minicondor.wire.briefs import StarterBrief
from minicondor.wire.claims import (
    ActivateClaim,
    ClaimActivated,
    ClaimGranted,
    RequestClaim,
    StarterStatus,
    SuperviseStarter,
)
from minicondor.wire.message import Cause, Refused

from ..core.advertising import Advertiser
from ..core.dialling import dial
from ..core.host import Host, Process
from ..core.leases import UNUSED_CLAIM_LEASE
from ..core.scratch import make_scratch, remove_scratch
from ..core.session import Exchange
from ..core.supervision import supervise
from ..core.tasks import Bell, alongside, backoff
from .keys import Keys, offered_slot
from .machine import Claim, Machine
from .store import Store, Terms

REASONS_KEPT = 1000
STOPPING_SLACK = 3.0


class Claims:
    def __init__(
        self,
        host: Host,
        config: Config,
        store: Store,
        keys: Keys,
        machine: Machine,
        advertiser: Advertiser,
        tasks: trio.Nursery,
    ) -> None:
        self._host = host
        self._config = config
        self._store = store
        self._keys = keys
        self._machine = machine
        self._advertiser = advertiser
        self._tasks = tasks
        self._why_ended: dict[str, str] = {}
        self._tended = 0
        self._one_ended = Bell()
        for terms in store.claims():
            self._adopt(Claim(terms, host.now()), inherited=True)

    async def grant(self, request: RequestClaim, schedd: Exchange[Any]) -> ClaimGranted:
        machine, job, now = self._machine, request.ad, self._host.now()
        self._advertiser.refresh()
        slot = machine.partitionable_ad()
        resources = consumption(job, slot)
        if machine.closing or not (resources and slot.symmetricMatch(job, world=self._host.world)):
            raise Refused(Cause.UNAVAILABLE, f"job {request.job} no longer fits the slot")
        terms = Terms(
            self._host.random.randbytes(6).hex(),
            offered_slot(schedd.peer.name),
            machine.free_dynamic_id(),
            resources,
            self._account_for(job),
            job.text("User", ""),
            request.submitter,
            request.schedd,
            now,
        )
        self._adopt(claim := Claim(terms, now), inherited=False)
        self._host.log.note(f"claim {terms.id} granted to {terms.user}: {resources}")
        return ClaimGranted(self._keys.claim(terms.id), machine.claimed_ad(claim))

    async def activate(self, request: ActivateClaim, shadow: Exchange[Any]) -> ClaimActivated:
        id, claims = shadow.peer.name, self._machine.claims
        if claim := claims.get(id):
            claim.wanted = True
            claim.changed.ring()
            await claim.changed.until(lambda: claim.starter or id not in claims)
            if claim.starter and claim.starter.address:
                return ClaimActivated(claim.starter.address)
        raise Refused(
            Cause.NOT_FOUND, self._why_ended.get(id, "Job not found at execution machine")
        )

    async def end_all(self) -> None:
        self._machine.closing = True
        self._advertiser.refresh(urgent=True)
        for claim in list(self._machine.claims.values()):
            claim.changed.ring()
            if claim.starter:
                await claim.starter.ask_to_stop()
        with trio.move_on_after(self._config.real("SHUTDOWN_GRACEFUL_TIMEOUT") + STOPPING_SLACK):
            await self._one_ended.until(lambda: not self._tended)
        for claim in list(self._machine.claims.values()):
            if claim.starter:
                await claim.starter.kill()
        await self._one_ended.until(lambda: not self._tended)

    def _account_for(self, job: ClassAd) -> Account:
        accounts = self._host.accounts
        if accounts.own.uid != 0:
            return accounts.own
        user, _, domain = job.text("User", "").partition("@")
        known = accounts.find(user) if domain == self._config.text("UID_DOMAIN") else None
        if account := known or accounts.find("nobody"):
            return account
        raise Refused(Cause.UNAVAILABLE, f"this host has no account for {user}, nor `nobody`")

    def _adopt(self, claim: Claim, *, inherited: bool) -> None:
        self._machine.claims[claim.terms.id] = claim
        self._tended += 1
        self._tasks.start_soon(self._tend, claim, inherited)

    async def _tend(self, claim: Claim, inherited: bool) -> None:
        terms, name = claim.terms, f"starter.{claim.terms.id}"
        scratch = self._config.path("EXECUTE") / f"claim_{terms.id}"
        why = "The starter was gone when the startd came back; the host may have rebooted"
        try:
            starter = None if inherited else await self._start_starter(claim, name, scratch)
        except (OSError, MinicondorError) as error:
            starter, why = None, f"The claim got no starter: {error}"
        if starter := starter or self._host.processes.find(name):
            claim.starter = starter
            claim.changed.ring()
            if self._machine.closing:
                await starter.ask_to_stop()
            async with alongside(lambda: self._keep_in_touch(claim, starter)):
                hung = await supervise(self._host, starter)
            why = "The starter stopped responding" if hung else "The starter ended"
            claim.starter = None
        await self._host.families.clear(name)
        self._forget(claim, why)
        await remove_scratch(self._host, scratch, terms.account)
        self._store.drop(terms.id)
        self._tended -= 1
        self._one_ended.ring()

    async def _start_starter(self, claim: Claim, name: str, scratch: Path) -> Process:
        terms = claim.terms
        await self._store.add(terms)
        with trio.move_on_after(UNUSED_CLAIM_LEASE):
            await claim.changed.until(lambda: claim.wanted or self._machine.closing)
        if not claim.wanted:
            raise MinicondorError("no shadow came")
        make_scratch(scratch, terms.account)
        secrets = self._keys.claim(terms.id), self._keys.supervision(terms.id)
        brief = StarterBrief(*secrets, self._machine.claimed_ad(claim), terms.account, str(scratch))
        return await self._host.processes.spawn(name, self._config, brief)

    def _forget(self, claim: Claim, why: str) -> None:
        """From now on the claim is said to be over, so nothing of it may be running."""
        self._host.log.note(f"claim {claim.terms.id} is over: {why}")
        del self._machine.claims[claim.terms.id]
        self._why_ended[claim.terms.id] = why
        if len(self._why_ended) > REASONS_KEPT:
            del self._why_ended[next(iter(self._why_ended))]
        claim.changed.ring()
        self._advertiser.refresh(urgent=True)

    async def _keep_in_touch(self, claim: Claim, starter: Process) -> None:
        assert starter.address
        for pause in backoff(0.05, 2):
            with contextlib.suppress(MinicondorError):
                secret = self._keys.supervision(claim.terms.id)
                async with dial(self._host, starter.address, secret) as session:
                    with session.open(SuperviseStarter()) as exchange:
                        async with alongside(lambda: _send_orders(claim, exchange)):
                            while True:
                                self._take_status(claim, await exchange.receive(StarterStatus))
            await trio.sleep(pause)

    def _take_status(self, claim: Claim, status: StarterStatus) -> None:
        before, claim.status = claim.activity, status
        if claim.activity is not before:
            claim.activity_since = self._host.now()
        self._advertiser.refresh()


async def _send_orders(claim: Claim, starter: Exchange[Any]) -> None:
    while True:
        await starter.send(sent := claim.orders)
        await claim.changed.until(lambda: claim.orders is not sent)
