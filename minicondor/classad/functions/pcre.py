"""Searching with PCRE patterns, within a limit on size and on time."""

from __future__ import annotations

import functools
import math
import re
import time

import regex

from ..limits import MAX_REPEATS
from ..scopes import Evaluation, LimitExceeded
from ..values import to_bytes

_FLAGS = {"i": regex.IGNORECASE, "m": regex.MULTILINE, "s": regex.DOTALL, "x": regex.VERBOSE}
_TOKEN = re.compile(
    rb"\\Q(?P<quoted>.*?)(?:\\E|\Z)|\\x\{(?P<code>[\da-fA-F]{1,2})\}|\\k[<{'](?P<name>\w+)[>}']"
    rb"|\\g\{(?P<number>\w+)\}|\\[pP]\{\w+\}|\\.|\[\^?\]?(?:\[:\^?\w+:\]|\\.|[^]])*+\]?"
    rb"|\{(?P<count>\d+)(?:,\d*)?\}|\{,\d+\}|.",
    re.DOTALL,
)
# Where the `regex` library reads a token in another way, or not at all
_RESPELLED = {
    rb"\Z": rb"(?=\n?\Z)",
    rb"\e": rb"\x1b",
    rb"\E": b"",
    rb"\H": rb"[^ \t]",
    rb"\N": rb"[^\n]",
    b"{": rb"\{",
}


class Pattern:
    """A compiled pattern, whose searches are charged to one evaluation."""

    def __init__(self, evaluation: Evaluation, compiled: regex.Pattern[bytes]) -> None:
        self._evaluation = evaluation
        self._compiled = compiled

    def search(self, subject: bytes, start: int = 0) -> regex.Match[bytes] | None:
        evaluation = self._evaluation
        evaluation.spend(25)
        began = time.thread_time()
        try:
            found = self._compiled.search(subject, start, timeout=evaluation.regexp_seconds)
        except (TimeoutError, MemoryError):
            raise LimitExceeded from None
        evaluation.regexp_seconds -= time.thread_time() - began
        if evaluation.regexp_seconds <= 0:
            raise LimitExceeded
        return found


def compile_pattern(evaluation: Evaluation, pattern: str, options: str) -> Pattern | None:
    """None if the pattern is not valid."""
    flags = sum(flag for letter, flag in _FLAGS.items() if letter in options)
    evaluation.spend_once((pattern, flags), 200 + 20 * len(pattern))
    source, written_out = _translated(pattern)
    if "#" in pattern and ("x" in options or re.search(r"\(\?(#|[a-z]*x)", pattern)):
        # A comment can hide what a count applies to, so suppose the worst.
        counts = re.findall(r"\{(\d{1,9})", pattern)
        written_out = len(pattern) * math.prod(int(count) or 1 for count in counts)
    if written_out > MAX_REPEATS:
        return None
    evaluation.spend_once((source, flags), written_out)
    compiled = _compiled(source, flags)
    return None if compiled is None else Pattern(evaluation, compiled)


@functools.lru_cache(256)
def _translated(pattern: str) -> tuple[bytes, int]:
    """The pattern for `regex`, and its size there: that library writes out every `x{1000}`."""
    parts = []
    sizes = [0]  # of the whole, and of each open group
    last = 0
    for token in _TOKEN.finditer(to_bytes(pattern)):
        parts.append(part := _respelled(token))
        if token["count"]:
            sizes[-1] += last * max(int(token["count"][:9]) - 1, 0)
            last *= max(int(token["count"][:9]), 1)
        elif part == b"(":
            sizes.append(0)
        elif not part.isspace():
            last = sizes.pop() + 1 if part == b")" and len(sizes) > 1 else 1
            sizes[-1] += last
    return b"".join(parts), sum(sizes)


def _respelled(token: re.Match[bytes]) -> bytes:
    match token.lastgroup:
        case "quoted":
            return re.escape(token["quoted"])
        case "code":
            return rb"\x" + token["code"].zfill(2)
        case "name" | "number":
            return rb"\g<%b>" % token[token.lastgroup]
    return _RESPELLED.get(token[0], token[0])


@functools.lru_cache(256)
def _compiled(source: bytes, flags: int) -> regex.Pattern[bytes] | None:
    try:
        return regex.compile(source, flags | regex.VERSION0, cache_pattern=False)
    except (regex.error, ValueError, KeyError, OverflowError):
        return None
