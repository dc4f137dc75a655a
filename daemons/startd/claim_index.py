"""The machine's claims by id, with running totals, so that granting one need not walk them all."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Iterator, MutableMapping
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


class ClaimIndex(MutableMapping[str, C]):
    def __init__(self) -> None:
        self.on_slot: defaultdict[int, SlotClaims[C]] = defaultdict(SlotClaims)
        self.total = AllocationTotal()
        self.disk_in_use = 0
        self._claims: dict[str, C] = {}
        self._disk: dict[str, int] = {}

    def __getitem__(self, id: str) -> C:
        return self._claims[id]

    def __iter__(self) -> Iterator[str]:
        return iter(self._claims)

    def __len__(self) -> int:
        return len(self._claims)

    def __setitem__(self, id: str, claim: C) -> None:
        self._claims[id], self._disk[id] = claim, 0
        self.on_slot[claim.record.slot_id].add(claim)
        self.total.count(claim.record.allocation, +1)

    def __delitem__(self, id: str) -> None:
        claim = self._claims.pop(id)
        self.on_slot[claim.record.slot_id].remove(claim)
        self.total.count(claim.record.allocation, -1)
        self.disk_in_use -= self._disk.pop(id)

    def recount_disk(self, claim: C) -> None:
        if (id := claim.record.id) in self._disk:
            before, self._disk[id] = self._disk[id], claim.disk_in_use
            self.disk_in_use += self._disk[id] - before
