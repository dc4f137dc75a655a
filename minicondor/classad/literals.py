"""Constants as text, in both directions, without the parser."""

from __future__ import annotations

import math
import re
import time

from .errors import ClassAdException
from .tree import List, Node
from .values import (
    ERROR,
    INT_MAX,
    INT_MIN,
    UNDEFINED,
    AbsTime,
    RelTime,
    Scalar,
    from_bytes,
    to_bytes,
)

CONSTANTS: dict[str, Scalar] = {
    "true": True,
    "false": False,
    "undefined": UNDEFINED,
    "error": ERROR,
}
_NOT_FINITE = {'real("INF")': math.inf, 'real("-INF")': -math.inf, 'real("NaN")': math.nan}
_LETTERS = dict(zip(b"abfnrtv", b"\a\b\f\n\r\t\v", strict=True))
_ESCAPES = {
    **{byte: f"\\{byte:03o}" for byte in (*range(32), *range(127, 256))},
    **{byte: f"\\{letter:c}" for letter, byte in _LETTERS.items()},
    ord("\\"): "\\\\",
}

# Patterns stay text until `re` first needs them, which keeps this module quick to import.
STRING = r'"(?:[^"\\]++|\\(?s:.))*+"'
QUOTED_NAME = r"'(?:[^'\\]++|\\(?s:.))*+'"
COMMENT = r"//[^\n]*|/\*(?s:.*?)(?:\*/|\Z)"
_CONSTANT = rf"{STRING}|-?(?:\d*\.\d+|\d+)(?:[eE][-+]?\d+)?|(?i:true|false|undefined|error)"
_FLAT_LIST = rf"\{{ *+(?:(?:{_CONSTANT})(?: *, *(?:{_CONSTANT}))*+)? *\}}"


def quote(text: str) -> str:
    """A string as it is written in an expression."""
    return '"' + escape(text).replace('"', '\\"') + '"'


def unquote(text: str) -> str:
    """The string that a quoted string stands for."""
    if not re.fullmatch(STRING, text := text.strip()):
        raise ClassAdException(f"{text} is not one string in double quotes")
    return unescape(text[1:-1])


def escape(text: str) -> str:
    if text.isascii() and text.isprintable():
        return text.replace("\\", "\\\\")
    return to_bytes(text).decode("latin-1").translate(_ESCAPES)


def unescape(text: str) -> str:
    if "\\" not in text:
        return text
    return from_bytes(re.sub(rb"(?s)\\(?:([0-3][0-7]{0,2}|[4-7][0-7]?)|.)", _byte, to_bytes(text)))


def from_old_syntax(expression: str) -> str:
    """There a backslash is itself, unless it comes before a quote that does not end the text."""
    return re.sub(r'\\(?!"(?!$))', r"\\\\", expression) if "\\" in expression else expression


def _byte(escaped: re.Match[bytes]) -> bytes:
    last = escaped[0][-1]
    byte = int(escaped[1], 8) if escaped[1] else _LETTERS.get(last, last)
    if byte == 0:
        raise ClassAdException(r"a string cannot hold \0; write a backslash as \\")
    return bytes([byte])


def read_number(text: str) -> int | float:
    digits = text.removeprefix("-")
    if not digits.isdigit():
        return float(text)
    if digits[0] == "0" and digits != "0":
        raise ClassAdException("an integer cannot begin with 0")
    if len(digits) > len(str(INT_MAX)) or not INT_MIN <= int(text) <= INT_MAX:
        raise ClassAdException("this integer does not fit in 64 bits; write it as a real")
    return int(text)


def read_constant(text: str) -> Node | None:
    """What the text stands for, if it is plainly one constant or a flat list of them."""
    try:
        if re.fullmatch(_CONSTANT, text, re.ASCII):
            return _scalar(text)
        if text.startswith("{") and re.fullmatch(_FLAT_LIST, text, re.ASCII):
            return List(tuple(map(_scalar, re.findall(_CONSTANT, text, re.ASCII))))
    except ClassAdException:
        return None  # the parser will say where the fault is
    return _NOT_FINITE.get(text)


def _scalar(text: str) -> Scalar:
    if text[0] == '"':
        return unescape(text[1:-1])
    return CONSTANTS[text.lower()] if text[0].isalpha() else read_number(text)


def write_scalar(value: Scalar) -> str:
    """New syntax that reads back as exactly this value."""
    match value:
        case str():
            return quote(value)
        case bool():
            return "true" if value else "false"
        case float() if not math.isfinite(value):
            return 'real("NaN")' if math.isnan(value) else f'real("{value:G}")'
        case int() | float():
            return repr(value)
        case AbsTime():
            return f'absTime("{write_time(value)}")'
        case RelTime(seconds):
            return f'relTime("{write_time(value)}")' if seconds % 1 == 0 else f"relTime({seconds})"
    return value.name.lower()


def write_time(value: AbsTime | RelTime) -> str:
    if isinstance(value, AbsTime):
        clock = time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(value.seconds + value.offset))
        hours, minutes = divmod(abs(value.offset) // 60, 60)
        return f"{clock}{'+' if value.offset > 0 else '-'}{hours:02}:{minutes:02}"
    minutes, seconds = divmod(int(abs(value.seconds)), 60)
    hours, minutes = divmod(minutes, 60)
    days, hours = divmod(hours, 24)
    text = f"{seconds:02}"
    if days:
        text = f"{days}+{hours:02}:{minutes:02}:{text}"
    elif hours:
        text = f"{hours:02}:{minutes:02}:{text}"
    elif minutes:
        text = f"{minutes:02}:{text}"
    return "-" + text if value.seconds < 0 else text
