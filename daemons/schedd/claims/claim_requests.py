"""Turning the negotiator's matches into claims."""

from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from weakref import WeakKeyDictionary

import trio

from minicondor.config import Config
from minicondor.errors import MinicondorError
from minicondor.wire.address import Address
from minicondor.wire.claims import ClaimGranted, RequestClaim
from minicondor.wire.message import Refused
from minicondor.wire.negotiation import ClaimInUse, Match

from ...host.interface import Host
from ...rpc.client import CONNECT_TIMEOUT
from ...rpc.connection_pool import ConnectionPool
from ...rpc.session import Session
from ...tasks import background_tasks
from ..job_queue import JobQueue
from ..state.autoclusters import AutoCluster
from ..state.records import ClaimInfo
from .claim_driver import ClaimDriver
from .claim_manager import ClaimManager
from .claim_pacing import ClaimPacing

MIN_AVOID_TIME, MAX_AVOID_TIME = 0.05, 60.0


class AvoidedSlots:
    """Slots that could not be claimed lately. One that keeps failing must not trap the jobs."""

    def __init__(self) -> None:
        self._failures: dict[str, tuple[int, float]] = {}
        """How often each has failed, and until when it is avoided."""

    def add(self, slot: str, failures: int = 1) -> float:
        """Gives the seconds for which it is avoided."""
        count = self._failures.get(slot, (0, 0))[0] + failures
        seconds: float = min(MAX_AVOID_TIME, MIN_AVOID_TIME * 3 ** min(count - 1, 10))
        self._failures[slot] = count, trio.current_time() + seconds
        return seconds

    def discard(self, slot: str) -> None:
        self._failures.pop(slot, None)

    def names(self) -> list[str]:
        return [slot for slot, (_, until) in self._failures.items() if until > trio.current_time()]


@dataclass
class _Progress:
    """Of claiming slots for one autocluster."""

    pending: int = 0
    pacing: ClaimPacing = field(default_factory=ClaimPacing)
    avoided: AvoidedSlots = field(default_factory=AvoidedSlots)


@dataclass(eq=False)
class _PendingClaim:
    """Matched, and not granted yet. It is counted, so the next cycle does not match again."""

    autocluster: AutoCluster
    progress: _Progress
    match: Match
    claim: ClaimInUse
    pool: str


