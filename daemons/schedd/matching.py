"""Getting slots: telling the pool what is wanted, and claiming what the negotiator finds."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any, NoReturn

import trio

from minicondor.classad import ClassAd
from minicondor.config import Config
from minicondor.errors import MinicondorError
from minicondor.model.jobs import HoldCode, JobStatus
from minicondor.security.capabilities import Capability, Secret
from minicondor.security.levels import Level
from minicondor.wire.address import Address
from minicondor.wire.claims import RequestClaim
from minicondor.wire.collector import AdType, Listing
from minicondor.wire.message import Done, Refused
from minicondor.wire.negotiation import ClaimInUse, Demand, Match, Matches, Negotiate, Submitter
from minicondor.wire.queue import Reschedule

from ..core.advertising import Advertiser, daemon_ad
from ..core.dialling import CONNECT_TIMEOUT, dial
from ..core.host import Host
from ..core.session import Exchange, Session
from ..core.tasks import alongside
from . import lifecycle
from .claim import Terms
from .claims import Claims
from .idle import Group
from .queue import Queue

DEMANDS_PER_MESSAGE = 200
PAUSE_AFTER_FAILURE = 1.0


class Matching:
    def __init__(
        self, host: Host, config: Config, queue: Queue, claims: Claims, tasks: trio.Nursery
    ) -> None:
        self._name = config.text("SCHEDD_NAME")
        self.capability = Capability(
            Level.NEGOTIATION, "negotiator", Secret(host.random.randbytes(32))
        )
        self._host = host
        self._queue = queue
        self._claims = claims
        self._tasks = tasks
        self._most_claims = config.integer("MAX_JOBS_RUNNING")
        self._ad = daemon_ad(host, config, AdType.SCHEDD, self._name)
        self._advertiser = Advertiser(host, config, self._listings)
        self._pleas = 0
        """How often a negotiation cycle has been asked for."""
        self._in_flight: list[tuple[str, ClaimInUse]] = []

    async def advertise(self) -> NoReturn:
        queue = self._queue
        async with alongside(self._advertiser.run, self._plead_when_claims_end):
            arrivals = 0
            while True:
                if arrivals != (arrivals := queue.idle.arrivals):
                    self._plead()
                self._advertiser.refresh()
                await queue.changed.rung()

    async def reschedule(self, request: Reschedule, exchange: Exchange[Any]) -> Done:
        self._plead()
        return Done()

    async def negotiate(self, request: Negotiate, negotiator: Exchange[Any]) -> Done:
        self._queue.idle.heed(request.significant)
        submitters: dict[str, Submitter] = {}
        for name, claim in self._claims_in_use():
            submitters.setdefault(name, Submitter(name)).claims.append(claim)
        demands = defaultdict(list)
        if self._room() > 0:
            for group in self._queue.idle.in_order():
                if group.needs_slot and (count := len(group.jobs) - group.promised) > 0:
                    ad = group.first().ad.project(group.significant)
                    wanted = Demand(group.number, min(count, self._room()), ad)
                    demands[group.submitter].append(wanted)
        for submitter in submitters.values():
            await negotiator.send(submitter)
        for name, all_wanted in demands.items():
            for start in range(0, len(all_wanted), DEMANDS_PER_MESSAGE):
                await negotiator.send(Submitter(name, all_wanted[start:][:DEMANDS_PER_MESSAGE]))
        return Done()

    async def take_matches(self, request: Matches, negotiator: Exchange[Any]) -> Done:
        for match in request.matches:
            found = (self._queue.idle.groups.get(number) for number in match.groups)
            groups = list(itertools.islice(filter(None, found), max(0, self._room())))
            if promises := [(group, self._promise(group, match.slot)) for group in groups]:
                self._tasks.start_soon(self._claim_all, match, promises)
        return Done()

    def _promise(self, group: Group, slot: ClassAd) -> ClaimInUse:
        """Count a claim that is yet to be granted, so that the next cycle does not match again."""
        job = group.first().ad
        weight = job.real("RequestCpus", 1.0) if "PartitionableSlot" in slot else _weight(slot)
        promise = ClaimInUse("", weight, job.text("ConcurrencyLimits", ""))
        group.promised += 1
        self._in_flight.append((group.submitter, promise))
        return promise

    def _settle(self, group: Group, promise: ClaimInUse) -> None:
        group.promised -= 1
        self._in_flight.remove((group.submitter, promise))

    async def _claim_all(self, match: Match, promises: list[tuple[Group, ClaimInUse]]) -> None:
        try:
            address = Address.parse(match.slot.text("MyAddress", ""))
            async with dial(self._host, address, match.capability) as startd:
                while promises:
                    await self._claim_one(startd, address, promises[0][0])
                    self._settle(*promises.pop(0))
        except (MinicondorError, trio.TooSlowError) as error:
            self._host.log.note(f"cannot claim {match.slot.text('Name')}: {error or 'no answer'}")
            if not isinstance(error, Refused):
                await trio.sleep(PAUSE_AFTER_FAILURE)
            for promise in promises:
                self._settle(*promise)
            self._plead()

    async def _claim_one(self, startd: Session, address: Address, group: Group) -> None:
        if not group.jobs or self._claims.closing:
            return  # claims that we held already have run them
        job = group.first()
        if not (owner := self._host.accounts.find(job.owner)):
            reason = f"There is no account named {job.owner} on the submit host"
            lifecycle.hold(self._queue, job, reason, HoldCode.FAILED_TO_ACCESS_USER_ACCOUNT)
            return
        with trio.fail_after(CONNECT_TIMEOUT):
            granted = await startd.call(RequestClaim(job.id, job.ad, self._name, group.submitter))
        limits = job.ad.text("ConcurrencyLimits", "")
        now = self._host.now()
        terms = Terms(granted.claim, granted.slot, address, owner, group.submitter, limits, now)
        if granted.claim.subject in self._claims.held or not granted.claim.subject.isalnum():
            raise MinicondorError("the startd granted a claim with an unusable id")
        self._claims.add(terms, group.first() if group.jobs else None)

    def _room(self) -> int:
        return self._most_claims - len(self._claims.held) - len(self._in_flight)

    def _claims_in_use(self) -> Iterator[tuple[str, ClaimInUse]]:
        yield from self._in_flight
        for claim in self._claims.held.values():
            if (terms := claim.terms).startd:
                in_use = ClaimInUse(claim.id, _weight(terms.slot), terms.concurrency_limits)
                yield terms.submitter, in_use

    def _plead(self) -> None:
        self._pleas += 1
        self._advertiser.refresh(urgent=True)

    async def _plead_when_claims_end(self) -> None:
        """That frees a concurrency limit, a share or MAX_JOBS_RUNNING, as well as a slot."""
        while True:
            await self._claims.changed.rung()
            self._plead()

    def _listings(self) -> Iterator[Listing]:
        counts: dict[str, Counter[JobStatus]] = defaultdict(Counter)
        for (_, submitter, status), count in self._queue.tally.items():
            counts[submitter][status] += count
        ad = self._ad.copy()
        ad.update(_job_counts(sum(counts.values(), Counter()), "Total"))
        ad.update(TotalJobAds=len(self._queue), NumUsers=len(counts), RescheduleCount=self._pleas)
        yield Listing(ad, self.capability)
        for submitter, own in counts.items():
            ad = self._ad.copy()
            ad.update(_job_counts(own, ""), MyType=AdType.SUBMITTER, Name=submitter)
            ad["ScheddName"] = self._name
            yield Listing(ad)


def _job_counts(counts: Counter[JobStatus], prefix: str) -> dict[str, int]:
    shown = JobStatus.IDLE, JobStatus.RUNNING, JobStatus.HELD, JobStatus.REMOVED
    return {f"{prefix}{status.name.title()}Jobs": counts[status] for status in shown}


def _weight(slot: ClassAd) -> float:
    return slot.real("SlotWeight", 1.0)
