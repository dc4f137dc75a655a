"""One job's commands, as the rules that make its attributes read them."""

import re
from collections import Counter
from collections.abc import Callable, Mapping
from typing import TypeAlias, TypeVar

from minicondor.classad import ClassAdException, ClassAdSyntaxError, ExprTree, Value
from minicondor.config import Config
from minicondor.macros.arithmetic import to_boolean, to_expression, to_integer
from minicondor.macros.source import (
    CURLY_QUOTES,
    SourceError,
    SourceLocation,
    Warn,
    not_portable,
    without_quotes,
)
from minicondor.macros.table import Macros
from minicondor.model.jobs import Universe
from minicondor.model.parallel import NODE_PLACEHOLDER
from minicondor.submit.expression_lint import unknown_functions
from minicondor.submit.filesystem import FileSystem
from minicondor.words import did_you_mean

T = TypeVar("T")
AttributeValue: TypeAlias = bool | int | float | str | ExprTree | Value
Attributes: TypeAlias = dict[str, AttributeValue]
Rule: TypeAlias = Callable[["Job"], Attributes]

_QUOTES = "\"'" + CURLY_QUOTES
_MAX_ALIKE_WARNINGS = 5
_NUMBERED_UNIVERSES = {str(universe.value): universe.name.lower() for universe in Universe}
_QUOTE = re.compile("['\"]")
_REFERENCE = re.compile(r"\$\((\w+)")
_PLAIN_CONSTANT = re.compile(r'(0|[1-9][0-9]{0,17})|"([^"\\]*)"')


