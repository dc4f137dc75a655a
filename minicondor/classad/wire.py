"""Ads as JSON-ready dictionaries, for messages and stores.

A boolean, an integer, a finite real or a string travels as itself, and undefined as None. Anything
else, a string that is not valid UTF-8 included, travels as `{"expr": "<new syntax>"}` and is not
parsed until somebody needs it.
"""

from __future__ import annotations

import math
import sys
from collections.abc import Callable, Sequence
from typing import Any

from .ad import ClassAd, ExprTree, to_stored
from .attributes import USUAL_KEY, Stored, key_of
from .errors import ClassAdException
from .literals import write_scalar
from .program import Program, Unparsed, unparsed
from .unparser import is_plain_name
from .values import INT_MAX, INT_MIN, UNDEFINED

_PLAIN = frozenset({bool, int, float, str})


def to_wire(ad: ClassAd, *, own_only: bool = False) -> dict[str, Any]:
    values: dict[str, Any] = ad._own() if own_only else ad._visible()
    encoded = [
        value
        if (kind := type(value)) is int or kind is bool or (kind is str and value.isascii())
        else _encode(value)
        for value in values.values()
    ]
    return dict(zip(ad._names(values), encoded, strict=True))


def _encode(value: Stored) -> object:
    if isinstance(value, Program):
        return {"expr": value.text}
    if value is UNDEFINED:
        return None
    if isinstance(value, float) and math.isfinite(value):
        return value
    if isinstance(value, str) and value.encode(errors="replace").decode() == value:
        return value
    return {"expr": write_scalar(value)}


def from_wire(encoded: dict[str, Any]) -> ClassAd:
    if not isinstance(encoded, dict):
        raise ClassAdException(f"an ad must be an object, not {type(encoded).__name__}")
    values = [value if type(value) in _PLAIN else _decode(value) for value in encoded.values()]
    try:
        return ClassAd._made_of(dict(zip(map(USUAL_KEY.__getitem__, encoded), values, strict=True)))
    except KeyError:  # a name that is new here, or spelled in another way
        ad = ClassAd()
    for name, value in zip(encoded, values, strict=True):
        if not (isinstance(name, str) and name):
            raise ClassAdException(f"{name!r} is not an attribute name")
        ad._store(name, value)
    return ad


def _decode(value: object) -> Stored:
    if value is None:
        return UNDEFINED
    if isinstance(value, dict) and len(value) == 1 and isinstance(text := value.get("expr"), str):
        program = unparsed(text)
        return program if isinstance(program, Unparsed) else to_stored(ExprTree._of(program))
    raise ClassAdException(
        f'an attribute must be a constant or {{"expr": "<text>"}}, not this {type(value).__name__}'
    )


def projector(names: Sequence[str] | None) -> Callable[[ClassAd], ClassAd]:
    """What copies the named attributes, or all, and those that they refer to, out of an ad."""
    if not names:
        return ClassAd.copy
    keys = [sys.intern(key_of(name)) for name in names]
    return lambda ad: ad._closure(keys)


def strings_holding(ad: ClassAd, part: str) -> list[tuple[str, str]]:
    """The names and values of the attributes that are strings with this part in them."""
    found = {key: text for key, text in ad._visible().items() if type(text) is str and part in text}
    return list(zip(ad._names(found), found.values(), strict=True))


def check(ad: ClassAd) -> None:
    """Raise ClassAdException unless each of the ad's own attributes is valid and can be stored."""
    values = ad._own()
    for name, value in zip(ad._names(values), values.values(), strict=True):
        if not is_plain_name(name):
            raise ClassAdException(
                f"{name!r} is not an attribute name: use letters, digits and _, "
                "begin with a letter or _, and avoid keywords such as true"
            )
        if isinstance(value, int) and not INT_MIN <= value <= INT_MAX:
            raise ClassAdException(f"attribute {name}: the integer does not fit in 64 bits")
        if isinstance(value, Unparsed) and isinstance(value.parsed, str):
            raise ClassAdException(f"attribute {name}: {value.parsed}")


def warm_up() -> None:
    """Load and build now all that is otherwise left until needed, for a process that will fork."""

    # Lark compiles a lexer for each parser state on first use, so this visits most of them.
    ad = ClassAd("""[
        a = (MY.b[0] ?: c + -c + 1.5 * .d << 2 >= 3) == 'e' & 1 ^ 2 | 3 && !f() || e ? 1 : 2;
        b = { random(), regexp("a" "+", "a"), true, absTime(0) };
        c = b[1]; d = b[3]; e = [g = 1;].g
    ]""")
    for name in ad:
        ad.eval(name)
    from_wire(to_wire(ad)).printOld()
