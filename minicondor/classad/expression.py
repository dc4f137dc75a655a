"""ExprTree: one expression, whose text, tree and code are each made when first needed."""

from __future__ import annotations

import functools
import itertools
from typing import TYPE_CHECKING, Any

from . import tree, unparser
from .errors import ClassAdException
from .limits import MAX_TEXT
from .literals import read_constant
from .scopes import run
from .tree import Node
from .values import ERROR, REAL_WORLD, SCALAR_TYPES, World, fold, truth

if TYPE_CHECKING:
    from .ad import ClassAd
    from .scopes import Code

_SCOPE_NAMES = frozenset({"my", "target", "self", "other", "parent", "toplevel", "root"})
_LONG_TEXT = 2_000


class ExprTree:
    """An immutable expression. Equal texts share one tree and are compiled once."""

    __slots__ = ("_program",)
    _program: Program

    def __init__(self, text: str | ExprTree | None = None) -> None:
        if isinstance(text, ExprTree):
            self._program = text._program
        else:
            self._program = _typed("undefined" if text is None else str(text))

    def eval(
        self,
        scope: ClassAd | None = None,
        target: ClassAd | None = None,
        *,
        world: World = REAL_WORLD,
    ) -> Any:
        """The value, with `scope` as MY and `target` as TARGET."""
        return self._program.evaluate(scope, target, world)

    def holds(
        self, scope: ClassAd | None, target: ClassAd | None = None, *, world: World = REAL_WORLD
    ) -> bool:
        """Whether the value is true, or a number other than zero."""
        value = run(self._program.code, scope, target, world)
        return value is True or (value is not False and truth(value) is True)

    def simplify(
        self,
        scope: ClassAd | None = None,
        target: ClassAd | None = None,
        *,
        world: World = REAL_WORLD,
    ) -> ExprTree:
        """The value, as an expression."""
        from .conversion import to_node

        return Program(to_node(self.eval(scope, target, world=world))).public()

    def references(self) -> frozenset[str]:
        """The attribute names it mentions, in lower case and without `MY.` or `TARGET.`."""
        return self._program.references

    def is_deterministic(self) -> bool:
        """False if it may call `random()`, so that the same ads can give another value."""
        for node in itertools.chain(*tree.levels(self._program.node)):
            match node:
                case tree.Call(function, (str(text),)) if fold(function) == "eval":
                    if not unparsed(text).public().is_deterministic():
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
                clauses.append(Program(node).public())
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


class Program:
    """The forms of one expression. An ad holds one for each value that is not a scalar."""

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
    def code(self) -> Code:
        from .compiler import compile_node

        return compile_node(self.node)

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

    def evaluate(self, scope: ClassAd | None, target: ClassAd | None, world: World) -> Any:
        value = run(self.code, scope, target, world)
        if isinstance(value, int | str | float) or value is ERROR:
            return value
        from .conversion import result_to_python

        return result_to_python(value)

    def public(self) -> ExprTree:
        expression = ExprTree.__new__(ExprTree)
        expression._program = self
        return expression


class Unparsed(Program):
    """Text from another process. It is parsed when needed, and is `error` if that fails."""

    def __init__(self, text: str) -> None:
        self.text = text

    @functools.cached_property
    def parsed(self) -> Program | str:
        """The expression, or what is wrong with it."""
        try:
            return _typed(self.text)
        except ClassAdException as fault:
            return str(fault)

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


def _typed(text: str) -> Program:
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
