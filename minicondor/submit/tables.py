"""CSV and TSV tables as spreadsheets save them: `queue ... from FILE.csv` and `from table`."""

import csv
import io
import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from minicondor.macros.arithmetic import to_boolean
from minicondor.macros.source import SourceError, SourceLocation, Warn, not_portable, split_lines
from minicondor.submit import item_lists
from minicondor.words import did_you_mean

_SEPARATORS = ",\t;|"
_SEPARATOR_LINE = re.compile(r'"?sep=(.)"?[,;\t]*(\r\n|\n|\r)', re.IGNORECASE)
_OPTION = re.compile(r"\s*(\w+)\s*(?:=\s*(\"[^\"]+\"|'[^']+'|,|[^,]*))?\s*(?:,|$)")
_NUMBER = re.compile(r"[-+]?(\d[\d.,]*|\.\d+)([eE][-+]?\d+)?")
_DECIMAL_COMMA = re.compile(r"[-+]?\d+,\d+")
_COMMA_BETWEEN_CELLS = re.compile(r"(?<!\d),|,(?!\d)")
_NOT_UTF8 = re.compile("[\udc80-\udcff]")
_MAX_TITLE_ROWS = 10
_BLANKS = " "
"""As a separator, HTCondor's plain rule: commas and blanks."""


class Record(NamedTuple):
    line: int
    cells: list[str]

    @property
    def filled(self) -> int:
        return sum(map(bool, self.cells))

    def fits(self, width: int) -> bool:
        return len(self.cells) >= width and not any(self.cells[width:])


class Table(NamedTuple):
    variables: tuple[str, ...]
    rows: list[list[str]]
    first_position: int = 0
    """How many lines that are not data a slice counts before the first row."""


class TableOptions(NamedTuple):
    """What `table(...)` says. Rows count from 0."""

    header: int | None = 0
    skip: int = 0
    trim: bool = True
    separator: str = ""
    """Empty if the table itself is to show it."""

    @classmethod
    def parse(cls, text: str) -> "TableOptions":
        options, at = cls(), 0
        while text[at:].strip():
            if not (match := _OPTION.match(text, at)):
                raise SourceError("table options are written table(header=0, sep=;)")
            options, at = options._with(match[1].lower(), (match[2] or "").strip()), match.end()
        return options

    def _with(self, name: str, value: str) -> "TableOptions":
        separator = value.strip("\"'").replace("\\t", "\t")
        match name, value.lower(), to_boolean(value) if value else None:
            case "csv", "", _:
                return TableOptions(header=None, separator=",")
            case "standard", "", _:
                return TableOptions(header=None, separator=_BLANKS)
            case "header", "none", _:
                return self._replace(header=None)
            case "header", number, _ if number.isdecimal():
                return self._replace(header=int(number[:9]))
            case "skip", number, _ if number.isdecimal():
                return self._replace(skip=int(number[:9]))
            case "trim", _, bool(trim):
                return self._replace(trim=trim)
            case "comma_sep", _, bool(commas):
                return self._replace(separator="," if commas else _BLANKS)
            case "sep", _, _ if len(separator) == 1 and separator not in '"\r\n':
                return self._replace(separator=separator)
        hint = did_you_mean(name, ["header", "skip", "trim", "comma_sep", "sep", "csv", "standard"])
        raise SourceError(
            f"a table has no option `{name}{'=' * bool(value)}{value}`; it has header=N, "
            f"header=none, skip=N, sep=C, trim=false, csv and standard{hint}"
        )


