"""Tables whose columns grow to fit, and the forms of dates and durations in them."""

import os
import re
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from typing import Generic, NamedTuple, TypeVar

Row = TypeVar("Row")

_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f]")


class Column(NamedTuple, Generic[Row]):
    """As in printf, a negative `width` aligns left. A last column of width 0 is not padded."""

    heading: str
    width: int
    cell: Callable[[Row], object]


def table(columns: Sequence[Column[Row]], rows: Iterable[Row]) -> list[str]:
    """The heading, then a line for each row."""
    cells = [[column.heading for column in columns]]
    cells += ([str(column.cell(row)) for column in columns] for row in rows)
    widths = [max(map(len, texts)) for texts in zip(*cells, strict=True)]
    layout = " ".join(
        f"%{'-' * (column.width < 0)}{max(widest, abs(column.width)) if column.width else ''}s"
        for column, widest in zip(columns, widths, strict=True)
    )
    return [printable(layout % tuple(texts)) for texts in cells]


def printable(line: str) -> str:
    """A user's text can neither break a row nor control the terminal."""
    return line if line.isprintable() else _CONTROLS.sub(" ", line)


def print_lines(lines: Iterable[str], width: int | None = None) -> None:
    sys.stdout.write("".join([f"{line[:width]}\n" for line in lines]))


def screen_width() -> int | None:
    """Where to cut long rows. Piped output is never cut."""
    return (
        (os.get_terminal_size(sys.stdout.fileno()).columns or None) if sys.stdout.isatty() else None
    )


def date(when: float | None) -> str:
    if not when or not 0 < when < 2**40:
        return ""
    at = time.localtime(when)
    return f"{at.tm_mon:2}/{at.tm_mday:<2} {at.tm_hour:02}:{at.tm_min:02}"


def duration(seconds: float) -> str:
    whole = int(min(max(seconds, 0), 2**40))
    return f"{whole // 86400}+{whole // 3600 % 24:02}:{whole // 60 % 60:02}:{whole % 60:02}"
