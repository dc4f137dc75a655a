"""All the slots of one cycle, and their order by rank for a job."""

import math
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, NamedTuple, TypeVar

from minicondor.classad import ClassAd, ExprTree, World
from minicondor.classad.attribute_index import AttributeIndex
from minicondor.config import Config
from minicondor.model.slots import with_claims_released

from .ad_cache import RANK_KNOBS, AdCache
from .failures import Failures
from .slot_offers import FreeResources

T = TypeVar("T")
Ranked = list[tuple[tuple[float, float, float, bool], FreeResources]]


class _Partition(NamedTuple):
    labels: list[int]
    examples: list[ClassAd]


class SlotClasses:
    """Evaluates an expression once for each class of slots that agree in all that it reads."""

    def __init__(
        self, slots: Sequence[ClassAd], attributes: AttributeIndex, failures: Failures
    ) -> None:
        self._failures = failures
        self._slots = slots
        self._partitions: dict[frozenset[str], _Partition] = {}
        self._attributes = attributes
        self._results: dict[Hashable, list[Any]] = {}

    def closure(self, names: Iterable[str], job: ClassAd) -> frozenset[str]:
        """These lower-case names, and all that they lead to in the job or in any slot."""
        found = frozenset(names)
        while (more := found | job.references(found) | self._references(found)) != found:
            found = more
        return found

    def evaluate(
        self,
        purpose: Hashable,
        reads: frozenset[str],
        job: ClassAd,
        ask: Callable[[ClassAd], T],
        on_failure: T,
    ) -> list[T]:
        """`ask(slot)` for each slot. Jobs that agree in `reads` share the very same list."""
        key = purpose, reads, job.fingerprint(sorted(reads))
        if key not in self._results:
            partition = self._partition_by(reads & self._attributes.defined)
            answers = []
            for example in partition.examples:
                try:
                    answers.append(ask(example))
                except Exception as error:
                    answers.append(on_failure)
                    self._failures.add(f"a job of {job.text('User')} on {example['Name']}", error)
            self._results[key] = [answers[label] for label in partition.labels]
        return self._results[key]

    def _references(self, names: frozenset[str]) -> set[str]:
        references = self._attributes.references
        return set().union(*(references[name] for name in names if name in references))

    def _partition_by(self, names: frozenset[str]) -> _Partition:
        if names not in self._partitions:
            ordered, numbers = sorted(names), dict[Hashable, int]()
            partition = self._partitions[names] = _Partition([], [])
            for slot in self._slots:
                label = numbers.setdefault(slot.fingerprint(ordered), len(numbers))
                partition.labels.append(label)
                if label == len(partition.examples):
                    partition.examples.append(slot)
        return self._partitions[names]


class SlotIndex:
    def __init__(self, cache: AdCache, config: Config, world: World) -> None:
        usable = (offer for offer in cache.offers.values() if offer.is_open or offer.current)
        self.slots = [
            FreeResources(offer, n, dict(offer.resources)) for n, offer in enumerate(usable)
        ]
        self.by_name = {slot.offer.name: slot for slot in self.slots}
        self.classes = SlotClasses(
            [slot.offer.ad for slot in self.slots], cache.attributes, cache.failures
        )
        self.failures = cache.failures
        self.world = world
        self.resources = sorted({name.lower() for slot in self.slots for name in slot.free})
        self.consumable = frozenset(self.resources + [f"available{n}" for n in self.resources])
        """The attributes that change as a partitionable slot gives out dynamic slots."""
        self.claimed_slots: dict[str, list[FreeResources]] = {}
        """The claimed slots, by the name of their partitionable slot, or their own if static."""
        for slot in self.slots:
            if current := slot.offer.current:
                self.claimed_slots.setdefault(current.parent, []).append(slot)
        self._open = [slot for slot in self.slots if slot.offer.is_open and slot.free.get("Cpus")]
        self._pre, self._post = map(config.expression, RANK_KNOBS)
        self._orders: dict[tuple[int, ...], Ranked] = {}

    def claims_on(self, slot: FreeResources) -> list[FreeResources]:
        """A partitionable slot's dynamic slots, or a static slot itself if it is claimed."""
        return self.claimed_slots.get(slot.offer.name, [])

    def emptied_ad(self, slot: FreeResources) -> ClassAd:
        """A partitionable slot's, as it would be with no claim."""
        return with_claims_released(slot.offer.ad, (each.offer.ad for each in self.claims_on(slot)))

    def best_first(self, job: ClassAd, *, claimed_too: bool) -> Ranked:
        while self._open and self._open[-1].is_full:
            self._open.pop()
        if not (claimed_too or self._open):
            return []
        pre, own, post = self.ranks(job)
        key = id(pre), id(own), id(post), claimed_too
        if key not in self._orders:
            ranked = [
                ((pre[n], own[n], post[n], slot.offer.is_open), slot)
                for n, slot in enumerate(self.slots)
                if not slot.is_full and (claimed_too or slot.offer.is_open)
            ]
            self._orders[key] = sorted(ranked, key=lambda each: each[0], reverse=True)
        return self._orders[key]

    def ranks(self, job: ClassAd) -> tuple[list[float], list[float], list[float]]:
        """For each slot: the negotiator's first rank, the job's own, and the negotiator's last."""
        own = self.numbers(job.lookup("Rank") if "Rank" in job else None, job, is_jobs=True)
        return self.numbers(self._pre, job), own, self.numbers(self._post, job)

    def numbers(self, rule: ExprTree | None, job: ClassAd, *, is_jobs: bool = False) -> list[float]:
        """The rule's value for each slot, with the slot as MY unless it is the job's."""

        def ask(slot: ClassAd) -> float:
            scopes = (job, slot) if is_jobs else (slot, job)
            return 0 if rule is None else as_number(rule.eval(*scopes, world=self.world))

        names = frozenset[str]() if rule is None else rule.references()
        if rule is not None and not rule.is_deterministic():
            names |= {"name"}  # evaluate it for each slot, not once for each class
        reads = self.classes.closure(names, job)
        return self.classes.evaluate((rule, is_jobs), reads, job, ask, 0.0)


def as_number(value: object) -> float:
    return float(value) if type(value) in (bool, int, float) and not math.isnan(value) else 0  # type: ignore[arg-type]
