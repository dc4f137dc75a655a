"""Whether one kind of job fits a slot, with as little evaluation as its Requirements allow.

What a cycle cannot change is worked out for each kind of slot. `TARGET.Memory >= RequestMemory`
and its like become arithmetic. Only a job with other tests of what dwindles is evaluated in full.
"""

import functools
import re

from minicondor.classad import ClassAd, ExprTree
from minicondor.model.slots import Resources, SlotAllocation, allocate, with_claims_released

from .slot_index import SlotIndex
from .slot_offers import FreeResources

_PLAIN_REQUEST = re.compile(r"TARGET\.(\w+) >= Request\1", re.IGNORECASE)
_Needs = list[tuple[str, int, float]]
"""For each resource, what the slot rounds the request up to, and the request itself."""


@functools.lru_cache(1024)
def _clauses(requirements: ExprTree) -> list[tuple[ExprTree, str]]:
    """Each clause, with the name of the resource if it merely asks for enough of one."""
    return [
        (clause, found[1].lower() if (found := _PLAIN_REQUEST.fullmatch(repr(clause))) else "")
        for clause in requirements.conjuncts()
    ]


class JobMatcher:
    def __init__(self, market: SlotIndex, job: ClassAd) -> None:
        self._market = market
        self._job = job
        census, dwindling = market.census, market.dwindling
        requirements = job.lookup("Requirements") if "Requirements" in job else ExprTree("false")
        clauses = [(each, name) for each, name in _clauses(requirements) if name not in dwindling]
        reads = {each: census.reach(each.references(), job) for each, _ in clauses}
        self._settled = tuple(each for each in reads if not reads[each] & dwindling)
        self._asked = frozenset(name for _, name in _clauses(requirements) if name in dwindling)
        slots_read = census.reach(["requirements"], ClassAd()) - {"requirements"}
        slots_read = census.reach(slots_read, job)
        self._start_is_settled = not slots_read & dwindling
        names = frozenset().union(*map(reads.__getitem__, self._settled))
        if self._start_is_settled:
            names |= slots_read | {"requirements"}
        self.is_welcome = census.column(self._settled, names, job, self._passes, False)
        """For each slot, False if it could not run the job however empty it were."""
        rules = [f"{what}{n}" for n in market.resources for what in ("consumption", "request")]
        names = census.reach(["machineresources", *rules], job)
        self._needs = census.column(self._asked, names, job, self._needs_of, None)
        self._needs_vary = bool(names & dwindling)
        self._is_simple = self._start_is_settled and len(self._settled) == len(reads)

    def share_of(self, room: FreeResources) -> SlotAllocation | None:
        """What the job would take of a slot where it is welcome."""
        if not self._needs_vary:
            amounts = self.amounts(room, room.free)
            if amounts is None:
                return None
            if self._is_simple and not self._wants_items(room, amounts):
                return SlotAllocation(amounts, {})
        return self._in_full(room.ad())

    def fits_after(self, parent: FreeResources, ended: list[FreeResources]) -> bool:
        """Whether the job would fit a partitionable slot if these claims on it had ended."""
        if not self.is_welcome[parent.index]:
            return False
        if not self._needs_vary:
            free = dict(parent.free)
            for room in ended:
                for name, amount in room.free.items():
                    free[name] = free.get(name, 0) + amount
            if (amounts := self.amounts(parent, free)) is None:
                return False
            if self._is_simple and not self._wants_items(parent, amounts):
                return True
        return bool(
            self._in_full(with_claims_released(parent.ad(), (room.offer.ad for room in ended)))
        )

    def amounts(self, room: FreeResources, free: Resources) -> Resources | None:
        if (needs := self._needs[room.index]) is None:
            return None
        amounts = {}
        for name, rounded, asked in needs:
            there = free[name]
            if asked > there or (rounded > there and not asked):
                return None
            amounts[name] = rounded if rounded < there else there
        return amounts

    def _wants_items(self, room: FreeResources, amounts: Resources) -> bool:
        ad = room.offer.ad
        return len(amounts) > 3 and any(n and f"Available{x}" in ad for x, n in amounts.items())

    def _in_full(self, slot: ClassAd) -> SlotAllocation | None:
        job, market = self._job, self._market
        try:
            return allocate(job, slot) if slot.symmetricMatch(job, world=market.world) else None
        except Exception as error:
            market.failures.add(f"a job of {job.text('User')} on {slot['Name']}", error)
            return None

    def _passes(self, slot: ClassAd) -> bool:
        job, world = self._job, self._market.world
        return all(clause.holds(job, slot, world=world) for clause in self._settled) and (
            not self._start_is_settled or job.matches(slot, world=world)
        )

    def _needs_of(self, slot: ClassAd) -> _Needs | None:
        job, names = self._job, slot.text("MachineResources", "").split()
        if not self._asked <= {name.lower() for name in names}:
            return None
        needs = []
        for name in names:
            rounded = slot.integer(f"Consumption{name}", -1, target=job)
            asked = job.real(f"Request{name}", target=slot)
            if rounded < 0 or (asked is None and name.lower() in self._asked):
                return None
            needs.append((name, rounded, max(0, asked or 0)))
        return needs
