"""What each operator does to values that are already evaluated."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import Any

from .scopes import ListValue, Result, Scope, kinds_of
from .values import (
    ERROR,
    INT_MAX,
    UNDEFINED,
    AbsTime,
    RelTime,
    Value,
    abs_time,
    error_because,
    fold,
    rel_time,
    to_bytes,
    truth,
    wrap,
)

Binary = Callable[[Any, Any], Result]
_NUMBERS = (bool, int, float)

COMPARISONS: dict[str, Callable[[Any, Any], bool]] = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


def type_mismatch(left: Result, right: Result | None = None) -> Value:
    """The result for operands that an operator cannot use: error outranks undefined."""
    if left is ERROR or right is ERROR:
        return ERROR
    if left is UNDEFINED or right is UNDEFINED:
        return UNDEFINED
    operands = [left] if right is None else [left, right]
    return error_because(f"an operator cannot take {kinds_of(operands)}")


def _comparison(test: Callable[[Any, Any], bool]) -> Binary:
    def compare(left: Any, right: Any) -> Result:
        kind, other_kind = type(left), type(right)
        if kind is str and other_kind is str:
            if left.isascii() and right.isascii():
                return test(left.lower(), right.lower())
            return test(to_bytes(left).lower(), to_bytes(right).lower())
        if kind in _NUMBERS and other_kind in _NUMBERS:
            if kind is float or other_kind is float:
                return test(float(left), float(right))
            return test(left, right)
        if kind is other_kind and kind in (AbsTime, RelTime):
            return test(left.seconds, right.seconds)
        return type_mismatch(left, right)

    return compare


def identical(left: Result, right: Result) -> bool | Value:
    if isinstance(left, Scope) and isinstance(right, Scope):
        return type_mismatch(left, right)
    if type(left) is not type(right):
        return False
    if isinstance(left, RelTime) and isinstance(right, RelTime):
        return left.seconds == right.seconds
    return type_mismatch(left, right) if isinstance(left, ListValue) else left == right


def _not_identical(left: Result, right: Result) -> Result:
    same = identical(left, right)
    return same if same is ERROR else not same


def _arithmetic(
    on_integers: Callable[[int, int], int],
    on_reals: Callable[[float, float], float] | None,
    on_times: Binary = type_mismatch,
) -> Binary:
    def calculate(left: Any, right: Any) -> Result:
        kind, other_kind = type(left), type(right)
        if kind not in _NUMBERS or other_kind not in _NUMBERS:
            return on_times(left, right)
        if kind is float or other_kind is float:
            real = on_reals(float(left), float(right)) if on_reals else math.inf
            return error_because("arithmetic on reals has no result") if real == math.inf else real
        try:
            return wrap(on_integers(left, right))
        except ZeroDivisionError:
            return error_because("division by zero")

    return calculate


def divide_integers(left: int, right: int) -> int:
    quotient = abs(left) // abs(right)
    return min(quotient, INT_MAX) if (left < 0) == (right < 0) else -quotient


def _remainder(left: int, right: int) -> int:
    remainder = abs(left) % abs(right)
    return -remainder if left < 0 else remainder


def _divide_reals(left: float, right: float) -> float:
    return left / right if right else left * math.copysign(math.inf, right)


def _add_times(left: Result, right: Result) -> Result:
    match left, right:
        case (AbsTime(moment, offset), RelTime(length)) | (
            RelTime(length),
            AbsTime(moment, offset),
        ):
            return abs_time(moment + int(length), offset)
        case RelTime(one), RelTime(other):
            return rel_time(one + other)
    return type_mismatch(left, right)


def _subtract_times(left: Result, right: Result) -> Result:
    match left, right:
        case AbsTime(moment, offset), RelTime(length):
            return abs_time(moment - int(length), offset)
        case (AbsTime(one), AbsTime(other)) | (RelTime(one), RelTime(other)):
            return rel_time(one - other)
    return type_mismatch(left, right)


def _multiply_time(left: Any, right: Any) -> Result:
    length, factor = (left, right) if isinstance(left, RelTime) else (right, left)
    if isinstance(length, RelTime) and type(factor) in (int, float):
        return rel_time(length.seconds * factor)
    return type_mismatch(left, right)


def _divide_time(left: Any, right: Any) -> Result:
    if isinstance(left, RelTime) and type(right) in (int, float):
        return rel_time(_divide_reals(left.seconds, right))
    return type_mismatch(left, right)


def _bitwise(combine: Callable[[int, int], int]) -> Binary:
    def calculate(left: Result, right: Result) -> Result:
        if type(left) is int and type(right) is int:
            return wrap(combine(left, right))
        return type_mismatch(left, right)

    return calculate


def subscript(base: Result, position: Result) -> Result:
    if isinstance(base, ListValue) and type(position) is int:
        if 0 <= position < len(base):
            return base[position]
        return error_because(f"a list of {len(base)} has no item {position}")
    if isinstance(base, Scope) and isinstance(position, str):
        base.evaluation.spend_on_text(len(position))
        value = base.own(fold(position))
        return UNDEFINED if value is None else value
    return type_mismatch(base, position)


def select(base: Result, key: str) -> Result:
    if isinstance(base, Scope):
        value = base.find(key)
        return UNDEFINED if value is None else value
    if isinstance(base, ListValue):
        return ListValue([select(item, key) for item in base], base.scope)
    return type_mismatch(base)


def _negate(value: Result) -> Result:
    if type(value) is int:
        return wrap(-value)
    if isinstance(value, RelTime):
        return RelTime(-value.seconds)
    return -value if isinstance(value, float) else type_mismatch(value)


def _not(value: Result) -> Result:
    condition = truth(value)
    return not condition if isinstance(condition, bool) else condition


UNARY: dict[str, Callable[[Any], Result]] = {
    "-": _negate,
    "+": lambda value: value if type(value) in (int, float, RelTime) else type_mismatch(value),
    "!": _not,
    "~": lambda value: ~value if type(value) is int else type_mismatch(value),
}

# `&&`, `||` and `?:` choose what to evaluate, so they are in the compiler.
BINARY: dict[str, Binary] = {
    **{symbol: _comparison(test) for symbol, test in COMPARISONS.items()},
    "is": identical,
    "isnt": _not_identical,
    "+": _arithmetic(operator.add, operator.add, _add_times),
    "-": _arithmetic(operator.sub, operator.sub, _subtract_times),
    "*": _arithmetic(operator.mul, operator.mul, _multiply_time),
    "/": _arithmetic(divide_integers, _divide_reals, _divide_time),
    "%": _arithmetic(_remainder, None),
    "&": _bitwise(operator.and_),
    "|": _bitwise(operator.or_),
    "^": _bitwise(operator.xor),
    "<<": _bitwise(lambda bits, count: bits << count % 64),
    ">>": _bitwise(lambda bits, count: bits >> count % 64),
    ">>>": _bitwise(lambda bits, count: bits % 2**64 >> count % 64),
}
