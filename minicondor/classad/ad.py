"""ClassAd and ExprTree, and conversion between Python's values and the language's.

They share a file because each can contain or evaluate to the other. Lists and ads are copied in
both directions.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Hashable, Iterable, Mapping, MutableMapping, Sequence
from typing import Any, overload

from . import tree, unparser
from .attributes import USUAL_KEY, Attributes, Stored, ad_to_node, fill, key_of, node_to_stored
from .errors import ClassAdException, ClassAdSyntaxError
from .evaluator import compile_program, run, top_scope
from .limits import MAX_NESTING
from .literals import write_scalar
from .program import Program, parse, parsed_program, unparsed
from .scopes import LimitExceeded, ListValue, Scope, result_to_node
from .tree import Node
from .values import (
    ERROR,
    INT_MAX,
    INT_MIN,
    REAL_WORLD,
    SCALAR_TYPES,
    UNDEFINED,
    AbsTime,
    RelTime,
    Value,
    World,
    fold,
    from_bytes,
    truth,
)

_TOO_DEEP = f"the value nests deeper than the limit of {MAX_NESTING} levels"
_SAME_IN_PYTHON = frozenset({bool, int, float, str, Value})


class ClassAd(Attributes, MutableMapping[str, Any]):
    """Made from a mapping or from text in new syntax. Names ignore case."""

    __slots__ = ()

    def __init__(self, source: str | Mapping[str, Any] | None = None) -> None:
        super().__init__()
        if isinstance(source, str):
            if not isinstance(record := parse(source), tree.Record):
                raise ClassAdSyntaxError("an ad is written [ name = value; ... ]", source, 0)
            fill(self, record)
        elif source is not None:
            self.update(source)

    def __getitem__(self, name: str) -> Any:
        """A Python value for a constant, a list or an ad; an ExprTree for anything else."""
        stored = self._required(name)
        return stored if type(stored) in _SAME_IN_PYTHON else to_python(stored)

    def __setitem__(self, name: str, value: Any) -> None:
        kind = type(value)
        is_plain = INT_MIN <= value <= INT_MAX if kind is int else kind in _SAME_IN_PYTHON
        self._store(name, value if is_plain else to_stored(value))

    def update(self, other: Any = (), /, **more: Any) -> None:
        if isinstance(other, ClassAd):
            for name, stored in list(other._rows()):
                self._store(name, stored)
            other = ()
        if type(other) is dict or other == ():  # the general way is slow to find this out
            for name, value in dict(other, **more).items():
                self[name] = value
        else:
            super().update(other, **more)

    def lookup(self, name: str) -> ExprTree:
        """The attribute as an expression, even if it is a constant."""
        if (program := self._program(key_of(name))) is None:
            raise KeyError(name)
        return ExprTree._of(program)

    def _required(self, name: str) -> Stored:
        if (stored := self._find(key_of(name))) is None:
            raise KeyError(name)
        return stored

    # Evaluating

    def eval(self, name: str, target: ClassAd | None = None, *, world: World = REAL_WORLD) -> Any:
        """The value of an attribute."""
        stored = self._required(name)
        if isinstance(stored, Program) and stored.data() is None:
            return _evaluate(stored, self, target, world)
        return stored if type(stored) in _SAME_IN_PYTHON else to_python(stored)

    def _result(self, name: str, target: ClassAd | None, world: World) -> object:
        stored = self._find(USUAL_KEY.get(name) or key_of(name))
        if isinstance(stored, Program):
            return run(stored.code or compile_program(stored), self, target, world)
        return stored

    def matches(self, ad: ClassAd, *, world: World = REAL_WORLD) -> bool:
        """Whether this ad meets the Requirements of `ad`."""
        return truth(ad._result("requirements", self, world)) is True

    def symmetricMatch(self, ad: ClassAd, *, world: World = REAL_WORLD) -> bool:
        """Whether each ad meets the Requirements of the other."""
        return self.matches(ad, world=world) and ad.matches(self, world=world)

    # Typed reads: the value, or the default if it is absent, undefined, error or of another type

    # fmt: off
    @overload
    def text(self, name: str, default: str, *,
             target: ClassAd | None = ..., world: World = ...) -> str: ...
    @overload
    def text(self, name: str, default: None = None, *,
             target: ClassAd | None = ..., world: World = ...) -> str | None: ...
    def text(self, name: str, default: str | None = None, *,
             target: ClassAd | None = None, world: World = REAL_WORLD) -> str | None:
        value = self._result(name, target, world)
        return value if isinstance(value, str) else default

    @overload
    def integer(self, name: str, default: int, *,
                target: ClassAd | None = ..., world: World = ...) -> int: ...
    @overload
    def integer(self, name: str, default: None = None, *,
                target: ClassAd | None = ..., world: World = ...) -> int | None: ...
    def integer(self, name: str, default: int | None = None, *,
                target: ClassAd | None = None, world: World = REAL_WORLD) -> int | None:
        value = self._result(name, target, world)
        fits = isinstance(value, int | float) and INT_MIN <= value <= INT_MAX
        return int(value) if fits else default  # type: ignore[call-overload]

    @overload
    def real(self, name: str, default: float, *,
             target: ClassAd | None = ..., world: World = ...) -> float: ...
    @overload
    def real(self, name: str, default: None = None, *,
             target: ClassAd | None = ..., world: World = ...) -> float | None: ...
    def real(self, name: str, default: float | None = None, *,
             target: ClassAd | None = None, world: World = REAL_WORLD) -> float | None:
        value = self._result(name, target, world)
        return float(value) if isinstance(value, int | float) and not math.isnan(value) else default

    @overload
    def boolean(self, name: str, default: bool, *,
                target: ClassAd | None = ..., world: World = ...) -> bool: ...
    @overload
    def boolean(self, name: str, default: None = None, *,
                target: ClassAd | None = ..., world: World = ...) -> bool | None: ...
    def boolean(self, name: str, default: bool | None = None, *,
                target: ClassAd | None = None, world: World = REAL_WORLD) -> bool | None:
        value = self._result(name, target, world)
        return value != 0 if isinstance(value, int | float) else default
    # fmt: on

    # Analysing

    def flatten(self, expression: ExprTree, *, world: World = REAL_WORLD) -> Any:
        """The value if this ad decides it; otherwise an ExprTree with what is known filled in."""
        from .flatten import flatten

        return to_python(run(flatten(expression._program.node), self, None, world))

    def externalRefs(self, expression: ExprTree) -> list[str]:
        """The names that the expression needs, directly or indirectly, and this ad lacks."""
        from .references import Trace

        return Trace(expression._program.node, top_scope(self, REAL_WORLD)).external()

    def internalRefs(self, expression: ExprTree) -> list[str]:
        """The attributes of this ad that the expression needs, directly or indirectly."""
        from .references import Trace

        return Trace(expression._program.node, top_scope(self, REAL_WORLD)).internal()

    def references(self, names: Iterable[str]) -> frozenset[str]:
        """Every name that these attributes lead to, in lower case and without a prefix."""
        found: set[str] = set()
        pending = [key_of(name) for name in names]
        while pending:
            if isinstance(stored := self._find(pending.pop()), Program):
                pending += stored.references - found
                found |= stored.references
        return frozenset(found)

    def fingerprint(self, lower_case_names: Sequence[str]) -> Hashable:
        """Equal for ads in which these attributes are written alike. Parses nothing."""
        return tuple(
            [
                value if value is None or type(value) in (int, str) else (_exact_text(value),)
                for value in map(self._find, lower_case_names)
            ]
        )

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, ClassAd):
            return NotImplemented
        mine, theirs = self._visible(), other._visible()
        return mine.keys() == theirs.keys() and all(_same(mine[key], theirs[key]) for key in mine)

    # Printing

    def __repr__(self) -> str:
        return f"[ {'; '.join(self._new_rows())} ]"

    def __str__(self) -> str:
        return "[" + ";".join("\n    " + row for row in self._new_rows()) + "\n]"

    def _new_rows(self) -> list[str]:
        return [
            f"{unparser.write_name(name)} = {unparser.new_syntax(_exact_text(value))}"
            for name, value in self._rows()
        ]

    def printOld(self) -> str:
        """One `Name = value` on each line."""
        name_of = unparser.write_name
        return "".join([f"{name_of(name)} = {_old_text(value)}\n" for name, value in self._rows()])

    def printJson(self) -> str:
        return unparser.json_object(
            [(name, _json_value(value)) for name, value in self._rows()], "\n"
        )

    formatOld = printOld
    formatJson = printJson

    def __reduce__(self) -> tuple[Any, ...]:
        return _from_rows, (list(self._rows()),)


class ExprTree:
    """An immutable expression. Equal texts share one tree and are compiled once."""

    __slots__ = ("_program",)
    _program: Program

    def __init__(self, text: str | ExprTree | None = None) -> None:
        if isinstance(text, ExprTree):
            self._program = text._program
        else:
            self._program = parsed_program("undefined" if text is None else str(text))

    @classmethod
    def _of(cls, program: Program) -> ExprTree:
        expression = cls.__new__(cls)
        expression._program = program
        return expression

    def eval(
        self,
        scope: ClassAd | None = None,
        target: ClassAd | None = None,
        *,
        world: World = REAL_WORLD,
    ) -> Any:
        """The value, with `scope` as MY and `target` as TARGET."""
        return _evaluate(self._program, scope, target, world)

    def holds(
        self, scope: ClassAd | None, target: ClassAd | None = None, *, world: World = REAL_WORLD
    ) -> bool:
        """Whether the value is true, or a number other than zero."""
        program = self._program
        value = run(program.code or compile_program(program), scope, target, world)
        return value is True or (value is not False and truth(value) is True)

    def simplify(
        self,
        scope: ClassAd | None = None,
        target: ClassAd | None = None,
        *,
        world: World = REAL_WORLD,
    ) -> ExprTree:
        """The value, as an expression."""
        return ExprTree._of(Program(to_node(self.eval(scope, target, world=world))))

    def references(self) -> frozenset[str]:
        """The attribute names it mentions, in lower case and without `MY.` or `TARGET.`."""
        return self._program.references

    def is_deterministic(self) -> bool:
        """False if it may call `random()`, so that the same ads can give another value."""
        for node in itertools.chain(*tree.levels(self._program.node)):
            match node:
                case tree.Call(function, (str(text),)) if fold(function) == "eval":
                    if not unparsed_expression(text).is_deterministic():
                        return False
                case tree.Call(function) if fold(function) in ("random", "eval"):
                    return False
        return True

    def conjuncts(self) -> list[ExprTree]:
        """The clauses that must all hold: `(a && b) && (c)` gives `a`, `b` and `c`."""
        clauses, pending = [], [self._program.node]
        while pending:
            node = tree.without_parentheses(pending.pop())
            if isinstance(node, tree.Chain) and node.operators[0] == "&&":
                pending += reversed(node.operands)
            else:
                clauses.append(ExprTree._of(Program(node)))
        return clauses

    def __repr__(self) -> str:
        return self._program.new_text

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, ExprTree):
            return NotImplemented
        mine, theirs = self._program, other._program
        return mine is theirs or mine.canonical_text == theirs.canonical_text

    def __hash__(self) -> int:
        return hash(self._program.canonical_text)

    def __reduce__(self) -> tuple[Any, ...]:
        return ExprTree, (self._program.text,)


def unparsed_expression(text: str) -> ExprTree:
    """An expression that is parsed only when needed, and is `error` if that fails."""
    return ExprTree._of(unparsed(text))


def _evaluate(program: Program, ad: ClassAd | None, target: ClassAd | None, world: World) -> Any:
    value = run(program.code or compile_program(program), ad, target, world)
    if isinstance(value, int | str | float) or value is ERROR:
        return value
    if isinstance(value, ListValue | Scope):
        evaluation = (value.scope if isinstance(value, ListValue) else value).evaluation
        try:
            return to_python(node_to_stored(result_to_node(value, evaluation)))
        except (LimitExceeded, RecursionError):
            return Value.Error
    return to_python(value)


def to_python(value: Stored) -> Any:
    """A Python value for a constant, a list or an ad; an ExprTree for anything else."""
    match value.data() if isinstance(value, Program) else value:
        case tree.List(items):
            return [to_python(node_to_stored(item)) for item in items]
        case tree.Record() as record:
            fill(ad := ClassAd(), record)
            return ad
        case RelTime(seconds):
            return seconds
        case AbsTime(seconds, offset):
            from datetime import datetime, timedelta, timezone

            return datetime.fromtimestamp(seconds, timezone(timedelta(seconds=offset)))
        case None if isinstance(value, Program):
            return ExprTree._of(value)
        case constant:
            return constant


def to_stored(value: object) -> Stored:
    if isinstance(value, ExprTree):
        data = value._program.data()
        return data if type(data) in SCALAR_TYPES else value._program  # type: ignore[return-value]
    node = to_node(value)
    if tree.is_too_deep(node):  # though each ad or expression in it was within the limit
        raise ClassAdException(_TOO_DEEP)
    return node_to_stored(node)


def to_node(value: object, depth: int = 1) -> Node:
    if depth > MAX_NESTING:
        raise ClassAdException(_TOO_DEEP)
    match value:
        case str():
            return str.__str__(value)  # plain, even for a member of an enum
        case bytes():
            return from_bytes(value)
        case bool() | Value():
            return value
        case int():
            if not INT_MIN <= value <= INT_MAX:
                raise ClassAdException("the integer does not fit in 64 bits")
            return int(value)
        case float():
            return float(value)
        case None:
            return UNDEFINED
        case ExprTree():
            return value._program.node
        case Attributes():
            return ad_to_node(value)
        case list() | tuple():
            return tree.List(tuple([to_node(item, depth + 1) for item in value]))
        case Mapping():
            ad = Attributes()
            for name, item in value.items():
                ad._store(name, node_to_stored(to_node(item, depth + 1)))
            return ad_to_node(ad)
    return _time_to_node(value)


def _time_to_node(value: object) -> Node:
    from datetime import datetime, timedelta

    if isinstance(value, timedelta):
        return RelTime(value.total_seconds())
    if isinstance(value, datetime):
        offset = (value if value.tzinfo else value.astimezone()).utcoffset() or timedelta()
        return AbsTime(int(value.timestamp()), int(offset.total_seconds()))
    raise TypeError(f"a ClassAd cannot hold a value of type {type(value).__name__}")


def _from_rows(rows: list[tuple[str, Stored]]) -> ClassAd:
    ad = ClassAd()
    for name, value in rows:
        ad._store(name, value)
    return ad


def _exact_text(value: Stored) -> str:
    return value.text if isinstance(value, Program) else write_scalar(value)


def _old_text(value: Stored) -> str:
    if (kind := type(value)) is int:
        return str(value)
    if kind is bool:
        return "true" if value else "false"
    return value.old_text if isinstance(value, Program) else unparser.old_scalar(value)


def _same(one: Stored, other: Stored) -> bool:
    if one is other or _exact_text(one) == _exact_text(other):
        return True
    if isinstance(one, Program) and isinstance(other, Program):
        return one.canonical_text == other.canonical_text
    return False


def _json_value(value: Stored) -> str:
    if not isinstance(value, Program):
        return unparser.json_syntax(value, "\n  ")
    data = value.data()
    return (
        unparser.json_expression(value.text) if data is None else unparser.json_syntax(data, "\n  ")
    )
