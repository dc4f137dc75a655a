"""Who holds what and who wants what, as a cycle begins and as it goes on."""

import functools
from collections import deque
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from minicondor.classad import ExprTree
from minicondor.config import Config
from minicondor.errors import MinicondorError
from minicondor.model.numbers import clamp
from minicondor.wire.negotiation import MAX_CLAIM_TEXT, ClaimInUse, Demand, Submitter

from .accountant import Accountant
from .concurrency_limits import ConcurrencyLimits
from .fair_share import FairShare, ShareNode
from .job_matcher import JobMatcher
from .quotas import quotas
from .slot_index import SlotIndex
from .slot_offers import FreeResources

Reports = Mapping[str, list[Submitter]]
"""What each schedd that answered has said."""


@dataclass(eq=False)
class ResourceRequest:
    """A demand, and how much of it is yet to be met."""

    schedd: str
    submitter: ShareNode
    demand: Demand
    market: SlotIndex
    count: int
    has_room: bool = False
    """A free slot fits it, so it is a limit or a quota that holds it back."""

    def __str__(self) -> str:
        return f"group {self.demand.group} of {self.submitter.name}'s jobs at {self.schedd}"

    @functools.cached_property
    def cpus(self) -> float:
        return max(0, clamp(self.demand.ad.real("RequestCpus", 1.0)))

    @functools.cached_property
    def key(self) -> tuple[str, int]:
        return self.schedd, self.demand.group

    @functools.cached_property
    def fitting(self) -> JobMatcher:
        return JobMatcher(self.market, self.demand.ad)

    @functools.cached_property
    def fixed_limits(self) -> str | None:
        """None if they depend on the slot."""
        job = self.demand.ad
        varies = isinstance(job.get("ConcurrencyLimits"), ExprTree)
        return None if varies else job.text("ConcurrencyLimits", "")

    def limits_on(self, room: FreeResources) -> str:
        if (limits := self.fixed_limits) is None:
            limits = self.demand.ad.text("ConcurrencyLimits", "", target=room.offer.ad)
        if len(limits) > MAX_CLAIM_TEXT:
            raise MinicondorError(f"ConcurrencyLimits is over {MAX_CLAIM_TEXT} characters long")
        return limits


class CycleUsage:
    def __init__(
        self, config: Config, accountant: Accountant, market: SlotIndex, reports: Reports
    ) -> None:
        self.accountant = accountant
        self.limits = ConcurrencyLimits(config)
        self._market = market
        claims = list(self._claims(reports))
        names = [part.name for parts in reports.values() for part in parts]
        names += [name for name, _ in claims]
        names += [room.offer.tenant.submitter for room in market.rooms if room.offer.tenant]
        accounts = [accountant.account(name, market.world.now()) for name in dict.fromkeys(names)]
        weight = sum(room.offer.weight for room in market.rooms)
        self.quotas = quotas(config, weight)
        self.shares = FairShare(accountant, accounts, self.quotas, weight)
        for name, claim in claims:
            self.charge(self.shares.submitters[name], claim)
        self._deduct_new_claims([claim for _, claim in claims])
        self.requests: dict[str, deque[ResourceRequest]] = {}
        for schedd, parts in reports.items():
            for part in parts:
                submitter = self.shares.submitters[part.name]
                self.requests.setdefault(part.name, deque()).extend(
                    ResourceRequest(schedd, submitter, demand, market, demand.count)
                    for demand in part.demands
                )

    def charge(self, submitter: ShareNode, claim: ClaimInUse, sign: int = 1) -> None:
        submitter.charge(sign * claim.weight)
        if claim.concurrency_limits:
            self.limits.charge(claim.concurrency_limits, sign)

    def allows(self, submitter: ShareNode, claim: ClaimInUse) -> bool:
        limits = claim.concurrency_limits
        return not (limits and self.limits.exceeded_by(limits)) and submitter.admits(claim.weight)

    def priority(self, submitter: ShareNode) -> float:
        return self.accountant.priority(self.accountant.accounts[submitter.name])

    def _claims(self, reports: Reports) -> Iterator[tuple[str, ClaimInUse]]:
        """A schedd knows its claims sooner than the collector does."""
        for parts in reports.values():
            yield from ((part.name, claim) for part in parts for claim in part.claims)
        for room in self._market.rooms:
            if (tenant := room.offer.tenant) and tenant.schedd not in reports:
                yield tenant.submitter, tenant.claim

    def _deduct_new_claims(self, claims: list[ClaimInUse]) -> None:
        market = self._market
        listed = {room.offer.tenant.claim.id for room in market.rooms if room.offer.tenant}
        for claim in claims:
            if claim.id not in listed and (room := market.by_name.get(claim.slot)):
                room.take(claim.share)
                if tenant := room.offer.tenant:  # it is on its way out
                    self.shares.submitters[tenant.submitter].charge(-tenant.claim.weight)
