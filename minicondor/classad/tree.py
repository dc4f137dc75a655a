"""The parsed form of an expression. A constant is simply its value."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple, TypeAlias

from .limits import MAX_NESTING
from .values import Scalar


class Name(NamedTuple):
    """`name`, or `.name` if absolute."""

    name: str
    absolute: bool = False


class Select(NamedTuple):
    """`base.name`"""

    base: Node
    name: str


class Subscript(NamedTuple):
    """`base[position]`"""

    base: Node
    position: Node


class Unary(NamedTuple):
    """`-operand`, and likewise `+`, `!` and `~`."""

    operator: str
    operand: Node


class Chain(NamedTuple):
    """Operands joined by operators of one precedence, as in `a + b - c`.

    It is flat so that a list of 5,000 machines joined by `||` is not a tree 5,000 deep.
    """

    operands: tuple[Node, ...]
    operators: tuple[str, ...]


class Conditional(NamedTuple):
    """`condition ? then : otherwise`"""

    condition: Node
    then: Node
    otherwise: Node


class Parentheses(NamedTuple):
    """`(inner)`, kept so that an expression prints as it was written."""

    inner: Node


class Call(NamedTuple):
    """`function(arguments)`"""

    function: str
    arguments: tuple[Node, ...]


class List(NamedTuple):
    """`{ items }`"""

    items: tuple[Node, ...]


class Record(NamedTuple):
    """`[ name = value; ... ]`, with no name twice."""

    attributes: tuple[tuple[str, Node], ...]


Node: TypeAlias = (
    Scalar
    | Name
    | Select
    | Subscript
    | Unary
    | Chain
    | Conditional
    | Parentheses
    | Call
    | List
    | Record
)

# Loosest first. The grammar holds the same order; printing uses it for trees that were not parsed.
_LEVELS = (
    *("||", "&&", "|", "^", "&", "== != is isnt", "< <= > >=", "<< >> >>>", "+ -", "* / %"),
    *("unary", "?:"),
)
PRECEDENCE = {name: rank for rank, names in enumerate(_LEVELS, 1) for name in names.split()}


def children(node: Node) -> Sequence[Node]:
    match node:
        case Chain(parts) | Call(_, parts) | List(parts):
            return parts
        case Select(inner) | Unary(_, inner) | Parentheses(inner):
            return (inner,)
        case Subscript() | Conditional():
            return node
        case Record(attributes):
            return [value for _, value in attributes]
    return ()


def levels(root: Node) -> Iterator[list[Node]]:
    """The nodes at each depth in turn. Uses no recursion, so any tree is safe to measure."""
    level = [root]
    while level:
        yield level
        level = [child for node in level if isinstance(node, tuple) for child in children(node)]


def is_too_deep(root: Node) -> bool:
    return sum(1 for _ in levels(root)) > MAX_NESTING


def without_parentheses(node: Node) -> Node:
    while isinstance(node, Parentheses):
        node = node.inner
    return node
