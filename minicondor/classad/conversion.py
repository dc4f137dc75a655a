"""Between Python's values and the language's. Lists and ads are copied, in both directions."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from . import tree
from .attributes import Attributes, Stored
from .errors import ClassAdException
from .expression import ExprTree, Program
from .limits import MAX_NESTING
from .scopes import ListValue, Result, Scope
from .tree import Node
from .values import INT_MAX, INT_MIN, SCALAR_TYPES, UNDEFINED, AbsTime, RelTime, Value


def to_stored(value: object) -> Stored:
    if isinstance(value, ExprTree):
        data = value._program.data()
        return data if type(data) in SCALAR_TYPES else value._program  # type: ignore[return-value]
    return node_to_stored(to_node(value))


def node_to_stored(node: Node) -> Stored:
    return node if type(node) in SCALAR_TYPES else Program(node)  # type: ignore[return-value]


def to_node(value: object, depth: int = 1) -> Node:
    if depth > MAX_NESTING:
        raise ClassAdException(f"the value nests deeper than the limit of {MAX_NESTING} levels")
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
    return tree.Record(tuple([(name, result_to_node(value)) for name, value in ad._rows()]))


def result_to_node(value: Result | Program) -> Node:
    match value:
        case Program():
            return value.node
        case ListValue():
            return tree.List(tuple([result_to_node(item) for item in value.items]))
        case Scope():
            return ad_to_node(value.ad or Attributes())
    return value


def fill(ad: Attributes, record: tree.Record) -> None:
    for name, node in record.attributes:
        ad._store(name, node_to_stored(node))


def result_to_python(value: Result | Program) -> Any:
    """A Python value for a constant, a list or an ad; an ExprTree for anything else."""
    match value:
        case Program():
            data = value.data()
            return value.public() if data is None else _data_to_python(data)
        case ListValue():
            return [result_to_python(item) for item in value.items]
        case Scope():
            return _data_to_python(result_to_node(value))
        case RelTime():
            return value.seconds
        case AbsTime():
            from datetime import datetime, timedelta, timezone

            return datetime.fromtimestamp(value.seconds, timezone(timedelta(seconds=value.offset)))
    return value


def _data_to_python(data: Node) -> Any:
    if isinstance(data, tree.List):
        return [result_to_python(node_to_stored(item)) for item in data.items]
    if isinstance(data, tree.Record):
        from .ad import ClassAd

        fill(ad := ClassAd(), data)
        return ad
    return result_to_python(data)  # type: ignore[arg-type]
