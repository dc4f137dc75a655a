"""Functions over lists that are written inside one string, such as "a, b, c"."""

from __future__ import annotations

from collections.abc import Callable

from ..scopes import Result, Scope
from ..values import ERROR, UNDEFINED, fold
from .conversions import leading_number, whole
from .table import builtin

DELIMITERS = ", "


def _pieces(scope: Scope, text: str, delimiters: str) -> list[str]:
    if not delimiters:
        return [text]
    scope.evaluation.spend(len(text) // 2 + len(delimiters))
    first = delimiters[0]
    return text.translate(dict.fromkeys(map(ord, delimiters), first)).split(first)


def items_of(scope: Scope, text: str, delimiters: str) -> list[str]:
    trimmed = [piece.strip(" \t\r\n\f\v") for piece in _pieces(scope, text, delimiters)]
    return list(filter(None, trimmed))


@builtin("stringListSize", str, str, undefined=ERROR)
def size(scope: Scope, text: str, delimiters: str = DELIMITERS) -> Result:
    return len(items_of(scope, text, delimiters))


def _add_summary(name: str, summarise: Callable[[list[float]], float], if_empty: Result) -> None:
    @builtin(name, str, str, undefined=ERROR)
    def summary(scope: Scope, text: str, delimiters: str = DELIMITERS) -> Result:
        items = items_of(scope, text, delimiters)
        scope.evaluation.spend(10 * len(items))
        numbers = [number for item in items if (number := leading_number(item)) is not None]
        if len(numbers) < len(items):
            return ERROR
        if not numbers:
            return if_empty
        all_integers = not "".join(items).strip("+-0123456789")
        return whole(summarise(numbers)) if all_integers else summarise(numbers)


_add_summary("stringListSum", sum, 0.0)
_add_summary("stringListAvg", lambda numbers: sum(numbers) / len(numbers), 0.0)
_add_summary("stringListMin", min, UNDEFINED)
_add_summary("stringListMax", max, UNDEFINED)


def _add_test(name: str, subset: bool, spelled: Callable[[str], str]) -> None:
    @builtin(name, undefined=None)
    def test(scope: Scope, sought: Result, text: Result, delimiters: Result = UNDEFINED) -> Result:
        given = (sought, text, delimiters)
        if not all(value is UNDEFINED or isinstance(value, str) for value in given):
            return ERROR
        if sought is UNDEFINED and text is UNDEFINED:
            return UNDEFINED
        one, other = (value if isinstance(value, str) else "" for value in (sought, text))
        marks = delimiters if isinstance(delimiters, str) else DELIMITERS + "\t"
        wanted = items_of(scope, one, marks) if subset else [one]
        if one and not wanted:
            return False
        return set(map(spelled, wanted)) <= set(map(spelled, items_of(scope, other, marks)))


_add_test("stringListMember", False, str)
_add_test("stringListIMember", False, fold)
_add_test("stringListSubsetMatch", True, str)
_add_test("stringListISubsetMatch", True, fold)


@builtin("stringListsIntersect", str, str, str, error_first=True)
def intersect(scope: Scope, one: str, other: str, delimiters: str = DELIMITERS) -> Result:
    delimiters = delimiters or DELIMITERS
    common = set(_pieces(scope, one, delimiters)) & set(_pieces(scope, other, delimiters))
    return bool(common - {""})
