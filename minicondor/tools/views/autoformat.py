"""`-autoformat` and `-format`: chosen values of each ad."""

import codecs
import math
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from minicondor.classad import ClassAd, ExprTree, Value
from minicondor.classad.unparser import is_plain_name, old_scalar
from minicondor.model.jobs import id_of
from minicondor.tools.cli import UsageError, Use
from minicondor.tools.views.table import date, duration

_CONVERSION = r"%%|%([-+ #0]*)(\d{0,4})(\.\d{0,3})?[lhqjzL]*([diuoxXceEfFgGsvVrRTY])"
_ESCAPE = r"""\\(?:[abfnrtv\\'"]|[0-3]?[0-7]{1,2}|x[0-9a-fA-F]{2})"""
_REAL_WIDTH = 21


class Field:
    """An attribute or an expression. A plain name needs no parser, which is slow to load."""

    def __init__(self, text: str, target: ClassAd | None = None) -> None:
        self.text = text
        self._target = target
        self._expression = None if is_plain_name(text) else ExprTree(text)

    def attributes(self) -> list[str]:
        return [self.text] if self._expression is None else sorted(self._expression.references())

    def value(self, ad: ClassAd) -> Any:
        if self._expression is not None:
            return self._expression.eval(ad, self._target)
        try:
            return ad.eval(self.text, self._target)
        except KeyError:
            return ExprTree(self.text).eval(ad, self._target) if self._target else Value.Undefined

    def plain(self, ad: ClassAd) -> str:
        value = self.value(ad)
        return value if type(value) is str else str(value) if type(value) is int else unparse(value)

    def quoted(self, ad: ClassAd) -> str:
        return unparse(self.value(ad))

    def raw(self, ad: ClassAd) -> str:
        if self._expression is not None:
            return unparse(self._expression)
        return unparse(ad.lookup(self.text)) if self.text in ad else "undefined"


def unparse(value: object) -> str:
    """A value or an expression as `-long` would show it."""
    if isinstance(value, int | float | str | Value):
        return old_scalar(value)
    return ClassAd({"v": value}).printOld().removeprefix("v = ").removesuffix("\n")


def job_id(ad: ClassAd) -> str:
    return str(id_of(ad))


def padded_job_id(ad: ClassAd) -> str:
    cluster, proc = id_of(ad)
    return f"{cluster:4}.{proc:<3}"


