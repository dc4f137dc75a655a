"""The syntax of a value: plain text, `$(NAME:default)` and `$FUNCTION(arguments)`."""

import functools
import re
from pathlib import Path
from typing import NamedTuple, TypeAlias

from minicondor.macros.functions import FILE_FUNCTION, FUNCTION_NAME, file_parts
from minicondor.macros.source import SourceError

MAX_DEPTH = 100
MAX_VALUE_LENGTH = 16 << 20
TOO_LONG = f"this value grows beyond the limit of {MAX_VALUE_LENGTH >> 20} MiB"
NAME = re.compile(r"[A-Za-z0-9_./]+")

# `$$(` belongs to match time, so it is found only in order to be passed over.
_OPENING = re.compile(rf"\$\$|\$({FUNCTION_NAME}|)\(")
_UP_TO_DEFAULT = re.compile(r"[(:]")


class Reference(NamedTuple):
    name: "str | Template"  # in lower case, or else built from other macros
    default: "Template | None"


class Call(NamedTuple):
    function: str
    arguments: "Template"


Template: TypeAlias = tuple[str | Reference | Call, ...]


@functools.lru_cache(maxsize=4096)
def parse(text: str) -> Template:
    return _Parser(text).parts(0, len(text), depth=0)


def with_old_value(text: str, key: str, old: str) -> str:
    """Put `old` in place of each `$(key)` or `$F(key)`, and leave other macros as they are."""
    if f"({key}" not in text.lower():
        return text
    closing = _closing_brackets(text)
    opening = re.compile(rf"(?<!\$)\$({FILE_FUNCTION}|)(\()(?i:{re.escape(key)})[:)]")
    result, done = "", 0
    for match in opening.finditer(text):
        end = closing.get(match.start(2))
        if end is not None and match.start() >= done:
            value = file_parts(match[1][1:].lower(), old, Path.cwd) if match[1] else old
            result += text[done : match.start()] + (value or text[match.end() : end])
            done = end + 1
            if len(result) > MAX_VALUE_LENGTH:
                raise SourceError(TOO_LONG)
    return result + text[done:]


def _closing_brackets(text: str) -> dict[int, int]:
    closing: dict[int, int] = {}
    opened: list[int] = []
    for bracket in re.finditer(r"[()]", text):
        if bracket[0] == "(":
            opened.append(bracket.start())
        elif opened:
            closing[opened.pop()] = bracket.start()
    return closing


class _Parser:
    def __init__(self, text: str) -> None:
        self.text = text
        self.closing = _closing_brackets(text)

    def parts(self, start: int, end: int, depth: int) -> Template:
        if depth > MAX_DEPTH:
            raise SourceError(f"macros are nested more than {MAX_DEPTH} deep")
        parts: list[str | Reference | Call] = []
        position = start
        while match := _OPENING.search(self.text, position, end):
            position = match.end()
            close = None if match[1] is None else self.closing.get(position - 1)
            if close is None:
                continue
            if match[1]:
                macro: Call | Reference | None = Call(
                    match[1], self.parts(position, close, depth + 1)
                )
            else:
                macro = self.reference(position, close, depth + 1)
            if macro is not None:
                parts += [self.text[start : match.start()], macro]
                start = position = close + 1
        return tuple(part for part in [*parts, self.text[start:end]] if part)

    def reference(self, start: int, end: int, depth: int) -> Reference | None:
        """None for what only looks like one, such as a shell's `$(date +%s)`."""
        colon = start
        while (mark := _UP_TO_DEFAULT.search(self.text, colon, end)) and mark[0] == "(":
            colon = self.closing[mark.start()]
        colon = mark.start() if mark else end
        name = self.text[start:colon]
        if not NAME.fullmatch(name) and "$" not in name:
            return None
        return Reference(
            self.parts(start, colon, depth) if "$" in name else name.lower(),
            self.parts(colon + 1, end, depth) if mark else None,
        )
