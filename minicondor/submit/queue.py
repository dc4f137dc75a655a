"""`queue [count] [variables] in|from|matching [slice] items`."""

import glob
import os
import re
from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

from minicondor.macros.arithmetic import to_integer
from minicondor.macros.source import (
    Place,
    SourceError,
    Warn,
    command_output,
    not_portable,
    read_file,
    split_lines,
)
from minicondor.macros.table import Macros

_KEYWORD = re.compile(r"(?:^|\s)(in|from|matching)(?![^\s(\[])\s*", re.IGNORECASE)
_VARIABLES = re.compile(r"(?:^|\s)([A-Za-z_][\w.,\s]*)$")
_KIND = re.compile(r"(files?|dirs?|any)(?![^\s(\[])\s*", re.IGNORECASE)
_BOUND = r"\s*(-?\d{1,9})?\s*"
_SLICE = re.compile(rf"\[{_BOUND}:{_BOUND}(?::{_BOUND})?\]\s*")
_FIELD_GAP = re.compile(r"[ \t]*,[ \t]*|[ \t]+")
_UNIT_SEPARATOR = "\x1f"  # what programs put between fields that may hold commas and blanks
_NOWHERE = Place("queue")


class Row(NamedTuple):
    position: int  # among all the items, before any slice
    fields: list[str]


class Queue(NamedTuple):
    """So many jobs for each row."""

    repeats: int = 1
    variables: tuple[str, ...] = ()
    rows: tuple[Row, ...] = (Row(0, []),)
    place: Place = _NOWHERE

    @classmethod
    def of(cls, items: Iterable[str | Mapping[str, object]], repeats: int = 1) -> "Queue":
        """From Python: a mapping gives one job's variables, and a string its `Item`."""
        rows = [{"Item": item} if isinstance(item, str) else item for item in items]
        variables = tuple({name: None for row in rows for name in row})
        fields = ([str(row.get(name, "")) for name in variables] for row in rows)
        return cls(repeats, variables, tuple(Row(*row) for row in enumerate(fields)))

    @property
    def size(self) -> int:
        return self.repeats * len(self.rows)

    def items(self) -> list[dict[str, str]]:
        return [dict(zip(self.variables, row.fields, strict=True)) for row in self.rows]


class QueueStatement(NamedTuple):
    """The words after `queue`, and the lines of a bracketed list that they leave open."""

    words: str = ""
    block: list[str] | None = None
    place: Place = _NOWHERE

    def __str__(self) -> str:
        block = [] if self.block is None else [*self.block, ")"]
        return "\n".join([f"queue {self.words}".rstrip(), *block])

    def resolve(self, macros: Macros, warn: Warn, standard_input: Callable[[], str]) -> Queue:
        """Find the items: this reads files, and runs a command if it is told to."""
        try:
            return _Resolver(self, macros, warn, standard_input).queue()
        except SourceError as error:
            error.place = error.place or self.place
            raise