class ClaimRequests:
    def __init__(
        self,
        host: Host,
        config: Config,
        queue: JobQueue,
        claims: ClaimManager,
        tasks: trio.Nursery,
        reschedule: Callable[[], None],
    ) -> None:
        self._host = host
        self._config = config
        self._queue = queue
        self._claims = claims
        self._tasks = tasks
        self._reschedule = reschedule
        self._connections = ConnectionPool(host, tasks)
        self._pending: dict[_PendingClaim, None] = {}
        self._later_batches: dict[AutoCluster, deque[_PendingClaim]] = {}
        self._progress = WeakKeyDictionary[AutoCluster, _Progress]()

    def claims_allowed(self) -> int:
        """How many more, by MAX_JOBS_RUNNING."""
        limit = 0 if self._claims.is_closing else self._config.integer("MAX_JOBS_RUNNING")
        return limit - len(self._claims.drivers) - len(self._pending)

    def unmatched(self, autocluster: AutoCluster) -> int:
        """Negative when more claims are pending than jobs are left for them."""
        progress = self._progress.get(autocluster)
        return len(autocluster.jobs) - (progress.pending if progress else 0)

    def avoided_slots(self, autocluster: AutoCluster) -> list[str]:
        return progress.avoided.names() if (progress := self._progress.get(autocluster)) else []

    def pending(self, pool: str) -> Iterator[tuple[str, ClaimInUse]]:
        return ((p.autocluster.submitter, p.claim) for p in self._pending if p.pool == pool)

    def request(self, matches: list[Match], pool: str) -> None:
        new: dict[AutoCluster, deque[_PendingClaim]] = defaultdict(deque)
        for match in matches:
            for id, claim in match.claims:
                autocluster = self._queue.state.autoclusters.get(id)
                if autocluster and self.unmatched(autocluster) > 0 and self.claims_allowed() > 0:
                    progress = self._progress.setdefault(autocluster, _Progress())
                    pending = _PendingClaim(autocluster, progress, match, claim, pool)
                    new[autocluster].append(pending)
                    self._pending[pending] = None
                    progress.pending += 1
                else:
                    self._reschedule()  # another submitter may want the slot
        self._request_batch([each for waiting in new.values() for each in _next_batch(waiting)])
        for autocluster, waiting in new.items():
            if autocluster in self._later_batches:
                self._later_batches[autocluster] += waiting
            elif waiting:
                self._later_batches[autocluster] = waiting
                self._tasks.start_soon(self._request_later_batches, autocluster)

    async def _request_later_batches(self, autocluster: AutoCluster) -> None:
        while waiting := self._later_batches[autocluster]:
            await trio.sleep(waiting[0].progress.pacing.pause)
            if self.unmatched(autocluster) < 0:  # the claims that we have are running the jobs
                while waiting and self.unmatched(autocluster) < 0:
                    self._finish(waiting.pop())
                self._reschedule()
            self._request_batch(_next_batch(waiting))
        del self._later_batches[autocluster]

    def _request_batch(self, batch: list[_PendingClaim]) -> None:
        by_match: dict[int, deque[_PendingClaim]] = defaultdict(deque)
        for pending in batch:
            by_match[id(pending.match)].append(pending)
        for same_slot in by_match.values():
            self._tasks.start_soon(self._claim_slot, same_slot[0].match, same_slot)

    async def _claim_slot(self, match: Match, wanted: deque[_PendingClaim]) -> None:
        avoid_time = 0.0
        try:
            address = Address.parse(match.address)
            async with self._connections.dial(address, match.capability) as startd:
                while wanted:
                    # A claim that had to queue for its turn would use up its first lease.
                    async with self._claims.turns_at(address):
                        pass
                    claim = await self._request_claim(startd, address, wanted[0])
                    wanted[0].progress.pacing.answered(claim)
                    self._finish(wanted.popleft())
        except (MinicondorError, trio.TooSlowError) as error:
            self._host.log.info(f"cannot claim {match.slot}: {str(error) or 'no answer'}")
            failures = 1 if isinstance(error, Refused) else 3  # a refusal is only a lost race
            for progress in {each.autocluster: each.progress for each in wanted}.values():
                avoid_time = max(avoid_time, progress.avoided.add(match.slot, failures))
            for pending in wanted:
                pending.progress.pacing.answered(None)
                self._finish(pending)
        # A cycle may have seen a claim both here and in its slot's ad, and counted it twice.
        self._reschedule()
        if avoid_time:
            await trio.sleep(avoid_time)
            self._reschedule()

    async def _request_claim(
        self, startd: Session, address: Address, pending: _PendingClaim
    ) -> ClaimDriver | None:
        autocluster, limits = pending.autocluster, pending.claim.concurrency_limits
        if not autocluster.jobs or self._claims.is_closing:
            return None  # claims that we held already have run the jobs
        job, submitter = autocluster.first(), autocluster.submitter
        if not (owner := self._claims.account_or_hold(job)):
            return None
        request = RequestClaim(job.id, job.ad, self._config.text("SCHEDD_NAME"), submitter, limits)
        if pending.match.preempts:
            if not (granted := await self._preempt(startd, request, autocluster)):
                return None
        else:
            with trio.fail_after(CONNECT_TIMEOUT):
                granted = await startd.call(request)
        if not self._claims.is_usable_id(granted.claim.subject):
            raise MinicondorError("the startd granted a claim with an unusable id")
        pending.progress.avoided.discard(pending.match.slot)
        now, pool = self._host.now(), pending.pool
        info = ClaimInfo(granted.claim, granted.slot, address, owner, submitter, limits, now, pool)
        return self._claims.add(info, autocluster.first() if autocluster.jobs else None)

    async def _preempt(
        self, startd: Session, request: RequestClaim, autocluster: AutoCluster
    ) -> ClaimGranted | None:
        """None if the slot stopped being needed while its job was retiring."""

        async def cancel_when_needless(scope: trio.CancelScope) -> None:
            await self._queue.changed.until(lambda: self.unmatched(autocluster) < 0)
            scope.cancel()

        with (
            trio.fail_after(self._config.real("REQUEST_CLAIM_TIMEOUT")),
            trio.CancelScope() as scope,
        ):
            async with background_tasks(lambda: cancel_when_needless(scope)):
                return await startd.call(request)
        return None

    def _finish(self, pending: _PendingClaim) -> None:
        pending.progress.pending -= 1
        del self._pending[pending]


def _next_batch(waiting: deque[_PendingClaim]) -> list[_PendingClaim]:
    size = waiting[0].progress.pacing.admit(len(waiting), trio.current_time()) if waiting else 0
    return [waiting.popleft() for _ in range(size)]
