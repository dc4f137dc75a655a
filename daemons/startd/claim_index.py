"""The machine's claims by id, with running totals, so that granting one need not walk them all."""

import heapq
from collections import Counter, defaultdict
from typing import Generic, TypeVar

from minicondor.model.slots import SlotAllocation

from .state.records import Claim

C = TypeVar("C", bound=Claim)


class AllocationTotal:
    """What a set of claims holds together."""

    def __init__(self) -> None:
        self._amounts: Counter[str] = Counter()
        self._items: Counter[tuple[str, str]] = Counter()

    def count(self, allocation: SlotAllocation, sign: int) -> None:
        for name, amount in allocation.amounts.items():
            self._amounts[name] += sign * amount
        for name, ids in allocation.items.items():
            for id in ids:
                self._items[name, id] += sign

    def rest_of(self, whole: SlotAllocation) -> SlotAllocation:
        amounts = {name: max(0, had - self._amounts[name]) for name, had in whole.amounts.items()}
        items = {
            name: [id for id in ids if not self._items[name, id]]
            for name, ids in whole.items.items()
        }
        return SlotAllocation(amounts, items)


class SlotClaims(Generic[C]):
    """The claims on one slot, by dynamic id. That is 0 for a claim on a static slot."""

    def __init__(self) -> None:
        self.claims: dict[int, C] = {}
        self.total = AllocationTotal()
        self._freed_ids: list[int] = []
        self._next_id = 1

    def lowest_free_id(self) -> int:
        while self._freed_ids and self._freed_ids[0] in self.claims:
            heapq.heappop(self._freed_ids)
        while self._next_id in self.claims:
            self._next_id += 1
        return min([*self._freed_ids[:1], self._next_id])

    def add(self, claim: C) -> None:
        self.claims[claim.record.dynamic_id] = claim
        self.total.count(claim.record.allocation, +1)

    def remove(self, claim: C) -> None:
        if self.claims.get(id := claim.record.dynamic_id) is claim:
            del self.claims[id]
        self.total.count(claim.record.allocation, -1)
        if id:
            heapq.heappush(self._freed_ids, id)


class ClaimIndex(dict[str, C]):
    """Change it only with `add` and `remove`."""

    def __init__(self) -> None:
        self.on_slot: defaultdict[int, SlotClaims[C]] = defaultdict(SlotClaims)
        self.total = AllocationTotal()
        self.disk_in_use = 0
        self._disk: dict[str, int] = {}

    def add(self, claim: C) -> None:
        self[claim.record.id], self._disk[claim.record.id] = claim, 0
        self.on_slot[claim.record.slot_id].add(claim)
        self.total.count(claim.record.allocation, +1)

    def remove(self, id: str) -> None:
        claim = self.pop(id)
        self.on_slot[claim.record.slot_id].remove(claim)
        self.total.count(claim.record.allocation, -1)
        self.disk_in_use -= self._disk.pop(id)

    def free_cores(self, count: int) -> list[int]:
        """For ASSIGN_CPU_AFFINITY. They are numbered from 0 among those that the startd may use."""
        taken = {core for claim in self.values() for core in claim.record.cores}
        return [core for core in range(count + len(taken)) if core not in taken][:count]

    def recount_disk(self, claim: C) -> None:
        if (id := claim.record.id) in self._disk:
            before, self._disk[id] = self._disk[id], claim.disk_in_use
            self.disk_in_use += self._disk[id] - before
