"""The life of one claim: keep a shadow on it, give it jobs, and release it.

There is one way to recover from anything: a claim that has lost touch is handed to a shadow again,
which finds the starter. That goes on until the startd says that the claim is over, or the lease
expires.
"""

import math

import trio

from minicondor.config import Config
from minicondor.errors import MinicondorError
from minicondor.wire.address import Address
from minicondor.wire.claims import ReleaseClaim, ServeClaim

from ...execute.leases import LEASE_MARGIN, UNUSED_CLAIM_LEASE, lease_duration
from ...host.interface import Host
from ...rpc.session import Session
from ...tasks import Notifier, backoff
from ..job_queue import JobQueue
from ..state import events
from ..state.records import Claim, Job
from .claim_reuse import ClaimReuse
from .run_exchanges import RunExchanges
from .shadows import ShadowEnded, Shadows
from .start_throttle import StartThrottle

COMMIT_DELAY_FRACTION = 0.3
"""A busy starter's report waits for others to share its commit, for this part of a run's time."""
TURN_TIMEOUT = 10.0
"""Seconds after which a claim whose starter is not reached yet lets the next claim try."""


class ClaimDriver:
    def __init__(
        self,
        host: Host,
        config: Config,
        queue: JobQueue,
        claim: Claim,
        reuse: ClaimReuse,
        throttle: StartThrottle,
        shadows: Shadows,
        turns: trio.Semaphore,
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
        self._shadows = shadows
        self._turns = turns
        self._has_turn = False
        self._expiry = math.inf
        self._lease = trio.CancelScope()
        self._lease_duration = UNUSED_CLAIM_LEASE
        self._why_ended: str | None = None
        self.extend_lease()

    @property
    def has_ended(self) -> bool:
        return self._expiry <= trio.current_time()

    def end(self, reason: str) -> None:
        """Call this only when nothing can be running on the claim any more."""
        self._why_ended = self._why_ended or reason
        self._lease.deadline = self._expiry = -math.inf

    def assign(self, job: Job) -> None:
        lease = lease_duration(job.ad, self._config, self.claim.info.slot)
        self._queue.apply(events.AssignClaims(job.id, (self.claim.id,), lease))
        self.extend_lease()

    def extend_lease(self) -> None:
        if self.claim.run:
            self._lease_duration = self.claim.run.lease
        duration = self._lease_duration if self.claim.lease_was_renewed else UNUSED_CLAIM_LEASE
        if not self.has_ended:
            self._lease.deadline = self._expiry = trio.current_time() + duration + LEASE_MARGIN

    async def run(self) -> None:
        claim, pauses = self.claim, backoff(0.01, self._config.real("RECONNECT_BACKOFF_CEILING"))
        while not self.has_ended:
            began = trio.current_time()
            if (reason := await self._run_on_shadow()) and not self.has_ended:
                self._host.log.info(f"claim {claim.id}: {reason}")
                self._queue.apply(events.Disconnected(claim.id, reason))
                with self._until_ended():
                    await trio.sleep_until(began + next(pauses))
        await self._shadows.release(claim.id)
        expired = f"Job disconnected too long: its lease of {self._lease_duration:.0f} s expired"
        self._queue.apply(events.ClaimEnded(claim.id, self._why_ended or expired))

    def _until_ended(self) -> trio.CancelScope:
        """The schedd's end of the lease expires here."""
        self._lease = trio.CancelScope(deadline=self._expiry)
        return self._lease

    async def _run_on_shadow(self) -> str | None:
        """Returns when no shadow serves the claim any more: with the reason, unless it is over."""
        info = self.claim.info
        with self._until_ended():
            await self._queue.store.db.saved()
            await self.changed.until(lambda: info.startd or self.starter)
            await self._turns.acquire()
            self._has_turn = True
        if self.has_ended:
            self._end_turn()
            return None
        request = ServeClaim(info.capability, info.startd, None if info.startd else self.starter)
        try:
            async with self._shadows.serving(info.owner, request):
                with self._until_ended():
                    await self._run_jobs()
            return None
        except ShadowEnded as error:
            return str(error)
        except MinicondorError as error:
            return f"The connection to the job broke ({error})"
        except Exception as error:
            self._host.log.bug(f"running the claim {self.claim.id}", error)
            return "The schedd failed; its log has the details"
        finally:
            self._end_turn()
            if self.shadow:
                self.shadow.close()
            self.shadow = None

    def _end_turn(self) -> None:
        if self._has_turn:
            self._has_turn = False
            self._turns.release()

    async def _run_jobs(self) -> None:
        with trio.move_on_after(TURN_TIMEOUT):
            await self.changed.until(lambda: self.shadow)
        self._end_turn()
        await self.changed.until(lambda: self.shadow)
        claim, shadow = self.claim, self.shadow
        assert shadow
        self._queue.apply(events.Reconnected(claim.id, str(self.starter)))
        db, runs = self._queue.store.db, RunExchanges(self._queue, claim, shadow, self.changed)
        while True:
            delay = (
                COMMIT_DELAY_FRACTION * runs.last_duration if claim.run and runs.wants_next else 0
            )
            db.commit_within(delay)
            # With no pause here, one commit both ends a run and begins the next.
            while not claim.run and (job := await self._reuse.next_job(claim)):
                self.assign(job)
            if (
                runs.wants_next
                and not self._throttle.is_on
                and (job := self._reuse.job_after(claim))
            ):
                lease = lease_duration(job.ad, self._config, claim.info.slot)
                runs.send_ahead(events.SendAhead(claim.id, job.id, lease))
            await db.saved(delay)
            if not (run := claim.run):
                break
            if not claim.seen:
                await self._throttle.wait_turn(run, self.changed)
            self.busy_since = trio.current_time()
            report = await runs.follow(run)
            if not claim.seen:
                self.last_trivial_run = trio.current_time()
            self._queue.apply(events.RunFinished(claim.id, report))
        self._queue.apply(events.RetireClaim(claim.id))
        await shadow.call(ReleaseClaim())
        self.end("released")
