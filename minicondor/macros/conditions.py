"""`if`, `elif`, `else` and `endif`."""

import operator
import re
from collections.abc import Callable

from minicondor.macros.arithmetic import to_boolean
from minicondor.macros.source import SourceError, SourceLocation, Warn, not_portable
from minicondor.macros.table import Macros
from minicondor.macros.template import NAME

# The release of HTCondor whose language this is, for `if version >= 9.0`.
LANGUAGE_VERSION = (25, 7, 2)

_COMPARISONS: dict[str, Callable[[tuple[int, ...], tuple[int, ...]], bool]] = {
    "<": operator.lt,
    "<=": operator.le,
    "==": operator.eq,
    "!=": operator.ne,
    ">=": operator.ge,
    ">": operator.gt,
}
_VERSION = re.compile(r"version\s*([<>]=?|[=!]=)\s*(\d{1,9}(?:\.\d{1,9}){0,2})", re.IGNORECASE)
_DEFINED = re.compile(r"defined(?:\s+(.*))?", re.IGNORECASE | re.DOTALL)
_SIMPLE = re.compile(r"[-+]?[\w.]+")


def holds(condition: str, macros: Macros, place: SourceLocation, warn: Warn) -> bool:
    if not condition:
        raise SourceError("the condition is missing")
    text = macros.expand(condition).strip()
    negated = text.startswith("!")
    test = text.removeprefix("!").strip()
    if not test:
        return negated
    if match := _DEFINED.fullmatch(test):
        return _is_defined(match[1] or "", macros) != negated
    if match := _VERSION.fullmatch(test):
        version = tuple(map(int, match[2].split(".")))
        return _COMPARISONS[match[1]](LANGUAGE_VERSION[: len(version)], version) != negated
    simple = _SIMPLE.fullmatch(test)
    truth = to_boolean(test if simple else text)
    if truth is None:
        raise SourceError(
            f"{text[:60]!r} is neither true nor false; write true, false, a number, "
            "`defined NAME` or a comparison, with text in double quotes"
        )
    if not simple:
        warn(not_portable(place, "an expression after `if`; put it in a macro and use $INT(name)"))
    return truth != (negated and bool(simple))


def _is_defined(word: str, macros: Macros) -> bool:
    # Anything but a name is what `defined $(X)` became when X had a value.
    if not NAME.fullmatch(word) or word[0].isdigit() or word.lower() in ("true", "false"):
        return bool(word)
    definition = macros.find(word)
    return bool(definition and definition.value)


class Branch:
    """One `if` whose `endif` has not come yet."""

    def __init__(self, place: SourceLocation, reachable: bool) -> None:
        self.place = place
        self.active = False
        self.settled = not reachable  # no later part of it can be taken
        self.in_else = False

    def enter(self, taken: bool) -> None:
        self.active = taken
        self.settled |= taken
