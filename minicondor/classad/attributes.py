"""The table under a ClassAd: names that ignore case, and a parent whose attributes show through."""

from __future__ import annotations

import enum
import sys
from collections.abc import Iterable, Iterator
from typing import Self, TypeAlias

from . import tree
from .program import Program
from .tree import Node
from .values import SCALAR_TYPES, Scalar, fold

Stored: TypeAlias = Scalar | Program


class Hidden(enum.Enum):
    """Stands in for an inherited attribute that was deleted."""

    HIDDEN = enum.auto()


HIDDEN = Hidden.HIDDEN

# Nearly every ad spells a name the way it was first seen, so that spelling is kept once, here,
# and an ad records only its exceptions. Entries are never removed, hence the bounds.
USUAL_SPELLING: dict[str, str] = {}  # by key, which is the name in lower case
USUAL_KEY: dict[str, str] = {}  # by usual spelling
_MAX_USUAL_NAMES = 20_000
_MAX_USUAL_LENGTH = 100


def key_of(name: str) -> str:
    if key := USUAL_KEY.get(name):
        return key
    if not isinstance(name, str):
        raise TypeError(f"an attribute name is a string, not {type(name).__name__}")
    return fold(name)


class Attributes:
    """Stored values by key. The underscored methods are for the rest of this package."""

    __slots__ = ("_parent", "_spellings", "_values")

    def __init__(self) -> None:
        self._values: dict[str, Stored | Hidden] = {}
        self._spellings: dict[str, str] | None = None
        self._parent: Attributes | None = None

    def chained_to(self, parent: Attributes) -> Self:
        """Let the attributes of `parent` show beneath this ad's own. Returns this ad."""
        ancestor: Attributes | None = parent
        while ancestor is not None:
            if ancestor is self:
                raise ValueError("an ad cannot be chained to itself")
            ancestor = ancestor._parent
        self._parent = parent
        return self

    def copy(self) -> Self:
        """An unchained copy, inherited attributes included."""
        return self._made_of(self._visible().copy(), self._all_spellings())

    __copy__ = copy

    def own(self) -> Self:
        """An unchained copy, without inherited attributes."""
        return self._made_of(self._own(), self._spellings)

    def project(self, names: Iterable[str]) -> Self:
        """An unchained copy of those of the named attributes that exist."""
        found = {key: value for key in map(key_of, names) if (value := self._find(key)) is not None}
        return self._made_of(found, self._all_spellings())

    def _closure(self, keys: Iterable[str]) -> Self:
        """An unchained copy of these attributes, and of those that they lead to."""
        found: dict[str, Stored] = {}
        pending = list(keys)
        for key in pending:
            if key not in found and (value := self._find(key)) is not None:
                found[key] = value
                if isinstance(value, Program):
                    pending += sorted(value.references)
        return self._made_of(found, self._all_spellings())

    def __len__(self) -> int:
        return len(self._visible())

    def __iter__(self) -> Iterator[str]:
        return iter(self._names(self._visible()))

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and self._find(key_of(name)) is not None

    def __delitem__(self, name: str) -> None:
        if self._find(key := key_of(name)) is None:
            raise KeyError(name)
        if self._parent is not None and self._parent._find(key) is not None:
            self._values[key] = HIDDEN
        else:
            del self._values[key]
        if self._spellings:
            self._spellings.pop(key, None)

    def _find(self, key: str) -> Stored | None:
        value = self._values.get(key)
        if value is None and (parent := self._parent) is not None:
            value = parent._values.get(key) if parent._parent is None else parent._find(key)
        return None if value is HIDDEN else value

    def _program(self, key: str) -> Program | None:
        stored = self._find(key)
        return stored if stored is None or isinstance(stored, Program) else Program(stored)

    def _store(self, name: str, value: Stored) -> None:
        if (key := USUAL_KEY.get(name)) is None:
            key = self._note_spelling(name)
        self._values[key] = value

    def _note_spelling(self, name: str) -> str:
        key = sys.intern(key_of(name))
        if not key:
            raise KeyError("an attribute name cannot be empty")
        if self._find(key) is not None and key in USUAL_SPELLING:
            return key  # an attribute keeps its first spelling
        name = str(name)
        there_is_room = len(USUAL_KEY) < _MAX_USUAL_NAMES and len(key) <= _MAX_USUAL_LENGTH
        if there_is_room and USUAL_SPELLING.setdefault(key, name) == name:
            USUAL_KEY[name] = key
        elif self._spellings is None:
            self._spellings = {key: name}
        else:
            self._spellings.setdefault(key, name)
        return key

    def _own(self) -> dict[str, Stored]:
        return {key: value for key, value in self._values.items() if value is not HIDDEN}

    def _visible(self) -> dict[str, Stored]:
        """Every attribute, inherited ones first. The caller must not change the result."""
        if self._parent is None:
            return self._values  # type: ignore[return-value]  # only a child hides names
        visible = self._parent._visible() | self._values
        for key, value in self._values.items():
            if value is HIDDEN:
                del visible[key]
        return visible  # type: ignore[return-value]

    def _all_spellings(self) -> dict[str, str] | None:
        inherited = None if self._parent is None else self._parent._all_spellings()
        return inherited | (self._spellings or {}) if inherited else self._spellings

    def _names(self, keys: Iterable[str]) -> list[str]:
        if spellings := self._all_spellings():
            return [spellings.get(key) or USUAL_SPELLING[key] for key in keys]
        return list(map(USUAL_SPELLING.__getitem__, keys))

    def _rows(self) -> Iterator[tuple[str, Stored]]:
        visible = self._visible()
        return zip(self._names(visible), visible.values(), strict=True)

    @classmethod
    def _made_of(cls, values: dict[str, Stored], spellings: dict[str, str] | None = None) -> Self:
        ad = cls.__new__(cls)
        ad._values = values  # type: ignore[assignment]
        ad._spellings = spellings and {key: spellings[key] for key in spellings if key in values}
        ad._parent = None
        return ad


def node_to_stored(node: Node) -> Stored:
    return node if type(node) in SCALAR_TYPES else Program(node)  # type: ignore[return-value]


def fill(ad: Attributes, record: tree.Record) -> None:
    for name, node in record.attributes:
        ad._store(name, node_to_stored(node))


def ad_to_node(ad: Attributes) -> tree.Record:
    rows = [
        (name, value.node if isinstance(value, Program) else value) for name, value in ad._rows()
    ]
    return tree.Record(tuple(rows))
