"""Rounding, powers and chance."""

from __future__ import annotations

import math
from collections.abc import Callable

from ..operators import divide_integers
from ..scopes import ListValue, Result, Scope
from ..values import ERROR, Value, wrap
from .conversions import to_real, whole
from .table import builtin

_NEGLIGIBLE_STEP = 1e-8


def _add_rounding(names: str, to_whole: Callable[[float], int]) -> None:
    @builtin(names, undefined=ERROR)
    def rounded(scope: Scope, value: Result) -> Result:
        if type(value) is int:
            return value
        real = to_real(scope, value)
        return whole(to_whole(real)) if isinstance(real, float) and math.isfinite(real) else ERROR


_add_rounding("floor", math.floor)
_add_rounding("ceiling ceil", math.ceil)
_add_rounding("round", round)


@builtin("pow", undefined=ERROR)
def power(scope: Scope, base: Result, exponent: Result) -> Result:
    if type(base) is int and type(exponent) is int and exponent >= 0:
        scope.evaluation.spend(exponent.bit_length())
        return wrap(pow(base, exponent, 2**64))
    x, y = to_real(scope, base), to_real(scope, exponent)
    if isinstance(x, Value) or isinstance(y, Value):
        return ERROR
    try:
        return math.pow(x, y)
    except (OverflowError, ValueError):
        if x < 0 and not y.is_integer():
            return math.nan
        return math.copysign(math.inf, x) if y % 2 == 1 else math.inf


@builtin("quantize", undefined=ERROR)
def quantize(scope: Scope, value: Result, step: Result) -> Result:
    real = to_real(scope, value)
    if isinstance(real, Value):
        return ERROR
    if isinstance(step, ListValue):
        sizes, step = step, 0  # beyond the last size, that size is the step
        for size in sizes:
            real_size = to_real(scope, size)
            if isinstance(real_size, Value):
                return ERROR
            if real_size >= real:
                return size
            step = size
    real_step = to_real(scope, step)
    if isinstance(real_step, Value):
        return ERROR
    if abs(real_step) <= _NEGLIGIBLE_STEP:
        return value
    if type(value) is int and type(step) is int:
        return wrap(divide_integers(wrap(value + step - 1), step) * step)
    multiples = real / real_step
    if math.isfinite(multiples):
        multiples = math.copysign(math.ceil(multiples), multiples)
    return multiples * real_step


@builtin("random", int | float, undefined=ERROR)
def random(scope: Scope, limit: float = 1.0) -> Result:
    if isinstance(limit, bool) or not 0 < limit < math.inf:
        return ERROR
    drawn = scope.evaluation.world.random() * limit
    return min(int(drawn), limit - 1) if isinstance(limit, int) else drawn
