"""Parallel jobs: every node is matched in one cycle, or none is.

So a waiting job holds no claim, and two cannot deadlock. To keep small jobs from starving it, the
slots that it needs are kept free as their jobs end, for one parallel job at a time. If that takes
too long they are opened to others for a while, and then kept for twice as long.
"""

import contextlib
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

from minicondor.config import Config
from minicondor.model.parallel import scheduling_group
from minicondor.model.slots import resources_of
from minicondor.wire.negotiation import ClaimInUse

from .cycle_usage import CycleUsage, ResourceRequest
from .recalls import LARGE_JOBS_BENEFIT, Recalls
from .slot_index import SlotIndex
from .slot_offers import FreeResources

OPEN_FRACTION = 0.1
"""Slots that were kept in vain are open to others for this part of UNUSED_CLAIM_TIMEOUT."""
Placement = list[tuple[FreeResources, ClaimInUse]]
"""A slot and a claim for each node."""


@dataclass
class ParallelWait:
    """What one cycle tells the next about a parallel job that found too few slots."""

    attempts: int = 0
    until: float = 0
    """When its slots stop being kept or, if there are none, when some may be kept again."""
    slots: list[str] = field(default_factory=list)


ParallelWaits = dict[tuple[str, int], ParallelWait]


class ParallelJobs:
    def __init__(
        self, config: Config, index: SlotIndex, usage: CycleUsage, waits: ParallelWaits
    ) -> None:
        self.requests = [each for each in usage.all_requests() if each.demand.nodes]
        self.kept: dict[ResourceRequest, list[FreeResources]] = {}
        self.next_cycle = math.inf
        self._index = index
        self._usage = usage
        self._timeout = config.real("UNUSED_CLAIM_TIMEOUT") or math.inf
        self._waits = waits
        for key in waits.keys() - {request.key for request in self.requests}:
            del waits[key]
        now = index.world.now()
        for request in self.requests:
            if (wait := waits.get(request.key)) and wait.slots:
                with index.failures.caught(request):
                    if now >= wait.until:
                        wait.slots, wait.until = [], now + OPEN_FRACTION * self._timeout
                    else:
                        self._keep(request, wait, self._place_if_emptied(request, wait.slots))

    def place(self, request: ResourceRequest) -> Placement:
        """On slots that are free now. Empty unless every node has one."""
        slots = self._index.slots
        free = {slot: slot for slot in slots if slot.offer.is_open and not slot.is_full}
        return self._place(request, free, [])

    def served(self, request: ResourceRequest) -> None:
        self._waits.pop(request.key, None)
        for slot in self.kept.pop(request, ()):
            slot.kept_for = None

    def keep_slots(self, recalls: Recalls) -> None:
        """Call this after matching. It recalls the claims on the kept slots."""
        now = self._index.world.now()
        for request in sorted(self.requests, key=lambda each: -each.demand.waited):
            wait = self._waits.setdefault(request.key, ParallelWait())
            if request.count > 0 and not self.kept and now >= wait.until:
                with self._index.failures.caught(request):
                    placement = self._place_if_emptied(request, [])
                    if placement and self._is_due(request, placement):
                        wait.until = now + self._timeout * 2**wait.attempts
                        wait.attempts += 1
                        self._keep(request, wait, placement)
            if wait.until > now:
                self.next_cycle = min(self.next_cycle, wait.until)
        for slots in self.kept.values():
            recalls.recall_all(self._claimed_on(slots))

    def _keep(self, request: ResourceRequest, wait: ParallelWait, placement: Placement) -> None:
        slots = list(dict.fromkeys(slot for slot, _ in placement))
        wait.slots = [slot.offer.name for slot in slots]
        if not slots:
            wait.until = 0
            return
        self.kept[request] = slots
        for slot in slots:
            slot.kept_for = request

    def _is_due(self, request: ResourceRequest, placement: Placement) -> bool:
        """Whether fair share would serve it before those whose claims are in its way."""
        usage, own = self._usage, request.submitter
        claimed = self._claimed_on(slot for slot, _ in placement)
        holders = {usage.holder(slot.offer.current) for slot in claimed if slot.offer.current}
        return all(each is own or own.precedes(each, LARGE_JOBS_BENEFIT) for each in holders)

    def _claimed_on(self, slots: Iterable[FreeResources]) -> list[FreeResources]:
        return [each for slot in dict.fromkeys(slots) for each in self._index.claims_on(slot)]

    def _place_if_emptied(self, request: ResourceRequest, preferred: list[str]) -> Placement:
        index, emptied = self._index, {}
        for slot in index.slots:
            offer = slot.offer
            if offer.partitionable:
                ad = index.emptied_ad(slot)
                offer = replace(offer, ad=ad, resources=resources_of(ad))
            if not offer.is_dynamic:
                emptied[slot] = FreeResources(offer, slot.number, dict(offer.resources))
        claims = [slot.offer.current for slot in index.slots if slot.offer.current]
        with self._usage.without(claims):
            return self._place(request, emptied, preferred)

    def _place(
        self, request: ResourceRequest, room: dict[FreeResources, FreeResources], first: list[str]
    ) -> Placement:
        """`room` says what is free on each slot."""
        groups: dict[str | None, list[FreeResources]] = {}
        for slot in room:
            if slot.kept_for in (None, request) and slot.offer.name not in request.demand.avoid:
                name = scheduling_group(request.demand.ad, slot.offer.ad)
                groups.setdefault(name, []).append(slot)
        groups.pop(None, None)
        preferred = set(filter(None, map(self._index.by_name.get, first)))
        for slots in sorted(groups.values(), key=preferred.isdisjoint):
            choices = [self._ranked(part, slots, preferred) for part in request.node_groups]
            # The nodes with the least choice go first. A group that finds no room then does.
            order = sorted(range(len(choices)), key=lambda n: len(choices[n]))
            for _ in choices:
                copies = {slot: room[slot].copy() for slot in slots}
                placement, failed = self._try(request, order, choices, copies)
                if failed is None:
                    return sorted(placement, key=lambda each: each[1].node)
                if failed == order[0]:
                    break
                order.insert(0, order.pop(order.index(failed)))
        return []

    def _ranked(
        self, part: ResourceRequest, slots: list[FreeResources], preferred: set[FreeResources]
    ) -> list[FreeResources]:
        """By rank. Of equals, those with most room come first, so that nodes are close together."""
        ranks = self._index.ranks(part.demand.ad)
        return sorted(
            (slot for slot in slots if part.matcher.may_match[slot.number]),
            key=lambda slot: (
                slot in preferred,
                [each[slot.number] for each in ranks[:2]],
                0 if slot.offer.current else slot.free.get("Cpus", 0),
                ranks[2][slot.number],
            ),
            reverse=True,
        )

    def _try(
        self,
        request: ResourceRequest,
        order: list[int],
        choices: list[list[FreeResources]],
        room: dict[FreeResources, FreeResources],
    ) -> tuple[Placement, int | None]:
        """Also gives the group of nodes that found no room, if one did."""
        usage, parts, placement = self._usage, request.node_groups, Placement()
        with contextlib.ExitStack() as charges:
            for number in order:
                part, first = parts[number], sum(each.count for each in parts[:number])
                claims = _claims_for(part, choices[number], room)
                for node in range(first, first + part.count):
                    found = next(claims, None)
                    if not (found and usage.allows(request.submitter, found[1])):
                        return [], number
                    found[1].node = node
                    usage.charge(request.submitter, found[1])
                    charges.callback(usage.charge, request.submitter, found[1], -1)
                    placement.append(found)
        return placement, None


def _claims_for(
    part: ResourceRequest, slots: list[FreeResources], room: dict[FreeResources, FreeResources]
) -> Iterator[tuple[FreeResources, ClaimInUse]]:
    for slot in slots:
        left = room[slot]
        while not left.is_full and (allocation := part.matcher.allocation_for(left)):
            left.take(allocation)
            yield slot, left.claim_for(allocation, part.limits_on(slot))
