"""The simple values of the language, and the world that `time()` and `random()` see."""

from __future__ import annotations

import enum
import time
from collections.abc import Callable
from typing import Final, NamedTuple, TypeAlias

from .errors import note_error

INT_MIN = -(2**63)
INT_MAX = 2**63 - 1
_DAY = 86_400
_YEAR_1, _YEAR_10000 = -62_135_596_800, 253_402_300_800


class Value(enum.Enum):
    """The two values that Python has no type for."""

    Error = 1
    Undefined = 2


ERROR: Final = Value.Error
UNDEFINED: Final = Value.Undefined


class AbsTime(NamedTuple):
    """A moment, and how many seconds east of UTC its clock is."""

    seconds: int
    offset: int


class RelTime(NamedTuple):
    """A length of time."""

    seconds: float


Scalar: TypeAlias = bool | int | float | str | Value | AbsTime | RelTime
SCALAR_TYPES = frozenset({bool, int, float, str, Value, AbsTime, RelTime})


class World(NamedTuple):
    """A clock in seconds since 1970, and a source of numbers in [0, 1)."""

    now: Callable[[], float]
    random: Callable[[], float]


def _real_random() -> float:
    import random

    return random.random()


REAL_WORLD = World(time.time, _real_random)


def error_because(reason: str) -> Value:
    """For where an error begins, and not where one is passed on, so that its cause is kept."""
    note_error(reason)
    return ERROR


def wrap(number: int) -> int:
    """An integer as 64-bit arithmetic leaves it."""
    return (number - INT_MIN) % 2**64 + INT_MIN


def abs_time(seconds: float, offset: float) -> AbsTime | Value:
    """The moment, or error if no calendar could show it."""
    if _YEAR_1 + _DAY <= seconds < _YEAR_10000 - _DAY and abs(offset) < _DAY:
        return AbsTime(int(seconds), int(offset))
    return ERROR


def rel_time(seconds: float) -> RelTime | Value:
    return RelTime(float(seconds)) if abs(seconds) <= INT_MAX else ERROR


def truth(value: object) -> bool | Value:
    """A value used as a condition: numbers count, and other types are an error."""
    if isinstance(value, int | float):
        return value != 0
    if isinstance(value, Value):
        return value
    return error_because("a condition is neither a boolean nor a number")


def to_bytes(text: str) -> bytes:
    """The bytes that a string stands for, which is what the language counts and compares."""
    try:
        return text.encode("utf-8", "surrogateescape")
    except UnicodeEncodeError:  # half of a surrogate pair, which JSON can carry
        return text.encode("utf-8", "surrogatepass")


def from_bytes(data: bytes) -> str:
    return data.decode("utf-8", "surrogateescape")


def fold(text: str) -> str:
    """Lower case as the language knows it: in ASCII only."""
    return text.lower() if text.isascii() else from_bytes(to_bytes(text).lower())
