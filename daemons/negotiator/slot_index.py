"""All the slots of one cycle, and the order in which a job would have them."""

import math

from minicondor.classad import ClassAd, ExprTree, World
from minicondor.config import Config

from .ad_cache import RANK_KNOBS, AdCache
from .slot_classes import SlotClasses
from .slot_offers import FreeResources

Ranked = list[tuple[tuple[float, float, float, bool], FreeResources]]


class SlotIndex:
    def __init__(self, mirror: AdCache, config: Config, world: World) -> None:
        usable = (offer for offer in mirror.offers.values() if offer.is_open or offer.tenant)
        self.rooms = [
            FreeResources(offer, n, dict(offer.resources)) for n, offer in enumerate(usable)
        ]
        self.by_name = {room.offer.name: room for room in self.rooms}
        self.census = SlotClasses(
            [room.offer.ad for room in self.rooms], mirror.vocabulary, mirror.failures
        )
        self.failures = mirror.failures
        self.world = world
        self.resources = sorted({name.lower() for room in self.rooms for name in room.free})
        self.dwindling = frozenset(self.resources + [f"available{n}" for n in self.resources])
        """The attributes that change as a partitionable slot is carved up."""
        self.carved: dict[str, list[FreeResources]] = {}
        """The claimed slots, by the name of the slot that each will be part of again."""
        for room in self.rooms:
            if tenant := room.offer.tenant:
                self.carved.setdefault(tenant.parent, []).append(room)
        self._open = [room for room in self.rooms if room.offer.is_open and room.free.get("Cpus")]
        self._pre, self._post = map(config.expression, RANK_KNOBS)
        self._orders: dict[tuple[int, ...], Ranked] = {}

    def best_first(self, job: ClassAd, *, claimed_too: bool) -> Ranked:
        while self._open and self._open[-1].is_spent:
            self._open.pop()
        if not (claimed_too or self._open):
            return []
        pre, post = self.numbers(self._pre, job), self.numbers(self._post, job)
        own = self.numbers(job.lookup("Rank") if "Rank" in job else None, job, is_jobs=True)
        key = id(pre), id(own), id(post), claimed_too
        if key not in self._orders:
            ranked = [
                ((pre[n], own[n], post[n], room.offer.is_open), room)
                for n, room in enumerate(self.rooms)
                if not room.is_spent and (claimed_too or room.offer.is_open)
            ]
            self._orders[key] = sorted(ranked, key=lambda each: each[0], reverse=True)
        return self._orders[key]

    def numbers(self, rule: ExprTree | None, job: ClassAd, *, is_jobs: bool = False) -> list[float]:
        """The rule's value for each slot, with the slot as MY unless it is the job's."""

        def ask(slot: ClassAd) -> float:
            scopes = (job, slot) if is_jobs else (slot, job)
            return 0 if rule is None else as_number(rule.eval(*scopes, world=self.world))

        names = frozenset[str]() if rule is None else rule.references()
        if "random" in repr(rule).lower():
            names |= {"name"}
        return self.census.column((rule, is_jobs), self.census.reach(names, job), job, ask, 0.0)


def as_number(value: object) -> float:
    return float(value) if type(value) in (bool, int, float) and not math.isnan(value) else 0  # type: ignore[arg-type]
