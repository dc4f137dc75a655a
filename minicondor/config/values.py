"""A loaded configuration, and typed reads from it."""

import os
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from minicondor.config import built_in_macros
from minicondor.config.table import DEFAULT, KNOBS, default_of
from minicondor.errors import MinicondorError
from minicondor.macros.arithmetic import may_vary, to_boolean, to_expression, to_number
from minicondor.macros.source import SourceError, SourceLocation
from minicondor.macros.table import Definition, Macros
from minicondor.words import split_list

if TYPE_CHECKING:
    from minicondor.classad import ExprTree

T = TypeVar("T")

DETECTED = SourceLocation("<Detected>")
_INHERITED = SourceLocation("the pool's configuration")
_ROOT = Path("/")
_MAX_CACHED = 4096
_ENVIRONMENT_CALL = re.compile(r"\$ENV\(\w+(:[^$()]*)?\)")


class ConfigError(SourceError):
    """The configuration cannot be read, or a knob's value is of the wrong kind."""


class Config:
    """The knobs as one subsystem sees them: `SCHEDD.KNOB` hides `KNOB` from the schedd.

    Reads are cached, unless they depend on random numbers or the clock.
    """

    def __init__(
        self,
        subsystem: str = "TOOL",
        *,
        local_name: str | None = None,
        folder: Path = _ROOT,
        environ: Mapping[str, str] | None = None,
    ) -> None:
        self.subsystem = subsystem.upper()
        self.files: list[str] = []  # those that were read, in order
        self.warnings: list[str] = []  # what was noticed while reading them
        self.consulted: set[str] = set()  # the macros that decided what was read
        self._local_name = local_name
        self._cache: dict[tuple[int, str, object], Any] = {}
        self.macros = Macros(
            folder=folder,
            environ=environ or {},
            fallback=self._built_in,
            prefixes=tuple(f"{name.lower()}." for name in (local_name, subsystem) if name),
        )

    @classmethod
    def from_snapshot(cls, snapshot: Mapping[str, str], subsystem: str = "TOOL") -> "Config":
        config = cls(subsystem)
        config.macros.definitions = {
            name.lower(): Definition(name, value, _INHERITED) for name, value in snapshot.items()
        }
        return config

    def snapshot(self) -> dict[str, str]:
        """What differs from the defaults, in a form that means the same in another process."""
        return {
            name: _ENVIRONMENT_CALL.sub(lambda call: self.macros.expand(call[0]), value)
            for key, (name, value, _) in self.macros.definitions.items()
            if key not in KNOBS or KNOBS[key].default != value
        }

    def for_subsystem(self, name: str) -> "Config":
        config = Config(name, folder=self.macros.folder, environ=self.macros.environ)
        config.macros.definitions = self.macros.definitions
        config.files, config.warnings, config.consulted = self.files, self.warnings, self.consulted
        return config

    def names(self) -> list[str]:
        """Every knob and macro that is set or has a default, as it was spelled."""
        names = built_in_macros.NAMES | {
            key: knob.name
            for key, knob in KNOBS.items()
            if knob.default is not None and "<" not in key
        }
        names.update((key, definition.name) for key, definition in self.macros.definitions.items())
        return [names[key] for key in sorted(names)]

    def definition(self, name: str) -> Definition | None:
        """The value as it was written, and where."""
        return self.macros.find(name)

    def default(self, name: str) -> Definition | None:
        """The value that it would have if nothing had set it."""
        return self._built_in(name.lower())

    def get(self, name: str) -> str | None:
        """The expanded value. An empty one counts as unset."""
        return self._read(name, None, self._expanded)

    def text(self, name: str, default: str = "") -> str:
        return self.get(name) or default

    def integer(self, name: str, default: int | None = None) -> int:
        return self._typed(name, _truncated, "an integer, such as 10", default)

    def real(self, name: str, default: float | None = None) -> float:
        return float(self._typed(name, to_number, "a number, such as 2.5", default))

    def boolean(self, name: str, default: bool | None = None) -> bool:
        return self._typed(name, to_boolean, "true or false", default)

    def words(self, name: str) -> list[str]:
        """A list, split at commas and blanks."""
        return split_list(self.text(name))

    def daemon_list(self) -> list[str]:
        """DAEMON_LIST, in lower case."""
        return split_list(self.text("DAEMON_LIST").lower())

    def path(self, name: str) -> Path:
        return self._typed(name, _to_path, "a path", None)

    def expression(self, name: str) -> "ExprTree | None":
        return self._read(name, to_expression, self._parsed)

    def error(self, name: str, problem: str) -> ConfigError:
        """An error that points at the line which set `name`."""
        definition = self.definition(name)
        return ConfigError(problem, definition.place if definition else None)

    def _read(self, name: str, kind: object, compute: Callable[[str], T]) -> T:
        key = (self.macros.revision, name, kind)
        value: T
        if key in self._cache:
            value = self._cache[key]
            return value
        varying_reads = self.macros.varying_reads
        value = compute(name)
        if self.macros.varying_reads == varying_reads:
            if len(self._cache) >= _MAX_CACHED:  # users choose names such as X_LIMIT
                self._cache.clear()
            self._cache[key] = value
        return value

    def _expanded(self, name: str) -> str | None:
        try:
            return (self.macros.get(name) or "").strip() or None
        except SourceError as error:
            raise ConfigError(error.problem, error.place) from None

    def _parsed(self, name: str) -> "ExprTree | None":
        text = self.get(name)
        try:
            return None if text is None else to_expression(text)
        except MinicondorError as error:
            reason = str(error).partition("\n")[0]
            raise self.error(name, f"{name} is not a ClassAd expression: {reason}") from None

    def _typed(
        self, name: str, convert: Callable[[str], T | None], wanted: str, default: T | None
    ) -> T:
        value = self._read(name, convert, lambda name: self._converted(name, convert, wanted))
        if value is not None:
            return value
        if default is None:
            raise self.error(name, f"{name} is not set; set it to {wanted}")
        return default

    def _converted(self, name: str, convert: Callable[[str], T | None], wanted: str) -> T | None:
        text = self.get(name)
        if text is None and (built_in := default_of(name.lower())):  # the knob was emptied
            text = self.macros.expand(built_in.value).strip() or None
        if text is None:
            return None
        self.macros.varying_reads += may_vary(text)
        value = convert(text)
        if value is None:
            raise self.error(name, f"{name} is {text[:60]!r}; set it to {wanted}")
        return value

    def _built_in(self, key: str) -> Definition | None:
        if key == "subsystem":
            return Definition("SUBSYSTEM", self.subsystem, DETECTED)
        if key == "localname":
            return Definition("LOCALNAME", self._local_name or self.subsystem, DETECTED)
        if name := built_in_macros.NAMES.get(key):
            return Definition(name, built_in_macros.built_in_value(name, self.macros), DEFAULT)
        return default_of(key)


def _truncated(text: str) -> int | None:
    """`$(DETECTED_MEMORY) * 0.9` is a fair way to write an integer."""
    number = to_number(text)
    return None if number is None else int(number)


def _to_path(text: str) -> Path:
    return Path(os.path.expanduser(text))
