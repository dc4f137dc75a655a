"""Usage and resource requests within one cycle. Nothing here outlasts the cycle."""

import contextlib
import functools
import itertools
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
from .fair_share import FairShare, ShareNode, group_quotas
from .job_matcher import JobMatcher
from .slot_index import SlotIndex
from .slot_offers import CurrentClaim, FreeResources

Reports = Mapping[str, list[Submitter]]
"""The submitters, with their demands and claims, of each schedd that answered."""


def reported_claims(reports: Reports) -> Iterator[tuple[str, ClaimInUse]]:
    """Each with its submitter's name."""
    parts = itertools.chain(*reports.values())
    return ((part.name, claim) for part in parts for claim in part.claims)


@dataclass(eq=False)
class ResourceRequest:
    """One autocluster's idle jobs, and how many of them are still unmatched."""

    schedd: str
    submitter: ShareNode
    demand: Demand
    index: SlotIndex
    count: int
    is_paged: bool = False
    fits_free_slot: bool = False
    """A free slot fits it, so it is a limit or a quota that holds it back."""

    def __str__(self) -> str:
        return f"autocluster {self.demand.group} of {self.submitter.name}'s jobs at {self.schedd}"

    @functools.cached_property
    def cpus(self) -> float:
        return max(0, clamp(self.demand.ad.real("RequestCpus", 1.0)))

    @functools.cached_property
    def key(self) -> tuple[str, int]:
        return self.schedd, self.demand.group

    @functools.cached_property
    def matcher(self) -> JobMatcher:
        return JobMatcher(self.index, self.demand.ad)

    @functools.cached_property
    def node_groups(self) -> list["ResourceRequest"]:
        """Of a parallel job."""
        demands = (Demand(self.demand.group, each.count, each.ad) for each in self.demand.nodes)
        return [
            ResourceRequest(self.schedd, self.submitter, d, self.index, d.count) for d in demands
        ]

    @functools.cached_property
    def fixed_limits(self) -> str | None:
        """None if they depend on the slot."""
        job = self.demand.ad
        varies = isinstance(job.get("ConcurrencyLimits"), ExprTree)
        return None if varies else job.text("ConcurrencyLimits", "")

    def is_unmatchable(self) -> bool:
        slots = itertools.compress(self.index.slots, self.matcher.may_match)
        return not any(map(self.fits_when_empty, slots))

    def fits_when_empty(self, slot: FreeResources) -> bool:
        """Whether a slot that may match could run the job, if every claim ended."""
        if not slot.offer.partitionable:
            return bool(self.matcher.allocation_for(slot))
        unmatched = FreeResources(slot.offer, slot.number, slot.offer.resources)
        return self.matcher.fits_after(unmatched, self.index.claims_on(slot))

    def limits_on(self, slot: FreeResources) -> str:
        if (limits := self.fixed_limits) is None:
            limits = self.demand.ad.text("ConcurrencyLimits", "", target=slot.offer.ad)
        if len(limits) > MAX_CLAIM_TEXT:
            raise MinicondorError(f"ConcurrencyLimits is over {MAX_CLAIM_TEXT} characters long")
        return limits


class CycleUsage:
    def __init__(
        self, config: Config, accountant: Accountant, index: SlotIndex, reports: Reports
    ) -> None:
        self.accountant = accountant
        self.limits = ConcurrencyLimits(config)
        self._index = index
        claims = list(self._claims(reports))
        names = [part.name for parts in reports.values() for part in parts]
        names += [name for name, _ in claims]
        names += [slot.offer.current.submitter for slot in index.slots if slot.offer.current]
        accounts = [accountant.account(name, index.world.now()) for name in dict.fromkeys(names)]
        weight = sum(slot.offer.weight for slot in index.slots)
        self.shares = FairShare(accountant, accounts, group_quotas(config, weight), weight)
        for name, claim in claims:
            self.charge(self.shares.submitters[name], claim)
        self._deduct_new_claims([claim for _, claim in claims])
        self.requests: dict[str, deque[ResourceRequest]] = {}
        for schedd, parts in reports.items():
            for part in parts:
                submitter = self.shares.submitters[part.name]
                self.requests.setdefault(part.name, deque()).extend(
                    ResourceRequest(schedd, submitter, demand, index, demand.count, part.is_paged)
                    for demand in part.demands
                )

    def all_requests(self) -> Iterator[ResourceRequest]:
        return itertools.chain(*self.requests.values())

    def charge(self, submitter: ShareNode, claim: ClaimInUse, sign: int = 1) -> None:
        submitter.charge(sign * claim.weight)
        if claim.concurrency_limits:
            self.limits.charge(claim.concurrency_limits, sign)

    @contextlib.contextmanager
    def without(self, claims: list[CurrentClaim]) -> Iterator[None]:
        """Within the block, usage is as if these claims had ended."""
        for each in claims:
            self.charge(self.holder(each), each.claim, -1)
        yield
        for each in claims:
            self.charge(self.holder(each), each.claim)

    def holder(self, current: CurrentClaim) -> ShareNode:
        return self.shares.submitters[current.submitter]

    def allows(self, submitter: ShareNode, claim: ClaimInUse) -> bool:
        limits = claim.concurrency_limits
        return not (limits and self.limits.exceeded_by(limits)) and submitter.admits(claim.weight)

    def priority(self, submitter: ShareNode) -> float:
        return self.accountant.priority(self.accountant.accounts[submitter.name])

    def _claims(self, reports: Reports) -> Iterator[tuple[str, ClaimInUse]]:
        """A schedd knows its claims sooner than the collector does."""
        yield from reported_claims(reports)
        for slot in self._index.slots:
            if (current := slot.offer.current) and current.schedd not in reports:
                yield current.submitter, current.claim

    def _deduct_new_claims(self, claims: list[ClaimInUse]) -> None:
        index = self._index
        listed = {slot.offer.current.claim.id for slot in index.slots if slot.offer.current}
        for claim in claims:
            if claim.id not in listed and (slot := index.by_name.get(claim.slot)):
                slot.take(claim.share)
                if current := slot.offer.current:  # it is being preempted
                    self.holder(current).charge(-current.claim.weight)
