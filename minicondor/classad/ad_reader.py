"""Reading ads from text or files, in old, new or JSON syntax."""

from __future__ import annotations

import contextlib
import enum
import re
from collections.abc import Callable, Iterator
from typing import IO

from . import tree
from .ad import ClassAd
from .attributes import node_to_stored
from .errors import ClassAdSyntaxError
from .literals import COMMENT, QUOTED_NAME, STRING, from_old_syntax
from .program import parse

_Ads = Iterator[tuple[ClassAd, int]]  # each ad, and the offset of the text that follows it
_GAP = rf"(?:\s+|#[^\n]*|{COMMENT})*+"


class ParserType(enum.Enum):
    """The syntax of a text that holds ads."""

    Auto = -1
    Old = 0
    JSON = 2
    New = 3


def parseAds(source: str | IO[str], parser: ParserType = ParserType.Auto) -> Iterator[ClassAd]:
    """Each ad in a text or file."""
    text = source if isinstance(source, str) else source.read()
    return (ad for ad, _ in _read(text, parser))


def parseOne(source: str | IO[str], parser: ParserType = ParserType.Auto) -> ClassAd:
    """All the ads in a text or file, merged into one. Later values win."""
    merged = ClassAd()
    for ad in parseAds(source, parser):
        merged.update(ad)
    return merged


def parseNext(source: str | IO[str], parser: ParserType = ParserType.Auto) -> ClassAd | None:
    """The first ad, or None. A file is left at the text that follows the ad."""
    if isinstance(source, str):
        return next(parseAds(source, parser), None)
    if not source.seekable():
        return _next_in_pipe(source, parser)
    start = source.tell()
    for ad, end in _read(source.read(), parser):
        source.seek(start)
        source.read(end)
        return ad
    return None


def _next_in_pipe(pipe: IO[str], parser: ParserType) -> ClassAd | None:
    """A pipe cannot give back what follows the ad, so none of that is read."""
    text, is_bracketed = "", parser in (ParserType.New, ParserType.JSON)
    while char := pipe.read(1):
        text += char
        if parser is ParserType.Auto and char in "[{":
            is_bracketed |= _skip(_GAP, text, int(text.startswith("\ufeff"))) == len(text) - 1
        if is_bracketed and char in "]}":
            with contextlib.suppress(ClassAdSyntaxError):  # the bracket may be an inner one
                return next(parseAds(text, parser), None)
        elif (
            not is_bracketed
            and text.endswith("\n\n")
            and (ad := next(parseAds(text, parser), None))
        ):
            return ad
    return next(parseAds(text, parser), None)


def _read(text: str, parser: ParserType) -> _Ads:
    start = int(text.startswith("\ufeff"))
    if parser is ParserType.Auto:
        first = _skip(_GAP, text, start)
        if re.compile(r"\{|\[\s*\{").match(text, first):
            parser = ParserType.JSON
        else:
            parser = ParserType.New if text.startswith("[", first) else ParserType.Old
    return _READERS[parser](text, start)


def _skip(pattern: str, text: str, offset: int) -> int:
    found = re.compile(pattern).match(text, offset)
    return found.end() if found else offset


def _read_new(text: str, offset: int) -> _Ads:
    while (start := _skip(_GAP, text, offset)) < len(text):
        offset = _end_of_brackets(text, start)
        try:
            ad = ClassAd(text[start:offset])
        except ClassAdSyntaxError as fault:
            raise ClassAdSyntaxError(fault.reason, text, start + fault.offset) from None
        yield ad, offset


def _end_of_brackets(text: str, start: int) -> int:
    depth = 0
    for token in re.compile(rf"""{STRING}|{QUOTED_NAME}|{COMMENT}|[]["']""").finditer(text, start):
        depth += {"[": 1, "]": -1}.get(token[0], 0)
        if token[0] in "\"'":  # never closed
            break
        if depth <= 0:
            return token.end()
    return len(text)


def _read_old(text: str, offset: int) -> _Ads:
    ad = ClassAd()
    for line in re.compile(r"(?a)[^\S\n]*(.*)\n?").finditer(text, offset):
        if not line[1] and ad:
            yield ad, line.end()
            ad = ClassAd()
        elif _skip(_GAP, line[1], 0) < len(line[1]):
            try:
                name, value = _old_line(line[1].rstrip())
            except ClassAdSyntaxError as fault:
                raise ClassAdSyntaxError(fault.reason, text, line.start(1) + fault.offset) from None
            ad._store(name, node_to_stored(value))


def _old_line(line: str) -> tuple[str, tree.Node]:
    head = re.match(rf"(?a)([A-Za-z_][\w.]*|{QUOTED_NAME})\s*=", line)
    if not head:
        raise ClassAdSyntaxError("expected a line of the form Name = value", line, 0)
    name = head[1]
    if name.startswith("'") and isinstance(quoted := parse(name), tree.Name):
        name = quoted.name
    value = from_old_syntax(line[head.end() :])
    try:
        return name, parse(value)
    except ClassAdSyntaxError as fault:
        doubled = value.count("\\\\", 0, fault.offset)
        raise ClassAdSyntaxError(fault.reason, line, head.end() + fault.offset - doubled) from None


def _read_json(text: str, offset: int) -> _Ads:
    from .json_reader import read_json

    return read_json(text, offset)


_READERS: dict[ParserType, Callable[[str, int], _Ads]] = {
    ParserType.Old: _read_old,
    ParserType.New: _read_new,
    ParserType.JSON: _read_json,
}
