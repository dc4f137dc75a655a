"""Between Python's values and the language's. Lists and ads are copied, in both directions."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from . import tree
from .attributes import Attributes, Stored
from .errors import ClassAdException
from .expression import ExprTree, Program
from .limits import CHARACTERS_PER_STEP, MAX_NESTING
from .scopes import Evaluation, Exhausted, ListValue, Result, Scope
from .tree import Node
from .values import INT_MAX, INT_MIN, SCALAR_TYPES, UNDEFINED, AbsTime, RelTime, Value

_TOO_DEEP = f"the value nests deeper than the limit of {MAX_NESTING} levels"


def to_stored(value: object) -> Stored:
    if isinstance(value, ExprTree):
        data = value._program.data()
        return data if type(data) in SCALAR_TYPES else value._program  # type: ignore[return-value]
    node = to_node(value)
    if tree.is_too_deep(node):  # though each ad or expression in it was within the limit
        raise ClassAdException(_TOO_DEEP)
    return node_to_stored(node)


def node_to_stored(node: Node) -> Stored:
    return node if type(node) in SCALAR_TYPES else Program(node)  # type: ignore[return-value]


def to_node(value: object, depth: int = 1) -> Node:
    if depth > MAX_NESTING:
        raise ClassAdException(_TOO_DEEP)
    match value:
        case str():
            return str.__str__(value)  # plain, even for a member of an enum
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


def ad_to_node(ad: Attributes) -> tree.Record:
    rows = [
        (name, value.node if isinstance(value, Program) else value) for name, value in ad._rows()
    ]
    return tree.Record(tuple(rows))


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


def result_to_python(value: Result) -> Any:
    if isinstance(value, ListValue | Scope):
        evaluation = (value.scope if isinstance(value, ListValue) else value).evaluation
        try:
            return to_python(node_to_stored(result_to_node(value, evaluation)))
        except (Exhausted, RecursionError):
            return Value.Error
    return to_python(value)


def fill(ad: Attributes, record: tree.Record) -> None:
    for name, node in record.attributes:
        ad._store(name, node_to_stored(node))


def to_python(value: Stored) -> Any:
    """A Python value for a constant, a list or an ad; an ExprTree for anything else."""
    match value.data() if isinstance(value, Program) else value:
        case tree.List(items):
            return [to_python(node_to_stored(item)) for item in items]
        case tree.Record() as record:
            from .ad import ClassAd

            fill(ad := ClassAd(), record)
            return ad
        case RelTime(seconds):
            return seconds
        case AbsTime(seconds, offset):
            from datetime import datetime, timedelta, timezone

            return datetime.fromtimestamp(seconds, timezone(timedelta(seconds=offset)))
        case None if isinstance(value, Program):
            return value.public()
        case constant:
            return constant
