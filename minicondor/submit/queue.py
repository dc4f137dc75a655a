"""`queue [count] [variables] in|from|matching [table] [slice] items`."""

import glob
import os
import re
from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

from minicondor.macros.arithmetic import to_integer
from minicondor.macros.source import (
    SourceError,
    SourceLocation,
    Warn,
    command_output,
    not_portable,
    read_file,
    split_lines,
    without_quotes,
)
from minicondor.macros.table import Macros
from minicondor.submit import item_lists
from minicondor.words import split_list

_KEYWORD = re.compile(r"(?:^|\s)(in|from|matching)(?![^\s(\[])\s*", re.IGNORECASE)
_VARIABLES = re.compile(r"(?:^|\s)([A-Za-z_][\w.,\s]*)$")
_KIND = re.compile(r"(files?|dirs?|any)(?![^\s(\[])\s*", re.IGNORECASE)
_TABLE = re.compile(r"table(?:\(([^)]*)\)\s*|\s+|(?=\[))(?=\S)", re.IGNORECASE)
_BOUND = r"\s*(-?\d{1,9})?\s*"
_SLICE = re.compile(rf"\[{_BOUND}:{_BOUND}(?::{_BOUND})?\]\s*")
_COMMENT = re.compile(r"\s#\s")
_NOWHERE = SourceLocation("queue")


class Row(NamedTuple):
    position: int  # among all the items, before any slice
    fields: list[str]


class Queue(NamedTuple):
    """So many jobs for each row."""

    repeats: int = 1
    variables: tuple[str, ...] = ()
    rows: tuple[Row, ...] = (Row(0, []),)
    place: SourceLocation = _NOWHERE
    is_table: bool = False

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
    place: SourceLocation = _NOWHERE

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
        if form == "in" and (stray := _KIND.match(rest)) and rest[stray.end() :].startswith("("):
            raise SourceError(f"`{stray[1]}` goes only after `matching`", place.at(stray[1]))
        table = _TABLE.match(rest) if form == "from" else None
        qualifier = kind or table
        chosen, rest = self.chosen(rest[qualifier.end() :] if qualifier else rest)
        first, is_table = 0, False
        if form == "from":
            given, options = variables if named else (), table and (table[1] or "")
            variables, fields, first, is_table = self.rows_from(rest, given, chosen, options)
        else:
            items = self.words_in(rest)
            if form == "matching":
                items = self.matching(items, kind[1].lower() if kind else "any")
            if len(variables) > 1:
                self.warn(f"{place}: `{form}` sets only the first variable; `from` sets several")
            fields = [[item, *[""] * (len(variables) - 1)] for item in items]
        positions = range(first + len(fields))[chosen]
        rows = tuple(Row(at, fields[at - first]) for at in positions if at >= first)
        return Queue(repeats, variables, rows, place, is_table)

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

    def text_from(self, source: str) -> tuple[str, str]:
        """The items as text, and the name of their source."""
        if (listed := self.listed(source)) is not None:
            return "\n".join(listed), "the list"
        if not source:
            raise SourceError("after `from`, name a file, or write a list in brackets")
        if source == "-":
            return self.standard_input(), source
        if source.endswith("|"):
            command, macros = source[:-1].strip(), self.macros
            return command_output(command, macros.folder, macros.environ, self.warn), source
        source = without_quotes(source, self.statement.place, self.warn)
        return read_file(source, self.macros.folder, self.warn), source

    def rows_from(
        self, source: str, variables: tuple[str, ...], chosen: slice, table_options: str | None
    ) -> tuple[tuple[str, ...], list[list[str]], int, bool]:
        """The variables, their values, the first row's position, and whether they are a table."""
        text, name = self.text_from(source)
        if table_options is not None or name.lower().endswith((".csv", ".tsv")):
            from minicondor.submit.tables import TableOptions, TableReader

            reader = TableReader(text, name, self.warn)
            if table_options is not None:
                return *reader.declared(variables, TableOptions.parse(table_options), chosen), True
            if table := reader.guessed(variables, chosen, self.is_used):
                return *table, True
        variables, place = variables or ("Item",), self.statement.place
        lines = [line.strip() for line in split_lines(text.removesuffix("\n").removesuffix("\r"))]
        kept = [line for line in lines if (line if source[0] == "(" else line.strip(",;\t "))]
        if kept and len(kept) < len(lines):
            self.warn(not_portable(place, f"the empty rows in {name} are skipped"))
        rows = item_lists.split_rows(kept, len(variables))
        for doubt in item_lists.item_warnings(kept[chosen], variables):
            self.warn(f"{place}: {doubt}")
        return variables, rows, 0, False

    def is_used(self, name: str) -> bool:
        """Whether a definition refers to a macro that none defines."""
        definitions = self.macros.definitions
        use = re.compile(rf"\$\w*\({re.escape(name)}[):,]", re.IGNORECASE)
        return name not in definitions and any(use.search(d.value) for d in definitions.values())

    def words_in(self, text: str) -> list[str]:
        place = self.statement.place
        lines = self.listed(text) or [text] * (not text.startswith("("))
        kept = [_COMMENT.split(line)[0] for line in lines]  # `#f00` is an item
        if kept != lines:
            self.warn(not_portable(place, "a comment after an item; give it a line of its own"))
        words = _words(kept)
        if any(word[0] in "\"'" and word.count(word[0]) == 1 for word in words):
            self.warn(f"{place}: quotes do not group items; use `from`, with an item on each line")
        return words

    def matching(self, patterns: list[str], kind: str) -> list[str]:
        found: dict[str, None] = {}
        for written in patterns:
            pattern = without_quotes(written, self.statement.place, self.warn)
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
    return [word for line in lines for word in split_list(line)]
