"""The negotiator's ads: what `mc_userprio` shows, and what explains why a job must wait."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field

from minicondor.classad import ClassAd
from minicondor.config import Config
from minicondor.model.submitters import group_of
from minicondor.wire.collector import AdType, Listing

from .accountant import Accountant
from .ad_cache import AdCache
from .concurrency_limits import ConcurrencyLimits
from .cycle import Cycle
from .fair_share import group_quotas


@dataclass
class LastCycle:
    """The latest cycle's results, as far as the ads publish them."""

    attributes: dict[str, object] = field(default_factory=dict)
    shares: dict[str, float] = field(default_factory=dict)
    limits_wanted: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, cycle: Cycle, began: float, ended: float) -> "LastCycle":
        times = {"End": int(ended), "Duration": int(ended - began)}
        for_parallel = ((job, slot) for job, slots in cycle.parallel.kept.items() for slot in slots)
        kept = [
            ClassAd({"Slot": slot.offer.name, "Submitter": request.submitter.name})
            for request, slot in (*cycle.recalls.kept.items(), *for_parallel)
        ]
        shares = {name: each.share for name, each in cycle.usage.shares.submitters.items()}
        statistics = {
            f"LastNegotiationCycle{name}0": n for name, n in (cycle.statistics() | times).items()
        }
        return cls({"SlotsKept": kept, **statistics}, shares, list(cycle.usage.limits.in_use))


def listings(
    own: ClassAd, config: Config, accountant: Accountant, cache: AdCache, last: LastCycle
) -> Iterator[Listing]:
    ad = own.copy()
    ad.update(last.attributes)
    if (constraint := config.expression("NEGOTIATOR_SLOT_CONSTRAINT")) is not None:
        ad["SlotConstraint"] = constraint
    yield Listing(ad)
    yield from map(Listing, _submitter_ads(config, accountant, last))
    yield from map(Listing, _group_ads(config, accountant, cache))
    yield from map(Listing, _limit_ads(config, cache, last))


def _submitter_ads(config: Config, accountant: Accountant, last: LastCycle) -> Iterator[ClassAd]:
    for name, account in accountant.accounts.items():
        ad = ClassAd({"MyType": AdType.ACCOUNTING, "Name": name, "IsAccountingGroup": False})
        ad.update(Priority=round(accountant.priority(account), 2), Floor=account.floor)
        ad.update(RealPriority=round(account.real_priority, 4))
        ad.update(PriorityFactor=float(accountant.factor(account)))
        ad.update(WeightedResourcesUsed=account.in_use, LastUsageTime=int(account.last_used))
        ad.update(WeightedAccumulatedUsage=round(account.total_usage, 1))
        ad.update(BeginUsageTime=int(account.first_used))
        ad["Ceiling"] = -1 if account.ceiling is None else account.ceiling
        ad["AccountingGroup"] = group_of(name, config.words("GROUP_NAMES")) or "<none>"
        ad["SubmitterShare"] = round(last.shares.get(name, 0.0), 4)
        yield ad


def _group_ads(config: Config, accountant: Accountant, cache: AdCache) -> Iterator[ClassAd]:
    if not config.words("GROUP_NAMES"):
        return
    weight = sum(offer.weight for offer in cache.offers.values() if offer.is_open or offer.current)
    for quota in group_quotas(config, weight):
        members = [a for a in accountant.accounts.values() if group_of(a.name, [quota.group])]
        ad = ClassAd({"MyType": AdType.ACCOUNTING, "Name": quota.group, "IsAccountingGroup": True})
        ad.update(EffectiveQuota=float(quota.amount), AcceptSurplus=quota.accepts_surplus)
        ad.update(AccountingGroup=quota.parent or "<none>")
        ad["WeightedResourcesUsed"] = float(sum(each.in_use for each in members))
        ad["WeightedAccumulatedUsage"] = round(sum(each.total_usage for each in members), 1)
        yield ad


def _limit_ads(config: Config, cache: AdCache, last: LastCycle) -> Iterator[ClassAd]:
    limits = ConcurrencyLimits(config)
    limits.in_use = dict.fromkeys(last.limits_wanted, 0)
    for offer in cache.offers.values():
        if offer.current:
            limits.charge(offer.current.claim.concurrency_limits)
    for name, in_use in limits.in_use.items():
        if name and (limit := limits.limit(name)) < math.inf:
            yield ClassAd({"MyType": AdType.LIMIT, "Name": name, "Limit": limit, "InUse": in_use})
