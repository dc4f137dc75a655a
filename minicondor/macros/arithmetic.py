"""Numbers and truth values, which may be written as ClassAd expressions.

Nearly all of them are plain, so the ClassAd parser is loaded only for those that are not.
"""

import math
import re

from minicondor.errors import MinicondorError

_INTEGER = re.compile(r"[-+]?[0-9]{1,18}")
_REAL = re.compile(r"[-+]?([0-9]{1,30}\.[0-9]*|\.[0-9]+)")
_TRUTH = {"true": True, "yes": True, "false": False, "no": False}


def evaluate(text: str) -> object:
    """The value of an expression, or None if it is not one."""
    if _INTEGER.fullmatch(text):
        return int(text)
    if _REAL.fullmatch(text):
        return float(text)
    from minicondor.classad import ExprTree, Value

    try:
        value = ExprTree(text).eval()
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