class TableReader:
    def __init__(self, text: str, source: str, warn: Warn) -> None:
        self._source = source
        self._warn = warn
        declared = _SEPARATOR_LINE.match(text)
        self._text = text[declared.end() :] if declared else text
        self._lines_before = int(bool(declared))
        usual = "\t" if source.lower().endswith(".tsv") else ","
        others = [each for each in _SEPARATORS if each != usual and each in text]
        self._separators = [declared[1]] if declared else [usual, *others]

    def declared(self, variables: Sequence[str], options: TableOptions, chosen: slice) -> Table:
        """`from table`: the columns are named by a header row, unless the options say otherwise."""
        separators = [options.separator] if options.separator else self._separators
        readings = {each: self._records(each, trim=options.trim) for each in separators}
        separator = max(readings, key=lambda each: _regularity(readings[each]))
        records = readings[separator]
        if not records:
            self._records(separator, explain=True)
            raise SourceError(f"{self._source} has no rows")
        self._check_text(records, separator)
        if options.header is None:
            names, records = list(variables or ["Item"]), records[options.skip :]
        else:
            at = options.header or _title_rows(records)
            if at >= len(records):
                raise SourceError(f"{self._source} has no row {at} to be its header")
            names, records = self._names(records[at], variables), records[at + 1 + options.skip :]
            if chosen.start is None:
                self._refuse_units(records, names, 0)
        if chosen.stop is None:
            self._refuse_total(records)
        rows = [self._fitted(record, len(names), separator) for record in records]
        return Table(tuple(names), rows)

    def guessed(
        self, variables: Sequence[str], chosen: slice, is_used: Callable[[str], bool]
    ) -> Table | None:
        """`from FILE.csv`. None if its rows do not fit the variables, so HTCondor's rule holds."""
        readings = {each: self._records(each) for each in self._separators}
        for separator, records in readings.items():
            if (at := _header_row(records, variables, is_used)) is not None:
                self._check_text(records, separator)
                self._names(records[at], variables)  # each must be there
                return self._below_header(records, at, separator, chosen)
        if not variables:
            return None
        width = len(variables)
        fitting = [each for each, records in readings.items() if _all_fit(records, width)]
        if width == 1 and len(fitting) < len(readings):
            return None  # the variable takes each whole line
        if not fitting:
            self._refuse_misfits(readings, width)
            return None
        if width > 1 and fitting[0] == "," and fitting[1:]:
            self._refuse_two_separators(fitting[1])
        records = readings[fitting[0]]
        self._check_text(records, fitting[0])
        if chosen.start is None:
            self._refuse_heading(records, variables)
        if chosen.stop is None:
            self._refuse_total(records)
        rows = [(record.cells + [""] * width)[:width] for record in records]
        return Table(tuple(variables), rows, self._lines_before * (chosen != slice(None)))

    def _below_header(self, records: list[Record], at: int, separator: str, chosen: slice) -> Table:
        names, header = self._names(records[at], ()), records[at]
        skipped = "this line names the columns; `from table` says so"
        self._warn(not_portable(SourceLocation(self._source, header.line), skipped))
        before = self._lines_before + at + 1
        if chosen.start is None:
            self._refuse_units(records[at + 1 :], names, before)
        if chosen.stop is None:
            self._refuse_total(records)
        rows = [self._fitted(record, len(names), separator) for record in records[at + 1 :]]
        return Table(tuple(names), rows, before * (chosen != slice(None)))

    def _records(self, separator: str, *, trim: bool = True, explain: bool = False) -> list[Record]:
        """The rows that are not empty. There are none if the quotes make no sense."""
        records, line = [], self._lines_before + 1
        if separator == _BLANKS:
            numbered = enumerate(map(str.strip, split_lines(self._text)), line)
            return [Record(at, item_lists.fields(text, 0)) for at, text in numbered if text]
        text = io.StringIO(self._text, newline=None)
        lines = (each.rstrip(" \n") + "\n" for each in text) if trim else text
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=trim, strict=True)
        try:
            for cells in reader:
                if "".join(cells).strip():
                    records.append(Record(line, list(map(str.strip, cells)) if trim else cells))
                line = self._lines_before + reader.line_num + 1
        except csv.Error as error:
            if explain:
                problem = f'{error}; a cell in quotes ends with one, and doubles any inside: "a""b"'
                raise SourceError(problem, SourceLocation(self._source, line)) from None
            return []
        return records

    def _names(self, header: Record, variables: Sequence[str]) -> list[str]:
        cells = list(header.cells)
        while not cells[-1]:
            cells.pop()
        names = [_macro_name(cell) or f"column{at}" for at, cell in enumerate(cells, 1)]
        lowered = [name.lower() for name in names]
        if missing := [name for name in variables if name.lower() not in lowered]:
            if len(variables) != len(names):
                hint = did_you_mean(missing[0], names)
                raise self._error(header, f"no column is named {missing[0]}{hint}")
            names = list(variables)
        if number := next(filter(_NUMBER.fullmatch, cells), None):
            raise self._error(
                header,
                f"{number} cannot name a column; if the table has no header, "
                "write `queue a, b from table(header=none) ...`",
            )
        if twice := next((name for name in lowered if lowered.count(name) > 1), None):
            raise self._error(header, f"two columns are named {twice}; rename one")
        return names

    def _fitted(self, record: Record, width: int, separator: str) -> list[str]:
        """As in HTCondor, missing cells are empty and the last variable takes the rest."""
        cells = record.cells
        if record.fits(width):
            return cells[:width]
        if len(cells) == 1 and cells[0].startswith(("#", "```")):
            raise self._error(record, "a table has no comments; delete this line")
        if width > 1 and separator != _BLANKS:
            effect = "the others are empty" if len(cells) < width else "the last takes the rest"
            place = SourceLocation(self._source, record.line)
            self._warn(f"{place}: this row has {len(cells)} of {width} cells, so {effect}")
        return [*(cells + [""] * width)[: width - 1], separator.join(cells[width - 1 :])]

    def _check_text(self, records: list[Record], separator: str) -> None:
        if not self._text.isascii() and _NOT_UTF8.search(self._text):
            record = next(each for each in records if _NOT_UTF8.search("".join(each.cells)))
            problem = "this line is not UTF-8; save the table as `CSV UTF-8`"
            raise SourceError(problem, SourceLocation(self._source, record.line))
        if separator != "," and "," in self._text:
            for record in records:
                if number := next(filter(_DECIMAL_COMMA.fullmatch, record.cells), None):
                    place = SourceLocation(self._source, record.line)
                    self._warn(f"{place}: the job gets {number} as it is, with a comma for a point")
                    return

    def _refuse_two_separators(self, other: str) -> None:
        if not _COMMA_BETWEEN_CELLS.search(self._text):
            raise SourceError(
                f"the cells of {self._source} may be separated by `,` or by {other!r}; "
                f"say which in a first line such as `sep={other}`"
            )

    def _refuse_misfits(self, readings: dict[str, list[Record]], width: int) -> None:
        """One odd row must not change how all the others are read."""
        if not any(readings.values()) and self._text.count('"') % 2:
            self._records(self._separators[0], explain=True)
        for separator, records in readings.items():
            fit = [record for record in records if len(record.cells) == width]
            if width == 1 or 2 * len(fit) < len(records) or not fit:
                continue
            lines = split_lines(self._text)
            raw = (lines[record.line - 1 - self._lines_before].strip() for record in fit)
            plain = [item_lists.fields(line, width) for line in raw]
            if self._lines_before or plain != [record.cells for record in fit]:
                odd = next(record for record in records if not record.fits(width))
                raise self._error(
                    odd,
                    f"this row has {len(odd.cells)} cells, and the others {width}; "
                    f"delete it, fill it up, or put quotes around a cell that holds {separator!r}",
                )

    def _refuse_heading(self, records: list[Record], variables: Sequence[str]) -> None:
        titles = _title_rows(records) if len(variables) > 1 else 0
        count = titles + _looks_like_header(records[titles:], variables)
        if count:
            raise self._error(
                records[0],
                f"this looks like a {'title' if titles else 'header'}; "
                f"`from [{self._lines_before + count}:] {self._source}` skips it, "
                f"and `from [0:] {self._source}` makes a job of it",
            )

    def _refuse_units(self, records: list[Record], names: Sequence[str], position: int) -> None:
        if len(names) > 1 and records[2:] and _looks_like_header(records, names):
            raise self._error(
                records[0],
                f"this looks like units or a second header; [{position + 1}:] before the file's "
                f"name skips it, and [{position}:] makes a job of it",
            )

    def _refuse_total(self, records: list[Record]) -> None:
        if records[2:] and item_lists.TOTAL.fullmatch(records[-1].cells[0]):
            raise self._error(
                records[-1],
                "this looks like a sum; delete it, or write [:-1] before the file to skip it "
                f"or [:{len(records) + self._lines_before}] to make a job of it",
            )

    def _error(self, record: Record, problem: str) -> SourceError:
        lines = split_lines(self._text)
        text = lines[record.line - 1 - self._lines_before]
        return SourceError(problem, SourceLocation(self._source, record.line, text))


