"""Numbers and truth values, which may be written as ClassAd expressions.

Nearly all of them are plain, so the ClassAd parser is loaded only for those that are not.
"""

import math
import re
from typing import TYPE_CHECKING

from minicondor.errors import MinicondorError

if TYPE_CHECKING:
    from minicondor.classad import ExprTree

_INTEGER = re.compile(r"[-+]?[0-9]{1,18}")
_REAL = re.compile(r"[-+]?([0-9]{1,30}\.[0-9]*|\.[0-9]+)")
_PLAIN_BACKSLASH = re.compile(r'\\(?!"(?!$))')
_TRUTH = {"true": True, "yes": True, "false": False, "no": False}
_CLOCK_OR_CHANCE = re.compile(r"\b(\w*time|random|eval)\s*\(|\bCurrentTime\b", re.IGNORECASE)


def may_vary(text: str) -> bool:
    """Whether, as an expression, it could have another value the next time."""
    return _CLOCK_OR_CHANCE.search(text) is not None


def to_expression(text: str) -> "ExprTree":
    """These files have ClassAds' old syntax, in which a backslash escapes only a quote."""
    from minicondor.classad import ExprTree

    return ExprTree(_PLAIN_BACKSLASH.sub(r"\\\\", text) if "\\" in text else text)


def evaluate(text: str) -> object:
    """The value of an expression, or None if it is not one."""
    if _INTEGER.fullmatch(text):
        return int(text)
    if _REAL.fullmatch(text):
        return float(text)
    from minicondor.classad import Value

    try:
        value = to_expression(text).eval()
    except MinicondorError:
        return None
    return None if isinstance(value, Value) else value


def to_number(text: str) -> int | float | None:
    value = evaluate(text.strip())
    if isinstance(value, int):
        return int(value)
    return value if isinstance(value, float) and math.isfinite(value) else None


def to_integer(text: str) -> int | None:
    """A real number counts only if it is whole."""
    number = to_number(text)
    return int(number) if number is not None and number == int(number) else None


def to_boolean(text: str) -> bool | None:
    truth = _TRUTH.get(text.strip().lower())
    if truth is None and (number := to_number(text)) is not None:
        return number != 0
    return truth
