"""Preemption: which busy slots a job may take, by the machine's RANK or by user priority."""

import math
from collections.abc import Iterable, Iterator

from minicondor.classad import ClassAd, ExprTree
from minicondor.config import Config
from minicondor.model.numbers import clamp
from minicondor.model.submitters import group_of

from .ad_cache import PREEMPTION_KNOBS
from .cycle_usage import CycleUsage, ResourceRequest
from .fair_share import ShareNode
from .slot_index import SlotIndex, as_number
from .slot_offers import FreeResources, may_be_preempted, preempts_by_priority


class Preemption:
    def __init__(self, config: Config, index: SlotIndex, usage: CycleUsage) -> None:
        self.next_cycle = math.inf
        """When the first job that is safe for now will have used up its retirement time."""
        self._index = index
        self._usage = usage
        self._requirements, self._rank = map(config.expression, PREEMPTION_KNOBS)
        self._by_priority = preempts_by_priority(config)
        self._preemptible: set[FreeResources] = set()
        early, now = config.boolean("NEGOTIATOR_CONSIDER_EARLY_PREEMPTION"), index.world.now()
        for slot in index.slots:
            if slot.offer.current and may_be_preempted(slot.offer, config):
                if early or (safe_until := slot.offer.ad.real("RetirementEnds", 0)) <= now:
                    self._preemptible.add(slot)
                else:
                    self.next_cycle = min(self.next_cycle, safe_until)

    @property
    def is_possible(self) -> bool:
        return bool(self._preemptible)

    def victims(
        self, request: ResourceRequest, alike: Iterable[FreeResources]
    ) -> Iterator[FreeResources]:
        """Of busy slots that the job ranks alike, those that it may take, in order."""
        job, index = request.demand.ad, self._index
        gains = index.numbers(ExprTree("(MY.Rank ?: 0) - MY.CurrentRank"), job)
        slots = [
            slot
            for slot in alike
            if slot in self._preemptible
            and (
                gains[slot.number] > 0
                or (gains[slot.number] == 0 and self._outranks(request, slot))
            )
            and request.matcher.allocation_for(slot)
        ]

        def preference(slot: FreeResources) -> tuple[bool, float]:
            rule = self._rank
            rank = rule and rule.eval(self._view(request, slot), job, world=index.world)
            return gains[slot.number] > 0, as_number(rank)

        for slot in sorted(slots, key=preference, reverse=True):
            if gains[slot.number] > 0 or self._is_deserved(request, slot):
                yield slot

    def _outranks(self, request: ResourceRequest, slot: FreeResources) -> bool:
        priority = self._usage.priority
        return self._by_priority and priority(request.submitter) < priority(self._holder(slot))

    def _is_deserved(self, request: ResourceRequest, slot: FreeResources) -> bool:
        """A user must stay within its share, or two users would preempt each other in turn."""
        holder, weight = self._holder(slot), slot.offer.weight
        holder.charge(-weight)
        is_due = request.submitter.precedes(holder)
        holder.charge(weight)
        rule, world = self._requirements, self._index.world
        assert rule is not None
        return is_due and rule.holds(self._view(request, slot), request.demand.ad, world=world)

    def _holder(self, slot: FreeResources) -> ShareNode:
        assert slot.offer.current
        return self._usage.holder(slot.offer.current)

    def _view(self, request: ResourceRequest, slot: FreeResources) -> ClassAd:
        """The slot's ad, with the attributes that PREEMPTION_REQUIREMENTS and _RANK may read."""
        groups = self._usage.shares.groups
        ad = ClassAd().chained_to(slot.offer.ad)
        for role, user in (("Submitter", request.submitter), ("Remote", self._holder(slot))):
            ad[f"{role}UserPrio"] = self._usage.priority(user)
            ad[f"{role}UserResourcesInUse"] = user.usage
            if name := group_of(user.name, groups):
                ad[f"{role}Group"] = ad[f"{role}NegotiatingGroup"] = name
                ad[f"{role}GroupQuota"] = groups[name].share
                ad[f"{role}GroupResourcesInUse"] = groups[name].usage
        now = self._index.world.now()
        ad["TotalJobRunTime"] = int(now - clamp(slot.offer.ad.real("JobStart", now)))
        return ad
