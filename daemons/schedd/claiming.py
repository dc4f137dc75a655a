"""Turning the negotiator's matches into claims."""

from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import trio

from minicondor.config import Config
from minicondor.errors import MinicondorError
from minicondor.wire.address import Address
from minicondor.wire.claims import ClaimGranted, RequestClaim
from minicondor.wire.message import Refused
from minicondor.wire.negotiation import ClaimInUse, Match

from ..core.dialling import CONNECT_TIMEOUT, dial
from ..core.host import Host
from ..core.session import Session
from ..core.tasks import alongside
from . import lifecycle
from .claim import Claim, Terms
from .claims import Claims
from .idle import Group
from .queue import Queue
from .ramp import A_WHILE

FIRST_AVOIDANCE = 0.05
LONGEST_AVOIDANCE = 60.0


@dataclass(eq=False)
class _Promise:
    """A claim that is yet to be granted. It is counted, so the next cycle does not match again."""

    group: Group
    match: Match
    claim: ClaimInUse
    pool: str


def avoided(group: Group) -> list[str]:
    return [slot for slot, (_, until) in group.failures.items() if until > trio.current_time()]


class Claiming:
    def __init__(
        self,
        host: Host,
        config: Config,
        queue: Queue,
        claims: Claims,
        tasks: trio.Nursery,
        plead: Callable[[], None],
    ) -> None:
        self._host = host
        self._config = config
        self._queue = queue
        self._claims = claims
        self._tasks = tasks
        self._plead = plead
        self._promises: dict[_Promise, None] = {}
        self._waiting: dict[Group, deque[_Promise]] = {}

    def room(self) -> int:
        most = 0 if self._claims.closing else self._config.integer("MAX_JOBS_RUNNING")
        return most - len(self._claims.held) - len(self._promises)

    def in_flight(self, pool: str) -> Iterator[tuple[str, ClaimInUse]]:
        return ((each.group.submitter, each.claim) for each in self._promises if each.pool == pool)

    def begin(self, matches: list[Match], pool: str) -> None:
        promised: dict[Group, deque[_Promise]] = defaultdict(deque)
        for match in matches:
            for number, claim in match.claims:
                group = self._queue.idle.groups.get(number)
                if group and group.promised < len(group.jobs) and self.room() > 0:
                    promised[group].append(promise := _Promise(group, match, claim, pool))
                    self._promises[promise] = None
                    group.promised += 1
                else:
                    self._plead()  # somebody else may want what we no longer do
        first_wave = [each for group in promised for each in _next_wave(group, promised[group])]
        self._claim_wave(first_wave)
        for group, waiting in promised.items():
            if group in self._waiting:
                self._waiting[group] += waiting
            elif waiting:
                self._waiting[group] = waiting
                self._tasks.start_soon(self._claim_later_waves, group, waiting)

    async def _claim_later_waves(self, group: Group, waiting: deque[_Promise]) -> None:
        while waiting:
            await trio.sleep(A_WHILE / 2)
            if len(group.jobs) < group.promised:  # the claims that we have are running them
                while waiting and len(group.jobs) < group.promised:
                    self._settle(waiting.pop())
                self._plead()
            self._claim_wave(_next_wave(group, waiting))
        del self._waiting[group]

    def _claim_wave(self, wave: list[_Promise]) -> None:
        by_match: dict[int, deque[_Promise]] = defaultdict(deque)
        for promise in wave:
            by_match[id(promise.match)].append(promise)
        for promises in by_match.values():
            self._tasks.start_soon(self._claim_all, promises[0].match, promises)

    async def _claim_all(self, match: Match, promises: deque[_Promise]) -> None:
        avoidance = 0.0
        try:
            address = Address.parse(match.address)
            async with dial(self._host, address, match.capability) as startd:
                while promises:
                    claim = await self._claim_one(startd, address, promises[0])
                    promises[0].group.ramp.answered(claim)
                    self._settle(promises.popleft())
        except (MinicondorError, trio.TooSlowError) as error:
            self._host.log.note(f"cannot claim {match.slot}: {str(error) or 'no answer'}")
            for group in dict.fromkeys(promise.group for promise in promises):
                avoidance = max(avoidance, _avoid(group, match.slot, isinstance(error, Refused)))
            for promise in promises:
                promise.group.ramp.answered(None)
                self._settle(promise)
        # A cycle may have seen a claim both here and in its slot's ad, and counted it twice.
        self._plead()
        if avoidance:
            await trio.sleep(avoidance)
            self._plead()

    async def _claim_one(
        self, startd: Session, address: Address, promise: _Promise
    ) -> Claim | None:
        group, match, limits = promise.group, promise.match, promise.claim.concurrency_limits
        if not group.jobs or self._claims.closing:
            return None  # claims that we held already have run them
        job = group.first()
        if not (owner := lifecycle.account_or_hold(self._queue, job)):
            return None
        schedd = self._config.text("SCHEDD_NAME")
        request = RequestClaim(job.id, job.ad, schedd, group.submitter, limits)
        if match.preempts:
            if not (granted := await self._preempt(startd, request, group)):
                return None
        else:
            with trio.fail_after(CONNECT_TIMEOUT):
                granted = await startd.call(request)
        if granted.claim.subject in self._claims.held or not granted.claim.subject.isalnum():
            raise MinicondorError("the startd granted a claim with an unusable id")
        group.failures.pop(match.slot, None)
        now = self._host.now()
        terms = Terms(granted.claim, granted.slot, address, owner, group.submitter, limits, now)
        terms.pool = promise.pool
        return self._claims.add(terms, group.first() if group.jobs else None)

    async def _preempt(
        self, startd: Session, request: RequestClaim, group: Group
    ) -> ClaimGranted | None:
        """None if the slot stopped being needed while its job was retiring."""

        async def give_up_when_needless(scope: trio.CancelScope) -> None:
            await self._queue.changed.until(lambda: len(group.jobs) < group.promised)
            scope.cancel()

        with (
            trio.fail_after(self._config.real("REQUEST_CLAIM_TIMEOUT")),
            trio.CancelScope() as scope,
        ):
            async with alongside(lambda: give_up_when_needless(scope)):
                return await startd.call(request)
        return None

    def _settle(self, promise: _Promise) -> None:
        promise.group.promised -= 1
        del self._promises[promise]


def _next_wave(group: Group, waiting: deque[_Promise]) -> list[_Promise]:
    return [waiting.popleft() for _ in range(group.ramp.admit(len(waiting), trio.current_time()))]


def _avoid(group: Group, slot: str, refused: bool) -> float:
    """One refusal is only a race lost. A slot that keeps failing must not trap the jobs."""
    count = group.failures.get(slot, (0, 0))[0] + (1 if refused else 3)
    seconds: float = min(LONGEST_AVOIDANCE, FIRST_AVOIDANCE * 3 ** min(count - 1, 10))
    group.failures[slot] = count, trio.current_time() + seconds
    return seconds
