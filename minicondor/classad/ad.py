"""ClassAd: a mapping from names to expressions."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterable, Mapping, MutableMapping, Sequence
from typing import Any, overload

from . import tree, unparser
from .attributes import USUAL_KEY, Attributes, Stored, key_of
from .conversion import fill, to_python, to_stored
from .errors import ClassAdSyntaxError
from .expression import ExprTree, Program, parse
from .literals import write_scalar
from .scopes import run
from .values import INT_MAX, INT_MIN, REAL_WORLD, Value, World, truth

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
        return program.public()

    def _required(self, name: str) -> Stored:
        if (stored := self._find(key_of(name))) is None:
            raise KeyError(name)
        return stored

    # Evaluating

    def eval(self, name: str, target: ClassAd | None = None, *, world: World = REAL_WORLD) -> Any:
        """The value of an attribute."""
        stored = self._required(name)
        if isinstance(stored, Program) and stored.data() is None:
            return stored.evaluate(self, target, world)
        return stored if type(stored) in _SAME_IN_PYTHON else to_python(stored)

    def _result(self, name: str, target: ClassAd | None, world: World) -> object:
        stored = self._find(USUAL_KEY.get(name) or key_of(name))
        return run(stored.code, self, target, world) if isinstance(stored, Program) else stored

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
        """The names that the expression needs, at first or second hand, and this ad lacks."""
        from .references import trace_in

        return trace_in(self, expression._program.node).external()

    def internalRefs(self, expression: ExprTree) -> list[str]:
        """The attributes of this ad that the expression needs, at first or second hand."""
        from .references import trace_in

        return trace_in(self, expression._program.node).internal()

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
        from .wire import from_wire, to_wire

        return from_wire, (to_wire(self),)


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
