"""Which busy slots a job may take: by the machine's rank, or by its user's priority."""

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
    def __init__(self, config: Config, market: SlotIndex, ledger: CycleUsage) -> None:
        self.next_chance = math.inf
        """When the first job that is safe for now will have used up its retirement time."""
        self._market = market
        self._ledger = ledger
        self._requirements, self._rank = map(config.expression, PREEMPTION_KNOBS)
        self._by_priority = preempts_by_priority(config)
        self._exposed: set[FreeResources] = set()
        early, now = config.boolean("NEGOTIATOR_CONSIDER_EARLY_PREEMPTION"), market.world.now()
        for room in market.rooms:
            if room.offer.tenant and may_be_preempted(room.offer, config):
                if early or (safe_until := room.offer.ad.real("RetirementEnds", 0)) <= now:
                    self._exposed.add(room)
                else:
                    self.next_chance = min(self.next_chance, safe_until)

    @property
    def is_possible(self) -> bool:
        return bool(self._exposed)

    def victims(
        self, request: ResourceRequest, alike: Iterable[FreeResources]
    ) -> Iterator[FreeResources]:
        """Of busy slots that the job ranks alike, those that it may take, in order."""
        job, market = request.demand.ad, self._market
        gains = market.numbers(ExprTree("(MY.Rank ?: 0) - MY.CurrentRank"), job)
        rooms = [
            room
            for room in alike
            if room in self._exposed
            and (
                gains[room.index] > 0 or (gains[room.index] == 0 and self._outranks(request, room))
            )
            and request.fitting.share_of(room)
        ]

        def preference(room: FreeResources) -> tuple[bool, float]:
            rank = self._rank and self._rank.eval(
                self._view(request, room), job, world=market.world
            )
            return gains[room.index] > 0, as_number(rank)

        for room in sorted(rooms, key=preference, reverse=True):
            if gains[room.index] > 0 or self._is_deserved(request, room):
                yield room

    def _outranks(self, request: ResourceRequest, room: FreeResources) -> bool:
        priority = self._ledger.priority
        return self._by_priority and priority(request.submitter) < priority(self._holder(room))

    def _is_deserved(self, request: ResourceRequest, room: FreeResources) -> bool:
        """It takes no more than its share, or the two users would evict each other in turn."""
        holder, weight = self._holder(room), room.offer.weight
        holder.charge(-weight)
        is_due = request.submitter.precedes(holder)
        holder.charge(weight)
        rule, world = self._requirements, self._market.world
        assert rule is not None
        return is_due and rule.holds(self._view(request, room), request.demand.ad, world=world)

    def _holder(self, room: FreeResources) -> ShareNode:
        assert room.offer.tenant
        return self._ledger.shares.submitters[room.offer.tenant.submitter]

    def _view(self, request: ResourceRequest, room: FreeResources) -> ClassAd:
        """The slot's ad, with what the two knobs may ask about the two users."""
        slot, groups = room.offer.ad, self._ledger.shares.groups
        ad = ClassAd().chained_to(slot)
        for role, user in (("Submitter", request.submitter), ("Remote", self._holder(room))):
            ad[f"{role}UserPrio"] = self._ledger.priority(user)
            ad[f"{role}UserResourcesInUse"] = user.usage
            if name := group_of(user.name, groups):
                ad[f"{role}Group"] = ad[f"{role}NegotiatingGroup"] = name
                ad[f"{role}GroupQuota"] = groups[name].share
                ad[f"{role}GroupResourcesInUse"] = groups[name].usage
        now = self._market.world.now()
        ad["TotalJobRunTime"] = int(now - clamp(slot.real("JobStart", now)))
        return ad
