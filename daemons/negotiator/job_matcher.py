"""Whether an autocluster matches a slot, with as little evaluation as its Requirements allow.

Clauses that a cycle cannot change are evaluated once for each class of slots. Those such as
`TARGET.Memory >= RequestMemory` become arithmetic. Only a job with other tests of a consumable
resource is evaluated in full.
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
    def __init__(self, index: SlotIndex, job: ClassAd) -> None:
        self._index = index
        self._job = job
        classes, consumable = index.classes, index.consumable
        requirements = job.lookup("Requirements") if "Requirements" in job else ExprTree("false")
        clauses = [(each, name) for each, name in _clauses(requirements) if name not in consumable]
        reads = {each: classes.closure(each.references(), job) for each, _ in clauses}
        self._constant = tuple(each for each in reads if not reads[each] & consumable)
        self._asked = frozenset(name for _, name in _clauses(requirements) if name in consumable)
        slots_read = classes.closure(["requirements"], ClassAd()) - {"requirements"}
        slots_read = classes.closure(slots_read, job)
        self._start_is_constant = not slots_read & consumable
        names = frozenset().union(*map(reads.__getitem__, self._constant))
        if self._start_is_constant:
            names |= slots_read | {"requirements"}
        self.may_match = classes.evaluate(self._constant, names, job, self._passes, False)
        """For each slot, False if it could not run the job however empty it were."""
        rules = [f"{what}{n}" for n in index.resources for what in ("consumption", "request")]
        names = classes.closure(["machineresources", *rules], job)
        self._needs = classes.evaluate(self._asked, names, job, self._needs_of, None)
        self._needs_vary = bool(names & consumable)
        self._is_simple = self._start_is_constant and len(self._constant) == len(reads)

    def allocation_for(self, slot: FreeResources) -> SlotAllocation | None:
        """What the job would take of a slot for which `may_match` is true."""
        if not self._needs_vary:
            amounts = self.amounts(slot, slot.free)
            if amounts is None:
                return None
            if self._is_simple and not self._wants_items(slot, amounts):
                return SlotAllocation(amounts, {})
        return self._match_in_full(slot.ad())

    def fits_after(self, parent: FreeResources, ended: list[FreeResources]) -> bool:
        """Whether the job would fit a partitionable slot if these claims on it had ended."""
        if not self.may_match[parent.number]:
            return False
        if not self._needs_vary:
            free = dict(parent.free)
            for slot in ended:
                for name, amount in slot.free.items():
                    free[name] = free.get(name, 0) + amount
            if (amounts := self.amounts(parent, free)) is None:
                return False
            if self._is_simple and not self._wants_items(parent, amounts):
                return True
        emptied = with_claims_released(parent.ad(), (slot.offer.ad for slot in ended))
        return bool(self._match_in_full(emptied))

    def amounts(self, slot: FreeResources, free: Resources) -> Resources | None:
        if (needs := self._needs[slot.number]) is None:
            return None
        amounts = {}
        for name, rounded, asked in needs:
            there = free[name]
            if asked > there or (rounded > there and not asked):
                return None
            amounts[name] = rounded if rounded < there else there
        return amounts

    def _wants_items(self, slot: FreeResources, amounts: Resources) -> bool:
        ad = slot.offer.ad
        return len(amounts) > 3 and any(n and f"Available{x}" in ad for x, n in amounts.items())

    def _match_in_full(self, slot: ClassAd) -> SlotAllocation | None:
        job, index = self._job, self._index
        try:
            return allocate(job, slot) if slot.symmetricMatch(job, world=index.world) else None
        except Exception as error:
            index.failures.add(f"a job of {job.text('User')} on {slot['Name']}", error)
            return None

    def _passes(self, slot: ClassAd) -> bool:
        job, world = self._job, self._index.world
        return all(clause.holds(job, slot, world=world) for clause in self._constant) and (
            not self._start_is_constant or job.matches(slot, world=world)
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
