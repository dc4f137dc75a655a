"""One evaluation: where names are found, and how much work is left."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any, TypeAlias

from . import tree
from .attributes import Attributes
from .limits import CHARACTERS_PER_STEP, MAX_REFERENCE_DEPTH, REGEXP_SECONDS, WORK_BUDGET
from .program import Program
from .tree import Node
from .values import ERROR, SCALAR_TYPES, UNDEFINED, Scalar, Value, World

# While it is being evaluated, an ad is a Scope and a list is a ListValue.
Result: TypeAlias = "Scalar | Scope | ListValue"
Code: TypeAlias = "Callable[[Scope], Any]"


class LimitExceeded(Exception):
    """A limit was reached. The whole evaluation is an error, even inside `isError()`."""


class Evaluation:
    """What all the scopes of one evaluation share.

    `compile` is passed in because the compiler's closures are themselves written with this module.
    """

    __slots__ = ("compile", "prepared", "regexp_seconds", "steps", "waiting", "world")

    def __init__(self, world: World, compile: Callable[[Program], Code]) -> None:
        self.world = world
        self.compile = compile
        self.steps = WORK_BUDGET
        self.regexp_seconds = REGEXP_SECONDS
        self.waiting: set[Hashable] = set()  # attributes and items that are being evaluated
        self.prepared: set[Hashable] = set()  # patterns and texts that have been paid for

    def spend(self, steps: int) -> None:
        self.steps -= steps
        if self.steps < 0:
            raise LimitExceeded

    def spend_on_text(self, length: int) -> None:
        self.spend(length // CHARACTERS_PER_STEP)

    def spend_once(self, source: Hashable, steps: int) -> None:
        """Pay for compiling something, even if it is cached: a result must not depend on that."""
        if source not in self.prepared:
            self.prepared.add(source)
            self.spend(steps)


class Scope:
    """An ad in its surroundings: the ad that encloses it, and the one it is matched against."""

    __slots__ = ("ad", "evaluation", "outer", "target", "values")

    def __init__(
        self,
        ad: Attributes | None,
        evaluation: Evaluation,
        outer: Scope | None = None,
        target: Scope | None = None,
    ) -> None:
        self.ad = ad
        self.values: dict[str, Any] = {} if ad is None else ad._values  # for the quickest reads
        self.evaluation = evaluation
        self.outer = outer
        self.target = target

    def inner(self, ad: Attributes) -> Scope:
        return Scope(ad, self.evaluation, self, self.target)

    def outermost(self) -> Scope:
        scope = self
        while scope.outer is not None:
            scope = scope.outer
        return scope

    def root(self) -> Scope:
        """Where `.name` starts. In a match that is above both ads, and holds nothing."""
        return self.outermost() if self.target is None else Scope(None, self.evaluation)

    def stored(self, key: str) -> Scalar | Program | None:
        return None if self.ad is None else self.ad._find(key)

    def holder(self, key: str) -> Scope | None:
        """The nearest of this ad and those around it that has the attribute."""
        scope: Scope | None = self
        while scope is not None and scope.stored(key) is None:
            scope = None if key in _BUILT_IN_NAMES and key not in _OPPOSITE else scope.outer
        return scope

    def program(self, key: str) -> Program | None:
        """An attribute of this very ad, unevaluated."""
        return None if self.ad is None else self.ad._program(key)

    def own(self, key: str) -> Result | None:
        """The value of an attribute of this very ad."""
        stored: Any = None if self.ad is None else self.ad._find(key)
        if stored is None or type(stored) in SCALAR_TYPES:
            return stored  # type: ignore[no-any-return]
        return self.follow(stored, (id(self.ad), key), UNDEFINED)

    def evaluate(self, program: Program) -> Any:
        return (program.code or self.evaluation.compile(program))(self)

    def follow(self, program: Program, place: Hashable, if_circular: Result) -> Result:
        """Evaluate what is stored at some place, unless that is already under way."""
        evaluation = self.evaluation
        waiting = evaluation.waiting
        if place in waiting:
            return if_circular
        evaluation.steps -= program.cost
        if evaluation.steps < 0 or len(waiting) >= MAX_REFERENCE_DEPTH:
            raise LimitExceeded
        waiting.add(place)
        value: Result = (program.code or evaluation.compile(program))(self)
        waiting.remove(place)
        return value

    def find(self, key: str) -> Result | None:
        """The value of `ad.name`: from this ad, the language itself, or the ads around it."""
        if (value := self.own(key)) is not None:
            return value
        if key in _BUILT_IN_NAMES and (self.outer is None or key not in _OPPOSITE):
            return _BUILT_IN_NAMES[key](self)
        return None if self.outer is None else self.outer.find(key)


class Context(Scope):
    """An ad that `evalInEachContext` visits. Unlike other nested ads, it looks in the target."""

    __slots__ = ()


_OPPOSITE = ("target", "other")
_BUILT_IN_NAMES: dict[str, Callable[[Scope], Result | None]] = {
    **dict.fromkeys(("my", "self"), lambda scope: scope if scope.ad is not None else None),
    **dict.fromkeys(("toplevel", "root"), Scope.root),
    **dict.fromkeys(_OPPOSITE, lambda scope: scope.target),
    "parent": lambda scope: scope.outer,
    "currenttime": lambda scope: int(scope.evaluation.world.now()),
}


class ListValue:
    """A list. Its items are evaluated when they are used, in the scope where they were written."""

    __slots__ = ("items", "scope")

    def __init__(self, items: Sequence[Result | Program], scope: Scope) -> None:
        self.items = items
        self.scope = scope

    def __len__(self) -> int:
        return len(self.items)

    def __getitem__(self, index: int) -> Result:
        item: Any = self.items[index]
        if type(item) not in SCALAR_TYPES and not isinstance(item, Scope | ListValue):
            item = self.scope.follow(item, (id(self.scope.ad), item), ERROR)
        length = len(item) if type(item) is str else 0
        self.scope.evaluation.spend(10 + length // CHARACTERS_PER_STEP)
        return item  # type: ignore[no-any-return]

    def __iter__(self) -> Iterator[Result]:
        return map(self.__getitem__, range(len(self.items)))


def kinds_of(values: Sequence[Result]) -> str:
    """Such as "a string and a list"."""
    return " and ".join(_KINDS.get(type(value), "a time") for value in values) or "nothing"


_KINDS = {
    bool: "a boolean",
    int: "an integer",
    float: "a real",
    str: "a string",
    ListValue: "a list",
    Scope: "an ad",
    Context: "an ad",
    Value: "undefined",
}


def result_to_node(value: Result | Program, evaluation: Evaluation) -> Node:
    """A value as a tree. It is paid for in full, though its parts may be shared many times over."""
    match value:
        case Program():
            evaluation.spend(value.cost + len(value.text) // CHARACTERS_PER_STEP)
            return value.node
        case ListValue():
            evaluation.spend(5 * len(value))
            return tree.List(tuple([result_to_node(item, evaluation) for item in value.items]))
        case Scope():
            rows = list(value.ad._rows()) if value.ad else []
            evaluation.spend(5 * len(rows))
            return tree.Record(tuple([(name, result_to_node(v, evaluation)) for name, v in rows]))
        case str():
            evaluation.spend_on_text(len(value))
    return value
