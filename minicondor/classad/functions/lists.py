"""Functions over lists."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator

from ..operators import BINARY, COMPARISONS, identical
from ..program import Program
from ..scopes import Context, ListValue, Result, Scope
from ..values import ERROR, UNDEFINED, Value, to_bytes, truth
from .reflection import attribute_named
from .table import builtin

_COMPARISONS = {symbol: BINARY[symbol] for symbol in (*COMPARISONS, "is", "isnt")}


@builtin("size", str | ListValue | Scope)
def size(scope: Scope, value: str | ListValue | Scope) -> Result:
    if isinstance(value, Scope):
        count = 0 if value.ad is None else len(value.ad)
        scope.evaluation.spend(count // 4)
        return count
    return len(to_bytes(value) if isinstance(value, str) else value)


def _add_summary(name: str, summarise: Callable[[list[float]], Result], if_empty: Result) -> None:
    @builtin(name, ListValue)
    def summary(scope: Scope, items: ListValue) -> Result:
        present = [item for item in items if item is not UNDEFINED]
        numbers = [item for item in present if isinstance(item, int | float)]
        if len(numbers) < len(present):
            return ERROR
        return summarise(numbers) if numbers else if_empty


def _total(numbers: list[float]) -> Result:
    return functools.reduce(BINARY["+"], numbers)  # type: ignore[arg-type]


def _real_if_any_is(chosen: float, numbers: list[float]) -> float:
    if len(numbers) == 1:
        return chosen
    return float(chosen) if float in map(type, numbers) else int(chosen)


_add_summary("sum", _total, 0)
_add_summary("avg", lambda numbers: BINARY["/"](_total(numbers), float(len(numbers))), 0)
_add_summary("min", lambda numbers: _real_if_any_is(min(numbers), numbers), UNDEFINED)
_add_summary("max", lambda numbers: _real_if_any_is(max(numbers), numbers), UNDEFINED)


@builtin("member", object, ListValue)
def member(scope: Scope, value: Result, items: ListValue) -> Result:
    if isinstance(value, ListValue | Scope):
        return ERROR
    return True in _compared(scope, "==", items, value)


@builtin("identicalMember", undefined=None)
def identical_member(scope: Scope, value: Result, items: Result) -> Result:
    if items is UNDEFINED:
        return UNDEFINED
    if not isinstance(items, ListValue) or isinstance(value, ListValue | Scope):
        return ERROR
    return any(identical(item, value) is True for item in items)


def _compared(scope: Scope, symbol: str, items: ListValue, value: Result) -> Iterator[Result]:
    compare = _COMPARISONS[symbol]
    for item in items:
        if isinstance(value, str):
            scope.evaluation.spend_on_text(len(value))
        yield compare(item, value)


def _add_quantifier(name: str, decisive: bool) -> None:
    @builtin(name, undefined=None)
    def quantified(scope: Scope, symbol: Result, items: Result, value: Result) -> Result:
        if not isinstance(symbol, str) or symbol not in _COMPARISONS:
            return UNDEFINED if symbol is UNDEFINED else ERROR
        if not isinstance(items, ListValue):
            return UNDEFINED if items is UNDEFINED else ERROR
        for outcome in _compared(scope, symbol, items, value):
            if isinstance(outcome, Value):
                return ERROR if outcome is ERROR else False
            if outcome is decisive:
                return decisive
        return not decisive


_add_quantifier("anyCompare", decisive=True)
_add_quantifier("allCompare", decisive=False)


@builtin("evalInEachContext", lazy=True)
def eval_in_each_context(scope: Scope, expression: Program, ads: Program) -> Result:
    contexts = scope.evaluate(ads)
    if not isinstance(contexts, ListValue):
        return UNDEFINED if contexts is UNDEFINED else ERROR
    named = attribute_named(scope, expression)
    program = expression if named is None else named
    results = []
    for context in contexts:
        scope.evaluation.spend(10 + program.cost)
        if isinstance(context, Scope):
            results.append(
                Context(context.ad, scope.evaluation, context.outer, context.target).evaluate(
                    program
                )
            )
        else:
            results.append(UNDEFINED if context is UNDEFINED else ERROR)
    return ListValue(results, scope)


@builtin("countMatches", lazy=True)
def count_matches(scope: Scope, expression: Program, ads: Program) -> Result:
    results = eval_in_each_context(scope, expression, ads)
    if isinstance(results, ListValue):
        return sum(truth(result) is True for result in results)
    return 0 if results is UNDEFINED else ERROR