class Job:
    """Commands go by their names in the table, however the file spelled them.

    Each read gives None if the command is absent or empty.
    """

    def __init__(
        self, macros: Macros, config: Config, warn: Warn, queue_place: SourceLocation
    ) -> None:
        self.macros = macros
        self.config = config
        self.folder = str(macros.folder)
        self.files = FileSystem()
        self.checks_files = not config.boolean("SUBMIT_SKIP_FILECHECK")
        self.keys: dict[str, str] = {}  # for each command that is given, the macro that holds it
        self.defaults: dict[str, str] = {}  # for some commands, the knob that stands in
        self.queue_place = queue_place
        self.columns: list[str] = []  # the variables that hold a table's cells
        self.inherited: dict[tuple[str, ...], str] = {}  # what `getenv` gave, which is slow to find
        self._warn = warn
        self._warnings: Counter[str] = Counter()

    def written(self, command: str) -> str | None:
        """The value in the description itself."""
        key = self.keys.get(command)
        return (key and (self.macros.get(key) or "").strip()) or None

    def text(self, command: str) -> str | None:
        if command in self.keys and (text := self.written(command)):
            return text
        return self.config.get(self.defaults[command]) if command in self.defaults else None

    def with_quoted_cells(self, command: str) -> str | None:
        """As `text`, but in a value like "'$(name)'" a table's cell keeps its own quotes."""
        variables = self.macros.variables
        cells = {n: variables[n] for n in self.columns if _QUOTE.search(variables.get(n, ""))}
        definition = self.macros.definitions.get(self.keys.get(command, "")) if cells else None
        if not (definition and definition.value.startswith('"')):
            return self.text(command)
        grouped = _REFERENCE.findall(" ".join(definition.value.lower().split("'")[1::2]))
        self.macros.variables = variables | {n: _doubled(cells[n]) for n in grouped if n in cells}
        try:
            return self.text(command)
        finally:
            self.macros.variables = variables

    def boolean(self, command: str) -> bool | None:
        text = self.text(command)
        if text is None:
            return None
        truth = to_boolean(text)
        if truth is None:
            raise self.error(command, f"{command} must be true or false")
        if text.lower() in ("yes", "no"):
            self.not_portable(command, f"write {command} = {str(truth).lower()}")
        return truth

    def integer(self, command: str) -> int | None:
        text = self.text(command)
        number = None if text is None else to_integer(text)
        if text is not None and number is None:
            raise self.error(command, f"{command} must be a whole number")
        return number

    def expression(self, command: str) -> AttributeValue | None:
        text = self.text(command)
        return None if text is None else self.parsed(command, text)

    def parsed(self, command: str, text: str) -> AttributeValue:
        if constant := _PLAIN_CONSTANT.fullmatch(text):
            return int(text) if constant[1] else constant[2]
        try:
            expression = to_expression(text)
        except ClassAdSyntaxError as error:
            words = text.replace("-", " ").replace("_", " ").split()
            prose = command.startswith("my.") and len(words) > 1 and all(map(str.isalnum, words))
            problem = error.reason + ("; text needs double quotes around it" if prose else "")
            raise self.error(command, problem, min(error.offset, len(text))) from None
        except ClassAdException as error:
            raise self.error(command, str(error)) from None
        if "(" in text:
            for problem in unknown_functions(expression):
                self.warn(command, problem)
        return expression

    def choice(self, command: str, choices: Mapping[str, T]) -> T | None:
        text = self.text(command)
        if text is None:
            return None
        for name, value in choices.items():
            if name.lower() == text.lower():
                return value
        hint = did_you_mean(text, list(choices), cutoff=0.7)
        raise self.error(command, f"{command} must be one of {', '.join(choices)}{hint}")

    def unquoted(self, command: str) -> str | None:
        """A value that may stand in double quotes, which are dropped."""
        text = self.text(command)
        if text is None or text[0] not in _QUOTES:
            return text
        self.refuse_curly_quotes(command, text)
        return text[1:-1] if text[0] == text[-1] == '"' and text.count('"') == 2 else text

    def file_name(self, command: str) -> str | None:
        text = self.text(command)
        return text and self.bare_name(command, text)

    def bare_name(self, command: str, name: str) -> str:
        if name[0] not in _QUOTES:
            return name
        self.refuse_curly_quotes(command, name)
        return without_quotes(name, self.place(command), self._warn)

    def refuse_curly_quotes(self, command: str, text: str) -> None:
        if text[0] in CURLY_QUOTES:
            raise self.error(command, 'these are curly quotes; type straight ones (")', text[0])

    def universe(self) -> str:
        """In lower case, and by its name even if it was given by its number."""
        name = (self.text("universe") or "vanilla").lower()
        return _NUMBERED_UNIVERSES.get(name, name)

    def has_image(self) -> bool:
        return bool(self.text("container_image") or self.text("docker_image"))

    def initial_folder(self) -> str:
        name = self.file_name("initialdir") if "initialdir" in self.keys else None
        return self.folder if name is None else absolute(self.folder, name)

    def should_check(self, name: str) -> bool:
        """Whether to look for a file now. A name with `$$(` is not known until the job matches."""
        is_known = "$$(" not in name and NODE_PLACEHOLDER not in name
        return self.checks_files and is_known and not self.boolean("skip_filechecks")

    def place(self, command: str, at: int | str = 0) -> SourceLocation:
        """The command's line with its macros expanded, pointing at an offset or a fragment."""
        if self.written(command) is None and command in self.defaults:
            definition = self.config.definition(self.defaults[command])
        else:
            definition = self.macros.definitions.get(self.keys.get(command, ""))
        name, place = (
            (definition.name, definition.place) if definition else (command, self.queue_place)
        )
        text = self.text(command) or ""
        offset = at if isinstance(at, int) else max(text.find(at), 0)
        if definition and definition.value == text and place.text[place.column :].startswith(text):
            return place._replace(column=place.column + offset)
        return place._replace(text=f"{name} = {text}", column=len(name) + 3 + offset)

    def error(self, command: str, problem: str, at: int | str = 0) -> SourceError:
        return SourceError(problem, self.place(command, at))

    def warn(self, command: str, problem: str) -> None:
        self._warn(f"{self.place(command)}: {problem}")

    def may_warn(self, topic: str) -> bool:
        """For a warning that is slow to word, and that each of a great many jobs may earn."""
        self._warnings[topic] += 1
        return self._warnings[topic] <= _MAX_ALIKE_WARNINGS

    def not_portable(self, command: str, what: str) -> None:
        self._warn(not_portable(self.place(command), what))


def _doubled(cell: str) -> str:
    """A table that was written for HTCondor has its quotes doubled already."""
    for quote in "'\"":
        if quote in cell.replace(2 * quote, ""):
            cell = cell.replace(quote, 2 * quote)
    return cell


def absolute(folder: str, name: str) -> str:
    """Dots are kept as they were typed: `..` means something else after a symbolic link."""
    return name if name.startswith("/") else f"{folder.rstrip('/')}/{name}"
