"""The life of one claim: keep a shadow on it, give it jobs, and release it.

There is one way to recover from anything: a claim with no shadow gets a new one, which finds the
starter again. That goes on until the startd says that the claim is over, or the lease expires.
"""

import math

import msgspec
import trio

from minicondor.config import Config
from minicondor.errors import MinicondorError
from minicondor.wire.address import Address
from minicondor.wire.claims import ReleaseClaim
from minicondor.wire.message import ProtocolError
from minicondor.wire.runs import Progress, RunEnded, RunJob
from minicondor.wire.spawn_args import ShadowSpawnArgs

from ...execute.leases import LEASE_MARGIN, UNUSED_CLAIM_LEASE, lease_duration
from ...host.interface import Host
from ...host.tracing import record_death
from ...rpc.session import Session
from ...service.supervision import supervise
from ...tasks import Notifier, background_tasks, backoff
from ..job_queue import JobQueue
from ..state import events
from ..state.records import Claim, Job, Run
from ..state.substitution import ad_for_starter
from ..store.spool_folder import make_owners_folder
from .claim_reuse import ClaimReuse
from .start_throttle import StartThrottle


class ClaimDriver:
    def __init__(
        self,
        host: Host,
        config: Config,
        queue: JobQueue,
        claim: Claim,
        reuse: ClaimReuse,
        throttle: StartThrottle,
    ) -> None:
        self.claim = claim
        self.changed = Notifier()
        self.shadow: Session | None = None
        """Set once the shadow has reached the starter."""
        self.starter: Address | None = None
        self.busy_since = math.inf
        """When the starter was given the current run."""
        self.last_trivial_run = -math.inf
        """When a run last ended before its starter had reported any progress."""
        self._host = host
        self._config = config
        self._queue = queue
        self._reuse = reuse
        self._throttle = throttle
        self._shadow_name = f"shadow.{claim.id}"
        self._lease = trio.CancelScope()
        self._lease_duration = UNUSED_CLAIM_LEASE
        self._why_ended: str | None = None
        self.extend_lease()

    @property
    def has_ended(self) -> bool:
        return self._lease.cancel_called

    def end(self, reason: str) -> None:
        """Call this only when nothing can be running on the claim any more."""
        self._why_ended = self._why_ended or reason
        self._lease.cancel()

    def offer(self, job: Job) -> None:
        lease = lease_duration(job.ad, self._config, self.claim.info.slot)
        self._queue.apply(events.OfferClaims(job.id, (self.claim.id,), lease))
        self.extend_lease()

    def extend_lease(self) -> None:
        if self.claim.run:
            self._lease_duration = self.claim.run.lease
        duration = self._lease_duration if self.claim.may_have_run else UNUSED_CLAIM_LEASE
        self._lease.deadline = trio.current_time() + duration + LEASE_MARGIN

    async def run(self) -> None:
        claim, pauses = self.claim, backoff(0.01, self._config.real("RECONNECT_BACKOFF_CEILING"))
        with self._lease:  # the schedd's end of the lease expires here
            while True:
                began = trio.current_time()
                reason = await self._run_shadow()
                self._host.log.info(f"claim {claim.id}: {reason}")
                record_death(self._host, self._shadow_name, reason)
                self._queue.apply(events.Disconnected(claim.id, reason))
                await trio.sleep_until(began + next(pauses))
        # A shadow that lived on could still put an old run's outputs in place.
        await self._kill_shadow()
        record_death(self._host, self._shadow_name, self._why_ended or "", "is dismissed")
        expired = f"Job disconnected too long: its lease of {self._lease_duration:.0f} s expired"
        self._queue.apply(events.ClaimEnded(claim.id, self._why_ended or expired))

    async def _run_shadow(self) -> str:
        """Returns, with the reason, when the claim has no shadow again."""
        host, info = self._host, self.claim.info
        await self._kill_shadow()
        await self._queue.store.db.saved()
        await self.changed.until(lambda: info.startd or self.starter)
        make_owners_folder(self._config, info.owner)
        try:
            starter = None if info.startd else self.starter
            args = ShadowSpawnArgs(info.capability, host.network.address, info.startd, starter)
            shadow = await host.processes.spawn(self._shadow_name, self._config, args, info.owner)
            async with background_tasks(self._run_jobs):
                if await supervise(host, shadow):
                    return "The shadow stopped responding"
            return "The shadow ended"
        except MinicondorError as error:
            return f"The connection to the job broke ({error})"
        except Exception as error:
            host.log.bug(f"running the claim {self.claim.id}", error)
            return "The schedd failed; its log has the details"

    async def _kill_shadow(self) -> None:
        if self.shadow:
            self.shadow.close()
        self.shadow = None
        if shadow := self._host.processes.find(self._shadow_name):
            await shadow.kill()
        await self._host.families.kill_orphans(self._shadow_name)

    async def _run_jobs(self) -> None:
        await self.changed.until(lambda: self.shadow)
        claim, shadow = self.claim, self.shadow
        assert shadow
        self._queue.apply(events.Reconnected(claim.id, str(self.starter)))
        while True:
            # With no pause here, one commit both ends a run and begins the next.
            while not claim.run and (job := await self._reuse.next_job(claim)):
                self.offer(job)
            await self._queue.store.db.saved()
            if not claim.run:
                break
            if not claim.seen:
                await self._throttle.wait_turn(claim.run, self.changed)
            await self._follow_run(claim.run, shadow)
        self._queue.apply(events.RetireClaim(claim.id))
        await shadow.call(ReleaseClaim())
        self.end("released")

    async def _follow_run(self, run: Run, shadow: Session) -> None:
        claim, queue, sent = self.claim, self._queue, run.orders
        self.busy_since = trio.current_time()
        request = RunJob(run.id, ad_for_starter(queue.state, claim, run), sent, claim.seen)
        with shadow.open(request) as starter:

            async def send_orders() -> None:
                nonlocal sent
                while True:
                    await self.changed.until(lambda: run.orders is not sent)  # noqa: B023
                    sent = run.orders
                    await queue.store.db.saved()
                    ad = ad_for_starter(queue.state, claim, run)
                    await starter.send(msgspec.structs.replace(sent, ad=ad))

            async with background_tasks(send_orders):
                while True:
                    report = await starter.receive(Progress, RunEnded)
                    assert isinstance(report, Progress | RunEnded)
                    if report.run != run.id:
                        raise ProtocolError(f"a report of {report.run} came for {run.id}")
                    if isinstance(report, RunEnded):
                        if not claim.seen:
                            self.last_trivial_run = trio.current_time()
                        queue.apply(events.RunFinished(claim.id, report))
                        return
                    queue.apply(events.RunProgressed(claim.id, report.notes))
