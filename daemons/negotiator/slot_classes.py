"""Evaluating an expression for every slot, at the cost of one evaluation for each kind of slot.

Slots are of one kind, as far as an expression goes, if they agree in all that it reads.
"""

from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, NamedTuple, TypeVar

from minicondor.classad import ClassAd
from minicondor.classad.attribute_index import AttributeIndex

from .failures import Failures

T = TypeVar("T")


class _Kinds(NamedTuple):
    labels: list[int]
    examples: list[ClassAd]


class SlotClasses:
    def __init__(
        self, slots: Sequence[ClassAd], vocabulary: AttributeIndex, failures: Failures
    ) -> None:
        self._failures = failures
        self._slots = slots
        self._kinds: dict[frozenset[str], _Kinds] = {}
        self._vocabulary = vocabulary
        self._columns: dict[Hashable, list[Any]] = {}

    def reach(self, names: Iterable[str], job: ClassAd) -> frozenset[str]:
        """These lower-case names, and all that they lead to in the job or in any slot."""
        found = frozenset(names)
        while (more := found | job.references(found) | self._leads_to(found)) != found:
            found = more
        return found

    def column(
        self,
        question: Hashable,
        reads: frozenset[str],
        job: ClassAd,
        ask: Callable[[ClassAd], T],
        on_failure: T,
    ) -> list[T]:
        """`ask(slot)` for each slot. Jobs that agree in `reads` share the very same list."""
        key = question, reads, job.fingerprint(sorted(reads))
        if key not in self._columns:
            kinds = self._sorted_by(reads & self._vocabulary.defined)
            answers = []
            for example in kinds.examples:
                try:
                    answers.append(ask(example))
                except Exception as error:
                    answers.append(on_failure)
                    self._failures.add(f"a job of {job.text('User')} on {example['Name']}", error)
            self._columns[key] = [answers[label] for label in kinds.labels]
        return self._columns[key]

    def _leads_to(self, names: frozenset[str]) -> set[str]:
        references = self._vocabulary.references
        return set().union(*(references[name] for name in names if name in references))

    def _sorted_by(self, names: frozenset[str]) -> _Kinds:
        if names not in self._kinds:
            ordered, numbers = sorted(names), dict[Hashable, int]()
            kinds = self._kinds[names] = _Kinds([], [])
            for slot in self._slots:
                label = numbers.setdefault(slot.fingerprint(ordered), len(numbers))
                kinds.labels.append(label)
                if label == len(kinds.examples):
                    kinds.examples.append(slot)
        return self._kinds[names]
