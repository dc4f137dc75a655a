"""Functions over strings. Positions and order are those of the UTF-8 bytes."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable

from ..scopes import ListValue, Result, Scope
from ..values import ERROR, UNDEFINED, Value, fold, from_bytes, to_bytes
from .conversions import to_string
from .table import builtin

_DIGITS = b"0123456789"
_BLANKS = " \t\r\n\f\v"


def _joined(scope: Scope, separator: str, values: Iterable[Result]) -> str:
    texts = [to_string(scope, value) for value in values]
    scope.evaluation.spend_on_text(sum(map(len, texts)) + len(separator) * len(texts))
    text = separator.join(texts)
    return text if text.isascii() else from_bytes(to_bytes(text))  # halves of a character rejoin


@builtin("strcat", undefined=None)
def strcat(scope: Scope, *values: Result) -> Result:
    fault = next((value for value in values if isinstance(value, Value)), None)
    return fault or _joined(scope, "", values)


@builtin("join", undefined=None)
def join(scope: Scope, separator: Result = "", *values: Result) -> Result:
    if isinstance(separator, ListValue) and not values:
        separator, values = "", (separator,)
    if len(values) == 1 and isinstance(values[0], ListValue):
        values = tuple(values[0])
    if separator is ERROR or ERROR in values:
        return ERROR
    present = [value for value in values if value is not UNDEFINED]
    if not present and (values or separator is UNDEFINED):
        return UNDEFINED
    between = "" if separator is UNDEFINED else to_string(scope, separator)
    # No separator is written until there is some text before it.
    return _joined(scope, between, itertools.dropwhile(lambda value: value == "", present))


@builtin("toUpper")
def to_upper(scope: Scope, value: Result) -> Result:
    return from_bytes(to_bytes(to_string(scope, value)).upper())


@builtin("toLower")
def to_lower(scope: Scope, value: Result) -> Result:
    return fold(to_string(scope, value))


@builtin("substr", str, int, int)
def substr(scope: Scope, text: str, offset: int, length: int | None = None) -> Result:
    if isinstance(offset, bool) or isinstance(length, bool):
        return ERROR
    return from_bytes(to_bytes(text)[offset:][:length])


def _order(one: bytes, other: bytes) -> int:
    return (one > other) - (one < other)


@builtin("strcmp")
def strcmp(scope: Scope, one: Result, other: Result) -> Result:
    return _order(to_bytes(to_string(scope, one)), to_bytes(to_string(scope, other)))


@builtin("stricmp")
def stricmp(scope: Scope, one: Result, other: Result) -> Result:
    return strcmp(scope, to_lower(scope, one), to_lower(scope, other))


@builtin("split", str, str, undefined=ERROR)
def split(scope: Scope, text: str, delimiters: str = ", \t") -> Result:
    scope.evaluation.spend(len(text) + len(delimiters))
    marks = set(delimiters)
    items: list[str] = []
    word, last_delimiter = "", None
    for char in text:
        if char not in marks:
            word, last_delimiter = word + char, None
            continue
        if word:
            items.append(word)
            word = ""
        elif char == last_delimiter:
            items.append("")
        if char not in _BLANKS:
            last_delimiter = char
    return ListValue([*items, word] if word else items, scope)


@builtin("splitUserName", str, undefined=ERROR)
def split_user_name(scope: Scope, name: str) -> Result:
    return ListValue(name.partition("@")[::2], scope)


@builtin("splitSlotName", str, undefined=ERROR)
def split_slot_name(scope: Scope, name: str) -> Result:
    return ListValue(name.split("@", 1) if "@" in name else ("", name), scope)


def _version_order(scope: Scope, first: str, second: str) -> int:
    """The order of glibc's `strverscmp`: a run of digits that begins with 0 is a fraction."""
    one, other = to_bytes(first), to_bytes(second)
    scope.evaluation.spend(min(len(one), len(other)))
    pairs = enumerate(zip(one, other, strict=False))
    split_at = next((i for i, (a, b) in pairs if a != b), min(len(one), len(other)))
    shared = one[len(one[:split_at].rstrip(_DIGITS)) : split_at]  # the digits just before
    one, other = one[split_at:], other[split_at:]
    digits, other_digits = (len(rest) - len(rest.lstrip(_DIGITS)) for rest in (one, other))
    only_zeros_so_far = shared and not shared.strip(b"0")
    if only_zeros_so_far and bool(digits) != bool(other_digits):
        return -1 if digits else 1
    both_are_numbers = shared or (digits and other_digits)
    is_fraction = (shared or one).startswith(b"0") or (shared or other).startswith(b"0")
    if both_are_numbers and not is_fraction and digits != other_digits:
        return -1 if digits < other_digits else 1
    return _order(one, other)


def _add_version_test(name: str, judge: Callable[[int], Result]) -> None:
    @builtin(name)
    def compare(scope: Scope, one: Result, other: Result) -> Result:
        return judge(_version_order(scope, to_string(scope, one), to_string(scope, other)))


_add_version_test("versioncmp", lambda order: order)
_add_version_test("versionGT", lambda order: order > 0)
_add_version_test("versionGE", lambda order: order >= 0)
_add_version_test("versionLT", lambda order: order < 0)
_add_version_test("versionLE", lambda order: order <= 0)
_add_version_test("versionEQ", lambda order: order == 0)


@builtin("version_in_range", undefined=None)
def version_in_range(scope: Scope, version: Result, low: Result, high: Result) -> Result:
    if UNDEFINED in (low, high):
        return UNDEFINED
    if version is UNDEFINED or ERROR in (version, low, high):
        return ERROR
    middle, first, last = (to_string(scope, value) for value in (version, low, high))
    return _version_order(scope, first, middle) <= 0 <= _version_order(scope, last, middle)
