"""Recalls, which keep claim reuse from starving anybody. A recalled claim ends after its job.

A claim is recalled if the slot that it frees would go to somebody else. If no one claim would make
room for a job that has waited long, a whole host is kept for that job until it fits there.
"""

import functools
import itertools
import math
from collections.abc import Iterable, Mapping

from minicondor.config import Config
from minicondor.model.concurrency_limits import parse_limits
from minicondor.model.slots import is_worth_reusing
from minicondor.wire.negotiation import ClaimInUse, Matches, Recall

from .cycle_usage import CycleUsage, Reports, ResourceRequest
from .fair_share import ShareNode
from .slot_index import SlotIndex
from .slot_offers import CurrentClaim, FreeResources, SlotOffer

SPARE_CANDIDATES = 100
"""More claims are named than are wanted, since nobody knows whose job will end first."""
LARGE_JOBS_BENEFIT = 1.5
"""A host is emptied for a submitter who would be served first with this multiple of its share."""
KeptSlots = dict[tuple[str, int], str]
"""For a schedd's autocluster, the partitionable slot that is being emptied for it."""


class Recalls:
    def __init__(
        self, config: Config, index: SlotIndex, usage: CycleUsage, kept: KeptSlots
    ) -> None:
        self.by_schedd: dict[str, list[Recall]] = {}
        self.kept: dict[ResourceRequest, FreeResources] = {}
        self.next_cycle = math.inf
        self._index = index
        self._usage = usage
        self._timeout = config.real("STARVATION_PATIENCE")
        self._held: dict[ShareNode, list[FreeResources]] = {}
        self._given_up: dict[ShareNode, int] = {}
        for slot in index.slots:
            if (current := slot.offer.current) and not slot.is_full:
                self._held.setdefault(usage.holder(current), []).append(slot)
        self._largest = {h: max(r.offer.weight for r in slots) for h, slots in self._held.items()}
        for request in usage.all_requests() if kept else ():
            if parent := index.by_name.get(kept.get(request.key, "")):
                with index.failures.caught(request):
                    if self._could_use(request, parent):
                        self._keep(request, parent)

    def served(self, request: ResourceRequest) -> None:
        if self.kept and (slot := self.kept.pop(request, None)):
            slot.kept_for = None

    def decide(self, unmet: Iterable[ResourceRequest]) -> None:
        """Decide the recalls. `unmet` has each submitter's requests in job priority order."""
        served: set[ShareNode] = set()
        for request in sorted(unmet, key=lambda each: [b.sort_key for b in each.submitter.path]):
            submitter = request.submitter
            is_first = submitter not in served
            with self._index.failures.caught(request):
                is_served = self._recall_for(request, is_first)
                if is_served or (is_first and self._empty_a_host(request)):
                    served.add(submitter)
        for parent in self.kept.values():
            self.recall_all(self._index.claims_on(parent))
        for holder, slots in self._held.items():
            if (excess := max(node.usage - node.cap for node in holder.path)) > 0:
                self._recall(slots, math.ceil(excess))

    def recall_all(self, claimed: list[FreeResources]) -> None:
        self._recall(claimed, len(claimed))

    def _recall_for(self, request: ResourceRequest, is_first: bool) -> bool:
        """Whether some claim that is about to end, or to be reused, will serve the request."""
        own, wanted = request.submitter, request.count
        for holder in sorted(self._held, key=lambda each: each.sort_key, reverse=True):
            if wanted and holder is not own and self._would_precede(own, holder):
                slots = self._useful_slots(request, holder, wanted)
                wanted -= self._move(request, holder, slots, wanted)
        if wanted and is_first and own in self._held:
            slots = self._useful_slots(request, own, wanted)
            if any(self._will_reuse(request, slot) for slot in slots):
                return True
            wanted -= self._move(request, own, slots, wanted)
        return wanted < request.count

    def _useful_slots(
        self, request: ResourceRequest, holder: ShareNode, wanted: int
    ) -> list[FreeResources]:
        """The holder's claims whose end, by itself, would let one of these jobs start."""
        short = self._usage.limits.exceeded_by(request.fixed_limits or "")

        def is_useful(slot: FreeResources) -> bool:
            current = _current(slot)
            if short and not short <= dict(parse_limits(current.claim.concurrency_limits)).keys():
                return False
            if request.fits_free_slot:
                return True
            if slot.is_full or not request.matcher.may_match[slot.number]:
                return False
            if (parent := self._index.by_name.get(current.parent, slot)) is slot:
                return bool(request.matcher.allocation_for(slot))
            return not parent.kept_for and request.matcher.fits_after(parent, [slot])

        useful = filter(is_useful, self._held[holder])
        return list(itertools.islice(useful, wanted + SPARE_CANDIDATES))

    def _move(
        self, request: ResourceRequest, holder: ShareNode, slots: list[FreeResources], wanted: int
    ) -> int:
        """Recall as many as the request is entitled to, and charge them to it."""
        usage, own, moved = self._usage, request.submitter, 0
        left = len(self._held[holder]) - self._given_up.get(holder, 0)
        for slot in slots[: min(wanted, left)]:
            old, new = _current(slot).claim, ClaimInUse("", request.cpus, request.limits_on(slot))
            usage.charge(holder, old, -1)
            if not (usage.allows(own, new) and (holder is own or own.precedes(holder))):
                usage.charge(holder, old)
                break
            usage.charge(own, new)
            moved += 1
        self._given_up[holder] = self._given_up.get(holder, 0) + moved
        self._recall(slots, moved)
        return moved

    def _will_reuse(self, request: ResourceRequest, slot: FreeResources) -> bool:
        current, matcher = _current(slot), request.matcher
        allocation = matcher.allocation_for(slot) if matcher.may_match[slot.number] else None
        return bool(
            allocation
            and current.schedd == request.schedd
            and current.claim.concurrency_limits == request.limits_on(slot)
            and (not slot.offer.is_dynamic or is_worth_reusing(allocation.amounts, slot.free))
        )

    def _empty_a_host(self, request: ResourceRequest) -> bool:
        """Whether one is being emptied for the request."""
        if request in self.kept or self._timeout < 0 or request.fits_free_slot:
            return request in self.kept
        if (time_left := self._timeout - request.demand.waited) > 0:
            self.next_cycle = min(self.next_cycle, self._index.world.now() + time_left)
            return False
        for parent in self._hosts:
            if not parent.kept_for and self._could_use(request, parent, if_due=True):
                self._keep(request, parent)
                return True
        return False

    @functools.cached_property
    def _hosts(self) -> list[FreeResources]:
        """The partitionable slots that have claims: those with the fewest first."""
        index = self._index
        parents = filter(None, map(index.by_name.get, index.claimed_slots))
        return sorted(
            (parent for parent in parents if parent.offer.partitionable),
            key=lambda parent: len(index.claims_on(parent)),
        )

    def _could_use(
        self, request: ResourceRequest, parent: FreeResources, *, if_due: bool = False
    ) -> bool:
        """Whether the job would fit the emptied slot, and its limits and quota allow it there."""
        usage, own = self._usage, request.submitter
        claimed = self._index.claims_on(parent)
        is_avoided = parent.offer.name in request.demand.avoid
        if is_avoided or not request.matcher.fits_after(parent, claimed):
            return False
        wanted = ClaimInUse("", request.cpus, request.limits_on(parent))
        held = list(map(_current, claimed))
        with usage.without(held):
            holders = (each for each in map(usage.holder, held) if each is not own)
            is_due = all(own.precedes(holder, LARGE_JOBS_BENEFIT) for holder in holders)
            return usage.allows(own, wanted) and (is_due or not if_due)

    def _would_precede(self, own: ShareNode, holder: ShareNode) -> bool:
        """If the holder gave up its largest claim."""
        holder.charge(-self._largest[holder])
        precedes = own.precedes(holder)
        holder.charge(self._largest[holder])
        return precedes

    def _keep(self, request: ResourceRequest, parent: FreeResources) -> None:
        self.kept[request], parent.kept_for = parent, request

    def _recall(self, slots: list[FreeResources], count: int) -> None:
        claims: dict[str, list[str]] = {}
        for current in map(_current, slots):
            claims.setdefault(current.schedd, []).append(current.claim.id)
        for schedd, ids in claims.items():
            if asked := min(count, len(ids)):
                self.by_schedd.setdefault(schedd, []).append(Recall(ids, asked))
                count -= asked


def _current(slot: FreeResources) -> CurrentClaim:
    assert slot.offer.current
    return slot.offer.current


def recall_unlisted(
    decided: dict[str, Matches], reports: Reports, offers: Mapping[str, SlotOffer]
) -> None:
    """Recall the claims on hosts that the collector no longer lists, such as a revoked one.

    A schedd reuses a claim without asking, so it would go on sending jobs there. If the host is
    only out of touch for a moment, a recall costs no more than a new match.
    """
    listed = {offer.current.claim.id for offer in offers.values() if offer.current}
    for schedd, submitters in reports.items():
        claims = (claim for submitter in submitters for claim in submitter.claims if claim.id)
        # A new claim may have no ad yet, but it names the slot that it was taken from.
        if ids := [each.id for each in claims if each.id not in listed and each.slot not in offers]:
            decided.setdefault(schedd, Matches()).recalls.append(Recall(ids, len(ids)))
