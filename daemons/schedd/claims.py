"""The life of a claim: keep a shadow on it, feed it jobs, and give it up.

There is one way to recover from anything: a claim with no shadow gets a new one, which finds the
starter again. That goes on until the startd says that the claim is over, or the lease ends.
"""

from typing import Any

import msgspec
import trio

from minicondor.config import Config
from minicondor.errors import MinicondorError
from minicondor.security.capabilities import Capability
from minicondor.wire.briefs import ShadowBrief
from minicondor.wire.claims import ClaimLost, ReleaseClaim, RenewLease, ShadowReady
from minicondor.wire.message import Cause, Done, ProtocolError, Refused
from minicondor.wire.runs import Progress, RunEnded, RunJob

from ..core.host import Host
from ..core.leases import LEASE_MARGIN, UNUSED_CLAIM_LEASE, lease_duration
from ..core.session import Exchange, Session
from ..core.supervision import supervise
from ..core.tasks import Bell, alongside, backoff
from ..core.tracing import record_death
from . import runs
from .claim import Claim, RunRecord, Terms
from .job import Job
from .queue import Queue
from .reuse import Reuse
from .spool import make_owners_folder
from .start_delays import NextJobStartDelays, StartBursts


class Claims:
    def __init__(self, host: Host, config: Config, queue: Queue, tasks: trio.Nursery) -> None:
        self.held: dict[str, Claim] = {}
        self.changed = Bell()
        self.closing = False
        self._host = host
        self._config = config
        self._queue = queue
        self._tasks = tasks
        self.reuse = Reuse(host, config, queue)
        self._delays = NextJobStartDelays(queue, tasks)
        self._bursts = StartBursts(config)
        for claim in queue.store.claims():
            claim.may_have_run = True
            if job := self._job_of(claim):
                job.claim = claim
                queue.idle.discard(job)
            runs.disconnected(queue, claim, "The schedd was restarted")
            self._adopt(claim)

    def find(self, id: str) -> Capability | None:
        return self.held[id].terms.capability if id in self.held else None

    def add(self, terms: Terms, job: Job | None) -> Claim:
        claim = Claim(terms)
        self._queue.store.add_claim(claim)
        if job:
            self._begin(claim, job)
        self._adopt(claim)
        return claim

    def end(self, claim: Claim, reason: str) -> None:
        """Call this only when nothing can be running on the claim any more."""
        claim.why_over = claim.why_over or reason
        claim.lease.cancel()

    # What shadows say

    async def shadow_ready(self, request: ShadowReady, exchange: Exchange[Any]) -> Done:
        claim = self._claim_of(exchange)
        claim.session, claim.starter = exchange.session, request.starter
        claim.changed.ring()
        return Done()

    async def claim_lost(self, request: ClaimLost, exchange: Exchange[Any]) -> Done:
        self.end(self._claim_of(exchange), request.reason)
        return Done()

    async def renew_lease(self, request: RenewLease, exchange: Exchange[Any]) -> Done:
        claim = self._claim_of(exchange)
        claim.may_have_run = True
        self._extend_lease(claim)
        return Done()

    def _claim_of(self, exchange: Exchange[Any]) -> Claim:
        claim = self.held.get(exchange.peer.name)
        if not claim or claim.lease.cancel_called:
            raise Refused(Cause.NOT_FOUND, "the schedd has given up this claim")
        return claim

    # One task for each claim

    def _adopt(self, claim: Claim) -> None:
        self.held[claim.id] = claim
        self._extend_lease(claim)
        self._tasks.start_soon(self._tend, claim)

    async def _tend(self, claim: Claim) -> None:
        with claim.lease:
            pauses = backoff(0.01, self._config.real("RECONNECT_BACKOFF_CEILING"))
            while True:
                began = trio.current_time()
                reason = await self._keep_shadow(claim)
                self._host.log.note(f"claim {claim.id}: {reason}")
                record_death(self._host, f"shadow.{claim.id}", reason)
                runs.disconnected(self._queue, claim, reason)
                await trio.sleep_until(began + next(pauses))
        # A shadow that lived on could still put an old run's outputs in place.
        await self._dismiss_shadow(claim)
        record_death(self._host, f"shadow.{claim.id}", claim.why_over or "", "is dismissed")
        expiry = f"Job disconnected too long: its lease of {claim.lease_duration:.0f} s expired"
        with runs.guarded(self._queue, claim, self._job_of(claim)):
            runs.lost(self._queue, claim, claim.why_over or expiry)
        self._queue.store.drop_claim(claim)
        del self.held[claim.id]
        self.changed.ring()

    async def _keep_shadow(self, claim: Claim) -> str:
        """Returns, with the reason, when the claim has no shadow again."""
        terms = claim.terms
        await self._dismiss_shadow(claim)
        await self._queue.store.db.saved()
        await claim.changed.until(lambda: terms.startd or claim.starter)
        make_owners_folder(self._config, terms.owner)
        try:
            starter = None if terms.startd else claim.starter
            brief = ShadowBrief(terms.capability, self._host.network.address, terms.startd, starter)
            name = f"shadow.{claim.id}"
            shadow = await self._host.processes.spawn(name, self._config, brief, terms.owner)
            async with alongside(lambda: self._feed(claim)):
                if await supervise(self._host, shadow):
                    return "The shadow stopped responding"
            return "The shadow ended"
        except MinicondorError as error:
            return f"The connection to the job broke ({error})"
        except Exception as error:
            self._host.log.bug(f"tending the claim {claim.id}", error)
            return "The schedd failed; its log has the details"

    async def _dismiss_shadow(self, claim: Claim) -> None:
        if claim.session:
            claim.session.close()
        claim.session = None
        if shadow := self._host.processes.find(f"shadow.{claim.id}"):
            await shadow.kill()
        await self._host.families.clear(f"shadow.{claim.id}")

    async def _feed(self, claim: Claim) -> None:
        await claim.changed.until(lambda: claim.session)
        shadow = claim.session
        assert shadow
        runs.reconnected(self._queue, claim)
        while True:
            # With no pause here, one commit both ends a run and begins the next.
            while not (claim.run or self.closing) and (job := await self.reuse.next_job(claim)):
                self._begin(claim, job)
            await self._queue.store.db.saved()
            if not claim.run:
                break
            if not claim.run.seen:
                await self._bursts.wait_turn(claim)
            await self._follow(claim, claim.run, shadow)
        claim.is_spent = True
        await shadow.call(ReleaseClaim())
        self.end(claim, "released")

    def _begin(self, claim: Claim, job: Job) -> None:
        if not self._delays.admit(job):
            return
        claim.last_kind = job.group and job.group.kind
        with runs.guarded(self._queue, claim, job):
            lease = lease_duration(job.ad, self._config, claim.terms.slot)
            runs.begin(self._queue, claim, job, lease)
        self._extend_lease(claim)

    def _job_of(self, claim: Claim) -> Job | None:
        return self._queue.get(claim.run.id.job) if claim.run else None

    async def _follow(self, claim: Claim, run: RunRecord, shadow: Session) -> None:
        ad, sent = runs.ad_for_starter(self._queue, claim, run), run.orders
        claim.busy_since = trio.current_time()
        with shadow.open(RunJob(run.id, ad, sent, run.seen)) as starter:

            async def send_orders(sent: object) -> None:
                while True:
                    await claim.changed.until(lambda: run.orders is not sent)  # noqa: B023
                    sent = orders = run.orders
                    await self._queue.store.db.saved()
                    ad = runs.ad_for_starter(self._queue, claim, run)
                    await starter.send(msgspec.structs.replace(orders, ad=ad))

            async with alongside(lambda: send_orders(sent)):
                while True:
                    news = await starter.receive(Progress, RunEnded)
                    assert isinstance(news, Progress | RunEnded)
                    if news.run != run.id:
                        raise ProtocolError(f"word of {news.run} came for {run.id}")
                    if isinstance(news, RunEnded):
                        if not run.seen:
                            claim.last_trivial_run = trio.current_time()
                        claim.is_spent |= news.claim_is_spent
                        with runs.guarded(self._queue, claim, self._job_of(claim)):
                            runs.end(self._queue, claim, news)
                        return
                    runs.progress(self._queue, claim, news.notes)

    def _extend_lease(self, claim: Claim) -> None:
        if claim.run:
            claim.lease_duration = claim.run.lease
        duration = claim.lease_duration if claim.may_have_run else UNUSED_CLAIM_LEASE
        claim.lease.deadline = trio.current_time() + duration + LEASE_MARGIN