def _macro_name(cell: str) -> str:
    """`Rate (%)` is $(Rate), and `first name` is $(first_name)."""
    return re.sub(r"\W+", "_", cell).strip("_") if not cell.isidentifier() else cell


def _regularity(records: list[Record]) -> tuple[int, ...]:
    """Greater for a likelier separator, and empty for one that splits nothing."""
    widths = [len(record.cells) for record in records[:1000]]
    usual = max(set(widths), key=lambda width: (widths.count(width), width), default=1)
    return (widths.count(usual), usual) if usual > 1 else ()


def _title_rows(records: list[Record]) -> int:
    """How many first rows hold one cell of text, above rows that hold several."""
    for at, record in enumerate(records[: _MAX_TITLE_ROWS + 1]):
        is_comment = record.cells[0].startswith("#") and len(record.cells) != len(records[-1].cells)
        if record.filled > 1 and not is_comment:
            return at
        if _NUMBER.fullmatch(record.cells[0]):
            break
    return 0


def _all_fit(records: list[Record], width: int) -> bool:
    return bool(records) and all(each.fits(width) for each in records[_title_rows(records) :])


def _header_row(
    records: list[Record], variables: Sequence[str], is_used: Callable[[str], bool]
) -> int | None:
    """The row that names every variable or, if there are none, a macro that the file uses."""
    wanted = {name.lower() for name in variables}
    for at, record in enumerate(records[:_MAX_TITLE_ROWS]):
        names = {_macro_name(cell).lower() for cell in record.cells}
        is_header = wanted <= names if wanted else any(map(is_used, filter(None, names)))
        is_header |= len(names) > 1 and names < wanted
        has_cells = len(records[min(at + 1, len(records) - 1)].cells) > 1
        if is_header and (len(record.cells) > 1) == has_cells:
            return at if at in (0, _title_rows(records)) or len(wanted) > 1 else None
    return None


def _looks_like_header(records: list[Record], variables: Sequence[str]) -> bool:
    """Words above a column of numbers, or a variable's name above its values."""
    if len(records) < 2 or any(map(_NUMBER.fullmatch, records[0].cells)):
        return False
    for at, cell in enumerate(records[0].cells[: len(variables)]):
        below = (text for record in records[1:] for text in record.cells[at : at + 1] if text)
        is_numeric = any(records[1].cells[at : at + 1]) and all(map(_NUMBER.fullmatch, below))
        if cell and (is_numeric or _macro_name(cell).lower() == variables[at].lower()):
            return True
    return False
