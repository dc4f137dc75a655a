"""Moments and lengths of time."""

from __future__ import annotations

import calendar
import re
import time
from datetime import datetime, timedelta, timezone

from ..attributes import Attributes
from ..scopes import Result, Scope
from ..values import ERROR, AbsTime, RelTime, Value, abs_time, rel_time
from .conversions import to_integer
from .table import builtin

_MOMENT = re.compile(r"\D*+(\d{4})" + r"\D*+(\d\d)?" * 5 + r"\D*+", re.ASCII)
_ZONE = re.compile(r"(?:[zZ]|([-+])(\d\d):?(\d\d))$", re.ASCII)
_LENGTH = re.compile(
    r"(-)?\s*+(?:(\d{1,15})\s*+[+dD])?\s*+(?:(\d{1,15})\s*+(?:[hH]|:(?=.*[:mM])))?"
    r"\s*+(?:(\d{1,15})\s*+[:mM])?\s*+(?:(\d{1,18}(?:\.\d*+)?|\.\d++)\s*+[sS]?)?",
    re.ASCII,
)


@builtin("time")
def now(scope: Scope) -> int:
    return int(scope.evaluation.world.now())


def _local(seconds: float) -> AbsTime | Value:
    moment = abs_time(seconds, 0)
    if isinstance(moment, Value):
        return moment
    return AbsTime(moment.seconds, time.localtime(moment.seconds).tm_gmtoff)


@builtin("absTime", undefined=None)
def absolute_time(scope: Scope, when: Result | None = None, offset: Result | None = None) -> Result:
    match when:
        case None:
            return _local(now(scope))
        case str():
            return _read_moment(when)
        case AbsTime() | Value():
            return when
    seconds, east = _seconds(when), _seconds(offset)
    if seconds is not None and offset is None:
        return _local(seconds)
    return ERROR if seconds is None or east is None else abs_time(seconds, east)


def _seconds(value: Result | None) -> float | None:
    if isinstance(value, RelTime):
        return value.seconds
    return value if isinstance(value, int | float) and not isinstance(value, bool) else None


def _read_moment(text: str) -> AbsTime | Value:
    text = text.strip()
    zone = _ZONE.search(text)
    if not (found := _MOMENT.fullmatch(text[: zone.start()] if zone else text)):
        return ERROR
    year, month, day, hour, minute, second = (int(field or 0) for field in found.groups())
    if not (year and month <= 12 and day <= 31 and hour < 24 and minute < 60 and second < 62):
        return ERROR
    clock = (year, month or 1, day or 1, hour, minute, second)
    if zone is None:
        return _local(time.mktime((*clock, 0, 0, -1)))
    east = int(zone[2] or 0) * 3600 + int(zone[3] or 0) * 60
    east = -east if zone[1] == "-" else east
    return abs_time(calendar.timegm(clock) - east, east)


@builtin("relTime")
def relative_time(scope: Scope, length: Result) -> Result:
    seconds = length.seconds if isinstance(length, AbsTime) else _seconds(length)
    if seconds is not None:
        return rel_time(seconds)
    if not (isinstance(length, str) and (found := _LENGTH.fullmatch(length.strip()))):
        return ERROR
    days, hours, minutes, seconds = (float(field or 0) for field in found.groups()[1:])
    total = ((days * 24 + hours) * 60 + minutes) * 60 + seconds
    return rel_time(-total if found[1] else total)


@builtin("interval", undefined=ERROR)
def interval(scope: Scope, length: Result) -> Result:
    total = to_integer(scope, length)
    if isinstance(total, Value):
        return ERROR
    minutes, seconds = divmod(abs(total), 60)
    hours, minutes = divmod(minutes, 60)
    days, hours = divmod(hours, 24)
    text = f"{days}+{hours:02}:{minutes:02}:{seconds:02}".lstrip("0+:") or "0"
    return "-" + text if total < 0 else text


_CLOCK_FIELDS = ("Year", "Month", "Day", "Hours", "Minutes", "Seconds")


@builtin("splitTime", int | float | AbsTime | RelTime | Scope, undefined=ERROR)
def split_time(scope: Scope, when: float | AbsTime | RelTime | Scope) -> Result:
    if isinstance(when, Scope):
        return when
    fields: dict[str, str | float]
    if isinstance(when, RelTime):
        minutes, seconds = divmod(abs(when.seconds), 60)
        hours, minutes = divmod(int(minutes), 60)
        parts = [*divmod(hours, 24), minutes, seconds]
        if when.seconds < 0:  # the first part that is not zero has the sign
            parts[next(place for place, part in enumerate(parts) if part)] *= -1
        names = "Days", "Hours", "Minutes", "Seconds"
        fields = {"Type": "RelativeTime", **dict(zip(names, parts, strict=True))}
    else:
        moment = when if isinstance(when, AbsTime) else _local(when)
        if isinstance(moment, Value) or isinstance(when, bool):
            return ERROR
        clock = dict(zip(_CLOCK_FIELDS, time.gmtime(moment.seconds + moment.offset), strict=False))
        fields = {"Type": "AbsoluteTime", **clock, "Offset": moment.offset}
    ad = Attributes()
    for name, value in fields.items():
        ad._store(name, value)
    return scope.inner(ad)


def _join_time(parts: Scope) -> AbsTime | Value:
    """The moment that `splitTime` made this ad from."""
    numbers = [parts.own(name.lower()) for name in (*_CLOCK_FIELDS, "Offset")]
    if len(whole := [each for each in numbers if type(each) is int]) < len(numbers):
        return ERROR
    *clock, east = whole
    try:
        return abs_time(calendar.timegm(tuple(clock)) - east, east)
    except (ValueError, OverflowError):
        return ERROR


@builtin("formatTime", int | float | AbsTime | Scope, str, undefined=ERROR)
def format_time(
    scope: Scope, given: float | AbsTime | Scope | None = None, form: str = "%c"
) -> Result:
    if isinstance(when := _join_time(given) if isinstance(given, Scope) else given, Value):
        return ERROR
    moment = when if isinstance(when, AbsTime) else _local(now(scope) if when is None else when)
    if isinstance(moment, Value) or isinstance(when, bool):
        return ERROR
    if isinstance(when, AbsTime):
        clock = datetime.fromtimestamp(when.seconds, timezone(timedelta(seconds=when.offset)))
    else:
        clock = datetime.fromtimestamp(moment.seconds).astimezone()

    def field(found: re.Match[str]) -> str:
        scope.evaluation.spend(25)
        return str(moment.seconds) if found[0] == "%s" else clock.strftime(found[0])

    # Field by field, because the rest of the form need not be valid UTF-8. Python's own %f is out.
    return re.sub(r"%[-_0^#]?[0-9]{0,2}[EO]?[A-Za-eg-z%+]", field, form)
