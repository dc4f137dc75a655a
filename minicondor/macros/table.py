"""The definitions that a file has made, and their expansion."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NamedTuple

from minicondor.macros import functions
from minicondor.macros.source import SourceError, SourceLocation
from minicondor.macros.template import (
    MAX_DEPTH,
    MAX_VALUE_LENGTH,
    NAME,
    TOO_LONG,
    Reference,
    Template,
    parse,
    with_old_value,
)

MAX_STEPS = 200_000


class Definition(NamedTuple):
    name: str
    value: str
    place: SourceLocation  # its column is where the value starts


class Macros:
    """A table of macros, whose names ignore case. A value is expanded when it is asked for.

    `variables` hide definitions and change from job to job. `varying_reads` counts the uses of
    those, of chance and of the clock: whatever was worked out while it stood still holds until
    `revision`, the count of definitions, moves.
    """

    def __init__(
        self,
        *,
        folder: Path,
        environ: Mapping[str, str],
        fallback: Callable[[str], Definition | None] = lambda key: None,
        prefixes: tuple[str, ...] = (),
        folder_macros: tuple[str, ...] = (),
    ) -> None:
        self.folder = folder
        self.environ = environ
        self.definitions: dict[str, Definition] = {}
        self.variables: dict[str, str] = {}
        self.varying_reads = 0
        self.revision = 0
        self.asked: set[str] = set()  # every name that was looked up, defined or not
        self.missing: dict[str, str] = {}  # each undefined name that a value used, and which value
        self._fallback = fallback
        self._prefixes = prefixes
        self._folder_macros = folder_macros
        self._trail: list[str] = []
        self._depth = 0
        self._steps = 0

    def define(self, name: str, value: str, place: SourceLocation) -> None:
        """In `X = $(X) more`, and in `SCHEDD.X = $(X) more`, the old value is taken at once."""
        key = name.lower()
        if "$" in value:
            try:
                value = self._with_old_values(key, value)
            except SourceError as error:
                raise SourceError(error.problem, place) from None
        self.definitions[key] = Definition(name, value, place)
        self.revision += 1

    def _with_old_values(self, key: str, value: str) -> str:
        old = self.definitions.get(key) or self._fallback(key)
        value = with_old_value(value, key, old.value if old else "")
        if self._prefixes and (plain := key.partition(".")[2]):
            old = old or self.definitions.get(plain) or self._fallback(plain)
            value = with_old_value(value, plain, old.value if old else "")
        return value

    def find(self, name: str) -> Definition | None:
        key = name.lower()
        self.asked.add(key)
        for prefix in self._prefixes:
            if definition := self.definitions.get(prefix + key):
                return definition
        return self.definitions.get(key) or self._fallback(key)

    def get(self, name: str) -> str | None:
        """The expanded value, or None if there is no such macro."""
        key = name.lower()
        value = self.variables.get(key)
        if value is not None:
            self.varying_reads += 1
            return self._expand_named(key, value, None) if "$" in value else value
        definition = self.find(key)
        if definition is None:
            return None
        if "$" not in definition.value:
            return definition.value
        return self._expand_named(key, definition.value, definition.place)

    def expand(self, text: str) -> str:
        return self._render(parse(text)) if "$" in text else text

    def working_folder(self) -> Path:
        """Where `$Ff()` starts from."""
        for key in self._folder_macros:
            if key not in self._trail and (chosen := self.get(key)):
                return self.folder / chosen
        return self.folder

    def _expand_named(self, key: str, value: str, place: SourceLocation | None) -> str:
        if key in self._trail:
            circle = " -> ".join([*self._trail[self._trail.index(key) :], key])
            raise SourceError(f"these macros are defined by each other: {circle}", place)
        self._trail.append(key)
        try:
            return self._render(parse(value))
        except SourceError as error:
            error.place = error.place or (place and place.at("$"))
            raise
        finally:
            self._trail.pop()

    def _render(self, template: Template) -> str:
        self._steps = self._steps + len(template) if self._depth else 0
        if self._steps > MAX_STEPS:
            raise SourceError(f"this value takes more than {MAX_STEPS:,} steps to expand")
        if self._depth >= MAX_DEPTH:
            raise SourceError(f"macros are nested more than {MAX_DEPTH} deep")
        self._depth += 1
        try:
            text = ""
            for part in template:
                if isinstance(part, str):
                    text += part
                elif isinstance(part, Reference):
                    text += self._resolve(part)
                else:
                    self.varying_reads += part.function.startswith("RANDOM")
                    text += functions.call(part.function, self._render(part.arguments), self)
                if len(text) > MAX_VALUE_LENGTH:
                    raise SourceError(TOO_LONG)
            return text
        finally:
            self._depth -= 1

    def _resolve(self, reference: Reference) -> str:
        name, default = reference
        if not isinstance(name, str):
            name = self._render(name)
            if not NAME.fullmatch(name):
                return f"$({name})" if default is None else f"$({name}:{self._render(default)})"
        if name == "dollar":
            return "$"
        value = self.get(name)
        if value:
            return value
        if default is None:
            if value is None and self._trail:
                self.missing[name.lower()] = self._trail[-1]
            return ""
        # A definition that merely expands to nothing still hides the default.
        written = name.lower() not in self.variables and self.find(name)
        return "" if written and written.value else self._render(default)
