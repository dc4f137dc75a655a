"""The statements of a file, in order, with conditionals decided and includes followed."""

import os
import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from minicondor.macros.conditions import Branch, holds
from minicondor.macros.source import (
    Lines,
    SourceError,
    SourceLocation,
    Warn,
    command_output,
    read_file,
    without_comment,
    without_quotes,
)
from minicondor.macros.table import Definition, Macros
from minicondor.words import did_you_mean

MAX_INCLUDE_DEPTH = 20
MAX_INCLUDES = 10_000

_ASSIGNMENT = re.compile(r"(\+?[\w./-]+)\s*(@?=)\s*(.*)", re.DOTALL)
_KEYWORD = re.compile(r"([A-Za-z]+)(?![\w.])\s*(.*)", re.DOTALL)
_CONDITIONALS = ("if", "elif", "else", "endif")
_OWN_KEYWORDS = (*_CONDITIONALS, "include", "error", "warning")


class Directive(NamedTuple):
    """A statement that only one kind of file has: `queue`, or `use`."""

    keyword: str
    rest: str
    place: SourceLocation
    block: list[str] | None  # the lines from a bracket that `rest` leaves open to its partner


class Reader:
    """Yields statements one by one, so that an `if` sees what the caller has defined so far."""

    def __init__(
        self,
        macros: Macros,
        keywords: tuple[str, ...],
        warn: Warn,
        locate: Callable[[str, SourceLocation], str] = lambda name, place: name,
    ) -> None:
        self.macros = macros
        self.tested: dict[str, SourceLocation] = {}  # the names that conditions depended on
        self._keywords = keywords
        self._warn = warn
        self._locate = locate
        self._depth = 0
        self._includes = 0

    def statements(self, text: str, start: SourceLocation) -> Iterator[Definition | Directive]:
        self._includes += 1
        if self._depth > MAX_INCLUDE_DEPTH:
            raise SourceError(
                f"includes are nested more than {MAX_INCLUDE_DEPTH} deep; does one include itself?"
            )
        if self._includes > MAX_INCLUDES:
            raise SourceError(f"there are more than {MAX_INCLUDES:,} includes")
        lines = Lines(text, start)
        branches: list[Branch] = []
        self._depth += 1
        try:
            for place in lines:
                try:
                    yield from self._statement(place, lines, branches)
                except SourceError as error:
                    error.place = error.place or place
                    raise
        finally:
            self._depth -= 1
        if branches:
            raise SourceError("this `if` has no `endif`", branches[-1].place)

    def _statement(
        self, place: SourceLocation, lines: Lines, branches: list[Branch]
    ) -> Iterator[Definition | Directive]:
        active = not branches or branches[-1].active
        if match := _ASSIGNMENT.fullmatch(place.text):
            name, sign, value = match.groups()
            if sign == "@=":
                value = _here_document(value, lines)
            if active:
                yield Definition(name, value, place._replace(column=match.start(3)))
            return
        match = _KEYWORD.fullmatch(place.text)
        keyword, rest = (match[1].lower(), match[2]) if match else ("", "")
        if keyword in _CONDITIONALS:
            self._branch(keyword, without_comment(rest, place, self._warn), place, branches)
        elif keyword in self._keywords:
            rest = without_comment(rest, place, self._warn)
            block = _block(lines, place) if rest.count("(") > rest.count(")") else None
            if active:
                yield Directive(keyword, rest, place, block)
        elif not active or not place.text:
            return
        elif keyword in _OWN_KEYWORDS and ":" in rest:
            options, _, argument = rest.partition(":")
            yield from self._act(keyword, options.lower().split(), argument.strip(), place)
        elif not re.fullmatch(r"\[\w+\]", place.text):  # a heading, as in INI files
            raise self._not_a_statement(place)

    def _branch(
        self, keyword: str, rest: str, place: SourceLocation, branches: list[Branch]
    ) -> None:
        if keyword == "if":
            branches.append(Branch(place, reachable=not branches or branches[-1].active))
        elif not branches:
            raise SourceError(f"this `{keyword}` has no `if` before it")
        if keyword in ("else", "endif") and rest:
            fix = "write `elif`" if rest.lower().startswith("if") else "start a new line"
            raise SourceError(f"nothing may follow `{keyword}`; {fix}", place.at(rest))
        branch = branches[-1]
        if keyword == "endif":
            branches.pop()
        elif branch.in_else:
            raise SourceError(f"this `{keyword}` comes after the `else` of its `if`")
        elif keyword == "else":
            branch.in_else = True
            branch.enter(not branch.settled)
        else:
            branch.enter(not branch.settled and self._holds(rest, place.at(rest)))

    def _holds(self, condition: str, place: SourceLocation) -> bool:
        earlier, self.macros.asked = self.macros.asked, set()
        try:
            return holds(condition, self.macros, place, self._warn)
        except SourceError as error:
            error.place = error.place or place
            raise
        finally:
            self.tested.update(dict.fromkeys(self.macros.asked, place))
            earlier |= self.macros.asked
            self.macros.asked = earlier

    def _act(
        self, keyword: str, options: list[str], argument: str, place: SourceLocation
    ) -> Iterator[Definition | Directive]:
        if keyword == "error":
            raise SourceError(self.macros.expand(argument))
        if keyword == "warning":
            self._warn(f"{place}: {self.macros.expand(argument)}")
            return
        if not set(options) <= {"ifexist", "ifexists", "command"}:
            raise SourceError("write `include`, `include ifexist` or `include command` before `:`")
        what = self.macros.expand(without_comment(argument, place, self._warn)).strip()
        if "command" in options or what.endswith("|"):
            what = what.removesuffix("|").strip()
            text = command_output(what, self.macros.folder, self.macros.environ, self._warn)
            what = f"the output of `{what}`"
        else:
            what = self._locate(without_quotes(what, place, self._warn), place)
            if options and not os.path.isfile(self.macros.folder / what):
                return
            text = read_file(what, self.macros.folder, self._warn)
        yield from self.statements(text, SourceLocation(what, 1))

    def _not_a_statement(self, place: SourceLocation) -> SourceError:
        name, equals, _ = place.text.partition("=")
        first = place.text.split()[0]
        if first.lower() in _OWN_KEYWORDS:
            return SourceError(f"write `{first} : ...`, with a colon")
        if re.match(r"[\w.]+\s*:", place.text):
            return SourceError("write `=` after a name, not `:`", place.at(":"))
        if equals:
            flaw = re.search(r"[^\w./+-]|$", name)
            return SourceError(
                "a name is made of letters, digits, dots and underscores, with no blanks",
                place._replace(column=flaw.start() if flaw else 0),
            )
        hint = did_you_mean(first, [*_OWN_KEYWORDS, *self._keywords], cutoff=0.7)
        column = 0 if hint else len(first)
        return SourceError(f"expected `NAME = value`{hint}", place._replace(column=column))


def _here_document(tag: str, lines: Lines) -> str:
    taken: list[str] = []
    for line in lines:
        if line.text.partition("#")[0].rstrip() == f"@{tag}":
            return "\n".join(taken)
        taken.append(line.text)
    raise SourceError(f"no line `@{tag}` ends this value")


def _block(lines: Lines, opened: SourceLocation) -> list[str]:
    block: list[str] = []
    for line in lines:
        if line.text.startswith(")"):
            if line.text[1:].partition("#")[0].strip():
                raise SourceError("nothing may follow the `)` that ends a list", line)
            return block
        block.append(line.text)
    raise SourceError("this list has no `)` on a line of its own to end it", opened.at("("))
