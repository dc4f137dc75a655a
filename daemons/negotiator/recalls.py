"""Keeping claim reuse from starving anybody. No job is stopped: its claim just takes no other.

A claim is recalled if the slot that it frees would go to somebody else. If no one claim would make
room for a job that has waited long, a whole host is kept for that job until it fits there.
"""

import functools
import itertools
import math
from collections.abc import Iterable

from minicondor.config import Config
from minicondor.model.concurrency_limits import parse_limits
from minicondor.model.slots import is_worth_reusing
from minicondor.wire.negotiation import ClaimInUse, Recall

from .cycle_usage import CycleUsage, ResourceRequest
from .fair_share import ShareNode
from .slot_index import SlotIndex
from .slot_offers import CurrentClaim, FreeResources

SPARE_CANDIDATES = 100
"""More claims are named than are wanted, since nobody knows whose job will end first."""
LARGE_JOBS_BENEFIT = 1.5
"""A host is emptied for whoever would then be first in line, were its share this much larger."""
Kept = dict[tuple[str, int], str]
"""For a schedd's group of jobs, the partitionable slot that is being emptied for it."""


class Recalls:
    def __init__(self, config: Config, market: SlotIndex, ledger: CycleUsage, kept: Kept) -> None:
        self.by_schedd: dict[str, list[Recall]] = {}
        self.kept: dict[ResourceRequest, FreeResources] = {}
        self.next_chance = math.inf
        self._market = market
        self._ledger = ledger
        self._patience = config.real("STARVATION_PATIENCE")
        self._held: dict[ShareNode, list[FreeResources]] = {}
        self._given_up: dict[ShareNode, int] = {}
        for room in market.rooms:
            if (tenant := room.offer.tenant) and not room.is_spent:
                self._held.setdefault(ledger.shares.submitters[tenant.submitter], []).append(room)
        self._largest = {h: max(r.offer.weight for r in rooms) for h, rooms in self._held.items()}
        for request in itertools.chain(*ledger.requests.values()) if kept else ():
            parent = market.by_name.get(kept.get(request.key, ""))
            if parent:
                with market.failures.caught(request):
                    if self._could_use(request, parent):
                        self._keep(request, parent)

    def served(self, request: ResourceRequest) -> None:
        if self.kept and (room := self.kept.pop(request, None)):
            room.kept_for = None

    def make_way(self, unmet: Iterable[ResourceRequest]) -> None:
        """Each submitter's requests come in its own order."""
        has_had_its_turn: set[ShareNode] = set()
        for request in sorted(unmet, key=lambda each: [b.standing for b in each.submitter.path]):
            submitter = request.submitter
            is_first = submitter not in has_had_its_turn
            with self._market.failures.caught(request):
                is_served = self._recall_for(request, is_first)
                if is_served or (is_first and self._empty_a_host(request)):
                    has_had_its_turn.add(submitter)
        for parent in self.kept.values():
            claimed = self._market.carved.get(parent.offer.name, [])
            self._recall(claimed, len(claimed))
        for holder, rooms in self._held.items():
            if (excess := max(branch.usage - branch.cap for branch in holder.path)) > 0:
                self._recall(rooms, math.ceil(excess))

    def _recall_for(self, request: ResourceRequest, is_first: bool) -> bool:
        """Whether some claim that is about to end, or to be reused, will serve the request."""
        own, wanted = request.submitter, request.count
        for holder in sorted(self._held, key=lambda each: each.standing, reverse=True):
            if wanted and holder is not own and self._would_precede(own, holder):
                wanted -= self._move(request, holder, self._of_use(request, holder, wanted), wanted)
        if wanted and is_first and own in self._held:
            rooms = self._of_use(request, own, wanted)
            if any(self._will_reuse(request, room) for room in rooms):
                return True
            wanted -= self._move(request, own, rooms, wanted)
        return wanted < request.count

    def _of_use(
        self, request: ResourceRequest, holder: ShareNode, wanted: int
    ) -> list[FreeResources]:
        """The holder's claims whose end, by itself, would let one of these jobs start."""
        short = self._ledger.limits.exceeded_by(request.fixed_limits or "")

        def is_of_use(room: FreeResources) -> bool:
            tenant = _tenant(room)
            if short and not short <= dict(parse_limits(tenant.claim.concurrency_limits)).keys():
                return False
            if request.has_room:
                return True
            if room.is_spent or not request.fitting.is_welcome[room.index]:
                return False
            if (parent := self._market.by_name.get(tenant.parent, room)) is room:
                return bool(request.fitting.share_of(room))
            return not parent.kept_for and request.fitting.fits_after(parent, [room])

        useful = filter(is_of_use, self._held[holder])
        return list(itertools.islice(useful, wanted + SPARE_CANDIDATES))

    def _move(
        self, request: ResourceRequest, holder: ShareNode, rooms: list[FreeResources], wanted: int
    ) -> int:
        """Recall as many as fair share would hand to the request, and reckon them as handed."""
        ledger, own, moved = self._ledger, request.submitter, 0
        left = len(self._held[holder]) - self._given_up.get(holder, 0)
        for room in rooms[: min(wanted, left)]:
            old, new = _tenant(room).claim, ClaimInUse("", request.cpus, request.limits_on(room))
            ledger.charge(holder, old, -1)
            if not (ledger.allows(own, new) and (holder is own or own.precedes(holder))):
                ledger.charge(holder, old)
                break
            ledger.charge(own, new)
            moved += 1
        self._given_up[holder] = self._given_up.get(holder, 0) + moved
        self._recall(rooms, moved)
        return moved

    def _will_reuse(self, request: ResourceRequest, room: FreeResources) -> bool:
        tenant, fitting = _tenant(room), request.fitting
        share = fitting.share_of(room) if fitting.is_welcome[room.index] else None
        return bool(
            share
            and tenant.schedd == request.schedd
            and tenant.claim.concurrency_limits == request.limits_on(room)
            and (tenant.parent == room.offer.name or is_worth_reusing(share.amounts, room.free))
        )

    def _empty_a_host(self, request: ResourceRequest) -> bool:
        """Whether one is being emptied for the request."""
        if request in self.kept or self._patience < 0 or request.has_room:
            return request in self.kept
        if (patience_left := self._patience - request.demand.waited) > 0:
            self.next_chance = min(self.next_chance, self._market.world.now() + patience_left)
            return False
        for parent in self._hosts:
            if not parent.kept_for and self._could_use(request, parent, if_due=True):
                self._keep(request, parent)
                return True
        return False

    @functools.cached_property
    def _hosts(self) -> list[FreeResources]:
        """The partitionable slots that have claims: those with the fewest first."""
        market = self._market
        parents = filter(None, map(market.by_name.get, market.carved))
        return sorted(
            (parent for parent in parents if parent.offer.partitionable),
            key=lambda parent: len(market.carved[parent.offer.name]),
        )

    def _could_use(
        self, request: ResourceRequest, parent: FreeResources, *, if_due: bool = False
    ) -> bool:
        """Whether the job would fit the emptied slot, and its limits and quota allow it there."""
        ledger, own = self._ledger, request.submitter
        claimed = self._market.carved.get(parent.offer.name, [])
        if (
            parent.offer.name in request.demand.avoid
            or not request.fitting.is_welcome[parent.index]
        ):
            return False
        if not request.fitting.fits_after(parent, claimed):
            return False
        wanted = ClaimInUse("", request.cpus, request.limits_on(parent))
        held = [(ledger.shares.submitters[t.submitter], t.claim) for t in map(_tenant, claimed)]
        for holder, claim in held:
            ledger.charge(holder, claim, -1)
        is_due = all(
            holder is own or own.precedes(holder, LARGE_JOBS_BENEFIT) for holder, _ in held
        )
        allowed = ledger.allows(own, wanted) and (is_due or not if_due)
        for holder, claim in held:
            ledger.charge(holder, claim)
        return allowed

    def _would_precede(self, own: ShareNode, holder: ShareNode) -> bool:
        """If the holder gave up its largest claim."""
        holder.charge(-self._largest[holder])
        precedes = own.precedes(holder)
        holder.charge(self._largest[holder])
        return precedes

    def _keep(self, request: ResourceRequest, parent: FreeResources) -> None:
        self.kept[request], parent.kept_for = parent, request

    def _recall(self, rooms: list[FreeResources], count: int) -> None:
        claims: dict[str, list[str]] = {}
        for tenant in map(_tenant, rooms):
            claims.setdefault(tenant.schedd, []).append(tenant.claim.id)
        for schedd, ids in claims.items():
            if asked := min(count, len(ids)):
                self.by_schedd.setdefault(schedd, []).append(Recall(ids, asked))
                count -= asked


def _tenant(room: FreeResources) -> CurrentClaim:
    assert room.offer.tenant
    return room.offer.tenant
