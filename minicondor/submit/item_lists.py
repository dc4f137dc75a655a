"""The lines after `queue ... from`, as rows of fields.

The list has no comments, headings or quoting, and HTCondor makes a job of whatever it finds. So do
we, but a line that does not look like data gets a warning.
"""

import re
from collections.abc import Iterator, Sequence

from minicondor.macros.source import SourceError, has_comment

_FIELD_GAP = re.compile(r"[ \t]*,[ \t]*|[ \t]+")
_UNIT_SEPARATOR = "\x1f"  # what programs put between fields that may hold commas and blanks
_NOT_DATA = re.compile(r"#|```|sep=.?$")
TOTAL = re.compile(r"totals?:?", re.IGNORECASE)
_SHOWN = 60


def split_rows(lines: list[str], width: int) -> list[list[str]]:
    """The last field takes the rest of its line, and missing fields are empty."""
    if width == 1:
        return [[line] for line in lines]
    rows = [fields(line, width) for line in lines]
    for mark in ";|":
        if rows and all(row[0].count(mark) >= width - 1 for row in rows):
            raise SourceError(f"fields are separated by commas or blanks, not by `{mark}`")
    return [row + [""] * (width - len(row)) for row in rows]


def fields(line: str, width: int) -> list[str]:
    """At most `width` of them; with 0, all."""
    if _UNIT_SEPARATOR in line:
        return line.split(_UNIT_SEPARATOR, width - 1)
    return [line] if width == 1 else _FIELD_GAP.split(line, max(width - 1, 0))


def item_warnings(lines: list[str], variables: Sequence[str]) -> Iterator[str]:
    """For each kind of warning, the first line that causes it."""
    seen: set[str] = set()
    for line, doubt in _each_warning(lines, variables) if lines else ():
        if doubt not in seen:
            seen.add(doubt)
            yield f"the row {line[:_SHOWN]!r} {doubt}"


def _each_warning(lines: list[str], variables: Sequence[str]) -> Iterator[tuple[str, str]]:
    width = len(variables)
    first = [field.lower() for field in fields(lines[0], width)]
    if lines[1:] and first == [name.lower() for name in variables]:
        yield lines[0], "looks like a heading, but becomes a job; `from [1:] ...` skips it"
    elif lines[2:] and _filled(lines[0], width) == 1 < _filled(lines[1], width):
        yield lines[0], "has fewer fields than the next; if it is a title, `from [1:] ...` skips it"
    if lines[1:] and width > 1 and TOTAL.fullmatch(fields(lines[-1], width)[0]):
        yield lines[-1], "looks like a sum, but becomes a job; `from [:-1] ...` skips it"
    # Where commas alone would give each row its fields, the writer did not count on blanks.
    only_commas = all(line.count(",") == width - 1 for line in lines) and any(
        not _cut_at_a_blank(line) for line in lines
    )
    for line in lines:
        if _NOT_DATA.match(line):
            yield line, "becomes a job; delete it if it is not data"
        elif has_comment(line):
            yield line, "keeps the text after # as part of a value"
        elif width == 1 or _UNIT_SEPARATOR in line:
            continue
        elif line.startswith('"'):
            yield line, "keeps its quotes; only the last variable can hold commas or blanks"
        elif only_commas and _cut_at_a_blank(line):
            yield line, "is split at blanks as well as commas; only the last variable can hold them"
        elif line.endswith(",") and fields(line, width)[-1].endswith(","):
            yield line, f"leaves its final comma in $({variables[-1]})"


def _filled(line: str, width: int) -> int:
    return sum(1 for field in fields(line, width) if field.strip(","))


def _cut_at_a_blank(line: str) -> bool:
    return any(len(field.split()) > 1 for field in line.split(",")[:-1])