class Fields:
    """Every `-af` and `-format` of a command line, in order. `-af` sets what lies between them."""

    def __init__(self, uses: Sequence[Use], known_modifiers: str, target: ClassAd | None) -> None:
        self.attributes: list[str] = []
        self._cells: list[Callable[[ClassAd], str]] = []
        self._headings: list[str] = []
        self._cell_widths: list[Callable[[ClassAd], int]] = []
        self._target = target
        modifiers = "".join(use.modifiers for use in uses)
        if unknown := sorted(set(modifiers) - set(known_modifiers)):
            raise UsageError(f"-af has no modifier {unknown[0]!r}; it has {known_modifiers}")
        self._headed = "h" in modifiers
        self._before = self._between = self._after = ""
        if any(use.name == "autoformat" for use in uses):
            ends = [{",": ",", "n": "\n"}[letter] for letter in modifiers if letter in ",n"]
            starts = [{"t": "\t", "g": ""}[letter] for letter in modifiers if letter in "tg"]
            self._between = ["", *ends][-1] + [" ", *starts][-1]
            self._before, self._after = "\n" * ("g" in modifiers), "\n"
        for use in uses:
            if use.name == "format":
                field = self._field(use.values[1])
                self._add(field.text, _printf(use.values[0], field), lambda ad: 0)
            else:
                self._add_automatic(use.values, use.modifiers)

    def lines(self, ads: Sequence[ClassAd], *, look_ahead: bool = True) -> Iterator[str]:
        """Without `look_ahead`, columns under headings widen only as wider values come."""
        if not self._headed:
            before, join, after, cells = self._before, self._between.join, self._after, self._cells
            for ad in ads:
                yield before + join([cell(ad) for cell in cells]) + after
            return
        widths = [len(heading) for heading in self._headings]
        for ad in ads if look_ahead else ():
            widths = self._widened(widths, ad)
        yield self._padded(self._headings, widths)
        for ad in ads:
            texts = [cell(ad) for cell in self._cells]
            if not look_ahead:
                widths = list(map(max, self._widened(widths, ad), map(len, texts)))
            yield self._padded(texts, widths)

    def _widened(self, widths: list[int], ad: ClassAd) -> list[int]:
        return [
            max(width, cell_width(ad))
            for width, cell_width in zip(widths, self._cell_widths, strict=True)
        ]

    def _padded(self, texts: list[str], widths: list[int]) -> str:
        return self._before + self._between.join(map(str.ljust, texts, widths)) + self._after

    def _field(self, text: str) -> Field:
        field = Field(text, self._target)
        self.attributes += field.attributes()
        return field

    def _add(
        self, heading: str, cell: Callable[[ClassAd], str], cell_width: Callable[[ClassAd], int]
    ) -> None:
        self._headings.append(heading)
        self._cells.append(cell)
        self._cell_widths.append(cell_width)

    def _add_automatic(self, texts: list[str], modifiers: str) -> None:
        def add(heading: str, cell: Callable[[ClassAd], str], sized: Callable[..., Any]) -> None:
            label = f"{heading.strip()} = " if "l" in modifiers and not self._headed else ""
            shown = (lambda ad: label + cell(ad)) if label else cell
            self._add(heading, shown, lambda ad: _width_of(sized(ad)))

        if "j" in modifiers:
            self.attributes += ["ClusterId", "ProcId"]
            add(" ID     ", padded_job_id if self._headed else job_id, padded_job_id)
        for field in map(self._field, texts):
            if "r" in modifiers:
                add(field.text, field.raw, field.raw)
            else:
                add(field.text, field.quoted if "V" in modifiers else field.plain, field.value)


def _width_of(value: object) -> int:
    """HTCondor widens a column for numbers and strings only."""
    if isinstance(value, float):
        return _REAL_WIDTH
    return len(str(value)) if isinstance(value, int | str) else 0


def _printf(template: str, field: Field) -> Callable[[ClassAd], str]:
    """A value that does not suit the conversion drops the whole template, as in HTCondor."""
    text = re.sub(_ESCAPE, lambda escape: codecs.decode(escape[0], "unicode_escape"), template)
    conversions = [found for found in re.finditer(_CONVERSION, text) if found[4]]
    if not conversions:
        return lambda ad: text
    if len(conversions) > 1:
        raise UsageError(f"{template!r} has more than one %; give each value its own -format")
    found = conversions[0]
    flags, width, precision, letter = found.groups("")
    before, after = (
        part.replace("%%", "%") for part in (text[: found.start()], text[found.end() :])
    )
    spec = f"%{flags}{width}{precision}{'s' if letter in 'vVrRTY' else letter}"

    def cell(ad: ClassAd) -> str:
        argument = _argument(letter, field, ad)
        return " " * int(width or 0) if argument is None else before + spec % argument + after

    return cell


def _argument(letter: str, field: Field, ad: ClassAd) -> str | float | None:
    if letter in "vVrR":
        return {"v": field.plain, "V": field.quoted}.get(letter, field.raw)(ad)
    value = field.value(ad)
    if letter == "s":
        return value if isinstance(value, str) else field.raw(ad) if field.text in ad else None
    if not isinstance(value, int | float):
        return None
    if letter in "eEfFgG":
        return value
    if not math.isfinite(value):
        return None
    if letter in "TY":
        return duration(value).rjust(12) if letter == "T" else date(value)
    if letter == "c":
        return int(value) % 128
    return int(value) % 2**64 if letter in "xXo" else int(value)