class _Resolver(NamedTuple):
    statement: QueueStatement
    macros: Macros
    warn: Warn
    standard_input: Callable[[], str]

    def queue(self) -> Queue:
        place = self.statement.place
        words = self.macros.expand(self.statement.words).strip()
        keyword = _KEYWORD.search(words)
        if not keyword:
            if self.statement.block is not None:
                raise SourceError("write `in`, `from` or `matching` before a list", place.at("("))
            return Queue(self.repeats(words), place=place)
        head, form, rest = words[: keyword.start()], keyword[1].lower(), words[keyword.end() :]
        named = _VARIABLES.search(head)
        variables = tuple(_words([named[1]])) if named else ("Item",)
        repeats = self.repeats(head[: named.start()] if named else head)
        kind = _KIND.match(rest) if form == "matching" else None
        chosen, rest = self.chosen(rest[kind.end() :] if kind else rest)
        if form == "from":
            fields = self.split_rows(self.lines_from(rest), len(variables))
        else:
            items = _words(self.listed(rest) or [rest] * (not rest.startswith("(")))
            if form == "matching":
                items = self.matching(items, kind[1].lower() if kind else "any")
            if len(variables) > 1:
                self.warn(f"{place}: `{form}` sets only the first variable; `from` sets several")
            fields = [[item, *[""] * (len(variables) - 1)] for item in items]
        rows = tuple(Row(*row) for row in enumerate(fields))[chosen]
        return Queue(repeats, variables, rows, place)

    def repeats(self, text: str) -> int:
        count = to_integer(text) if text.strip() else 1
        if count is None or count < 0:
            raise SourceError(
                f"{text[:60]!r} is not a number of jobs; write `queue 5`, `queue $(n)`, "
                "or `queue NAME in|from|matching ...`",
                self.statement.place.at(text),
            )
        return count

    def chosen(self, text: str) -> tuple[slice, str]:
        match = _SLICE.match(text)
        if not match:
            if re.match(r"\[[-\d:\s]*\](\s|\(|$)", text):
                raise SourceError("a slice is written [start:end] or [start:end:step]")
            return slice(None), text
        start, end, step = (int(bound) if bound else None for bound in match.groups())
        if step is not None and step <= 0:
            raise SourceError("a slice's step must be positive")
        return slice(start, end, step), text[match.end() :]

    def listed(self, text: str) -> list[str] | None:
        """The lines in brackets, if the items are written that way."""
        block = self.statement.block
        if not text.startswith("("):
            if block is not None:
                raise SourceError("a list must begin with its `(`", self.statement.place.at("("))
            return None
        if block is None and not text.endswith(")"):
            raise SourceError("nothing may follow the `)` that ends a list")
        lines = [text[1:-1]] if block is None else [text[1:], *block]
        return [line.strip() for line in lines if line.strip()]

    def lines_from(self, source: str) -> list[str]:
        if (listed := self.listed(source)) is not None:
            return listed
        if not source:
            raise SourceError("after `from`, name a file, or write a list in brackets")
        if source == "-":
            text = self.standard_input()
        elif source.endswith("|"):
            command = source[:-1].strip()
            text = command_output(command, self.macros.folder, self.macros.environ, self.warn)
        else:
            text = read_file(source, self.macros.folder, self.warn)
        lines = [line.strip() for line in split_lines(text.removesuffix("\n").removesuffix("\r"))]
        kept = [line for line in lines if line.strip(",;\t ")]
        if kept and len(kept) < len(lines):
            self.warn(not_portable(self.statement.place, f"the empty rows in {source} are skipped"))
        return kept

    def split_rows(self, lines: list[str], width: int) -> list[list[str]]:
        if width == 1:
            return [[line] for line in lines]
        rows = [
            line.split(_UNIT_SEPARATOR, width - 1)
            if _UNIT_SEPARATOR in line
            else _FIELD_GAP.split(line, width - 1)
            for line in lines
        ]
        for mark in ";|":
            if rows and all(row[0].count(mark) >= width - 1 for row in rows):
                raise SourceError(f"fields are separated by commas or blanks, not by `{mark}`")
        if any(row[0].startswith('"') for row in rows):
            self.warn(
                f"{self.statement.place}: quotes in a row stay in its values and do not group; "
                "only the last variable can hold commas or blanks"
            )
        return [row + [""] * (width - len(row)) for row in rows]

    def matching(self, patterns: list[str], kind: str) -> list[str]:
        found: dict[str, None] = {}
        for pattern in patterns:
            names = [
                name.rstrip("/") + "/" if os.path.isdir(self.macros.folder / name) else name
                for name in glob.glob(pattern, root_dir=self.macros.folder)
            ]
            if kind != "any":
                names = [name for name in names if name.endswith("/") == kind.startswith("dir")]
            if not names:
                self.warn(f"{self.statement.place}: nothing matches {pattern}")
            found.update(dict.fromkeys(sorted(names, key=os.fsencode)))
        return list(found)


def _words(lines: list[str]) -> list[str]:
    return [word for line in lines for word in line.replace(",", " ").split()]
