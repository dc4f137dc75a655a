"""Testing a value's type, and turning it into another."""

from __future__ import annotations

import re

from ..literals import write_time
from ..scopes import Context, ListValue, Result, Scope, result_to_node
from ..unparser import new_syntax, unparse
from ..values import ERROR, INT_MAX, INT_MIN, UNDEFINED, AbsTime, RelTime, Value, fold
from .table import builtin

_LEADING_NUMBER = re.compile(
    r"\s*([-+]?(?:(0x(?:[\da-f]+\.?[\da-f]*|\.[\da-f]+)(?:p[-+]?\d{1,2})?)"
    r"|(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?|inf|nan))",
    re.ASCII | re.IGNORECASE,
)


def _add_type_test(name: str, *kinds: type) -> None:
    builtin(name, undefined=None)(lambda scope, value: type(value) in kinds)


_add_type_test("isString", str)
_add_type_test("isInteger", int)
_add_type_test("isReal", float)
_add_type_test("isBoolean", bool)
_add_type_test("isList", ListValue)
_add_type_test("isClassAd", Scope, Context)
_add_type_test("isAbstime", AbsTime)
_add_type_test("isReltime", RelTime)


@builtin("isUndefined", undefined=None)
def is_undefined(scope: Scope, value: Result) -> Result:
    return value is UNDEFINED


@builtin("isError", undefined=None)
def is_error(scope: Scope, value: Result) -> Result:
    return value is ERROR


def leading_number(text: str) -> float | None:
    """The number that a string begins with, as C's `strtod` reads it."""
    if not (found := _LEADING_NUMBER.match(text)):
        return None
    return float.fromhex(found[1][:100]) if found[2] else float(found[1])


def whole(number: float) -> int | Value:
    return int(number) if INT_MIN <= number <= INT_MAX else ERROR


@builtin("real")
def to_real(scope: Scope, value: Result) -> float | Value:
    if isinstance(value, AbsTime | RelTime):
        return float(value.seconds)
    number = leading_number(value) if isinstance(value, str) else value
    return float(number) if isinstance(number, int | float) else ERROR


@builtin("int")
def to_integer(scope: Scope, value: Result) -> int | Value:
    number = value if isinstance(value, int) else to_real(scope, value)
    return number if isinstance(number, Value) else whole(number)


@builtin("string")
def to_string(scope: Scope, value: Result) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, AbsTime | RelTime):
        return write_time(value)
    if type(value) is int:
        return str(value)
    exact = unparse(result_to_node(value, scope.evaluation))
    scope.evaluation.spend(10 + 2 * len(exact))
    return new_syntax(exact)


@builtin("bool")
def to_boolean(scope: Scope, value: Result) -> Result:
    if isinstance(value, str):
        return {"true": True, "false": False}.get(fold(value), UNDEFINED)
    if isinstance(value, RelTime):
        return value.seconds != 0
    return value != 0 if isinstance(value, int | float) else ERROR
