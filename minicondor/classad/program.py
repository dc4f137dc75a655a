"""One expression as text and as a tree. Each form is made when it is first needed."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from . import tree, unparser
from .errors import ClassAdException
from .limits import MAX_TEXT
from .literals import read_constant
from .tree import Node
from .values import ERROR, SCALAR_TYPES, fold

_SCOPE_NAMES = frozenset({"my", "target", "self", "other", "parent", "toplevel", "root"})
_LONG_TEXT = 2_000


class Program:
    """The forms of one expression. An ad holds one for each value that is not a scalar."""

    code: Callable[[Any], Any] | None = None
    """Set by `evaluator.compile_program` at the first evaluation."""

    def __init__(self, node: Node) -> None:
        self.node = node

    @functools.cached_property
    def text(self) -> str:
        """Exact new syntax, to be had without parsing."""
        return unparser.unparse(self.node)

    @functools.cached_property
    def canonical_text(self) -> str:
        return self.text

    @functools.cached_property
    def new_text(self) -> str:
        return unparser.new_syntax(self.text)

    @functools.cached_property
    def old_text(self) -> str:
        return unparser.old_syntax(self.text)

    @functools.cached_property
    def cost(self) -> int:
        """The steps charged for one run: a few for the call, and one for each node."""
        return 5 + sum(map(len, tree.levels(self.node)))

    @functools.cached_property
    def references(self) -> frozenset[str]:
        names: set[str] = set()
        for level in tree.levels(self.node):
            for node in level:
                match node:
                    case tree.Name(name) | tree.Select(_, name):
                        names.add(fold(name))
                    case tree.Subscript(tree.Name(base), str(name)) if fold(base) in _SCOPE_NAMES:
                        names.add(fold(name))
                    case tree.Call(function, (str(text),)) if fold(function) == "eval":
                        names |= unparsed(text).references
        return frozenset(names - _SCOPE_NAMES)

    def data(self) -> Node | None:
        """The tree, if it is a constant, a list or an ad, rather than something to work out."""
        node = self.node
        is_data = type(node) in SCALAR_TYPES or isinstance(node, tree.List | tree.Record)
        return node if is_data else None

    def __reduce__(self) -> tuple[Any, ...]:
        return unparsed, (self.text,)


class Unparsed(Program):
    """Text from another process. It is parsed when needed, and is `error` if that fails."""

    def __init__(self, text: str) -> None:
        self.text = text

    @functools.cached_property
    def parsed(self) -> Program | str:
        """The expression, or what is wrong with it."""
        try:
            return parsed_program(self.text)
        except ClassAdException as error:
            return str(error)

    @functools.cached_property
    def node(self) -> Node:  # type: ignore[override]
        return self.parsed.node if isinstance(self.parsed, Program) else ERROR

    @functools.cached_property
    def canonical_text(self) -> str:
        return self.parsed.text if isinstance(self.parsed, Program) else self.text

    def data(self) -> Node | None:
        if self.text.lstrip().startswith(("{", "[")) and isinstance(self.parsed, Program):
            return super().data()
        return None


def parse(text: str) -> Node:
    """The tree of a text. A constant does not need the parser, or the time it takes to load."""
    if len(text) <= MAX_TEXT and (constant := read_constant(text.strip(" "))) is not None:
        return constant
    from . import parser

    return parser.parse(text)


def parsed_program(text: str) -> Program:
    return (_parse_short if len(text) < _LONG_TEXT else _parse_long)(text)


def unparsed(text: str) -> Program:
    return (_keep_short if len(text) < _LONG_TEXT else _keep_long)(text)


def _parse(text: str) -> Program:
    return Program(parse(text))


def _keep(text: str) -> Program:
    constant = read_constant(text.strip(" "))
    return Unparsed(text) if constant is None else Program(constant)


# Few long texts are remembered, so that the caches are bounded in bytes as well as in entries.
_parse_short, _parse_long = functools.lru_cache(4096)(_parse), functools.lru_cache(16)(_parse)
_keep_short, _keep_long = functools.lru_cache(4096)(_keep), functools.lru_cache(16)(_keep)
