"""Reading the configuration: which files, in which order."""

import contextlib
import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from minicondor.config.detected import detected_values
from minicondor.config.knob import Kind
from minicondor.config.pool_folder import PoolFolder
from minicondor.config.settings import read_settings, settings_text
from minicondor.config.table import find_knob
from minicondor.config.values import DETECTED, Config, ConfigError
from minicondor.macros.reader import Directive, Reader
from minicondor.macros.source import (
    COMMENT_IS_KEPT,
    CURLY_QUOTES,
    SourceError,
    SourceLocation,
    command_output,
    escape_macros,
    has_comment,
    not_portable,
    read_file,
    without_comment,
)
from minicondor.macros.table import Definition

CONFIG_VARIABLE = "MINICONDOR_CONFIG"
_OVERRIDE_PREFIX = "_CONDOR_"
_QUOTES = ('"', *CURLY_QUOTES)
_QUOTED = re.compile(r'"([^"]*)"')
_FREE_TEXT = re.compile(r"_(ARGS|ARGUMENTS|ENV|ENVIRONMENT|REGEXP|REASON|UNDER_SCRATCH)$")
# HTCondor puts these in a job's environment to inform it. They are not knobs.
_JOB_VARIABLES = re.compile(
    r"ANCESTOR_|(SCRATCH_DIR|SLOT|SLOT_NAME|JOB_AD|MACHINE_AD|JOB_IWD|JOB_PIDS|CHIRP_CONFIG|BIN"
    r"|CREDS|WRAPPER_ERROR_FILE|ASSIGNED\w+)$",
    re.IGNORECASE,
)


def load_config(
    pool: PoolFolder | None = None,
    *,
    subsystem: str = "TOOL",
    environ: Mapping[str, str] = os.environ,
    local_name: str | None = None,
) -> Config:
    """Defaults, then the main file and its local ones, the pool's settings, and `_CONDOR_*`."""
    pool = pool or PoolFolder.locate(environ)
    config = Config(subsystem, local_name=local_name, folder=Path(), environ=environ)
    loader = Loader(config)
    for name in ("MINICONDOR_POOL", "LOCAL_DIR"):
        config.macros.define(name, escape_macros(str(pool.path)), DETECTED)
    with _as_config_error():
        settings, saved = settings_text(pool), read_settings(pool)
        main = environ.get(CONFIG_VARIABLE) or saved.get(CONFIG_VARIABLE)
        if main and main != "ONLY_ENV":
            root = os.path.dirname(os.path.abspath(main))
            config.macros.define("CONFIG_ROOT", escape_macros(root), DETECTED)
            loader.read_source(main, SourceLocation(CONFIG_VARIABLE))
        loader.read_local_files()
        # The settings come after the local files, but may name more of them.
        if naming := [name for name in saved if "LOCAL_CONFIG_" in name.upper()]:
            for name in naming:
                config.macros.define(name, saved[name], SourceLocation(str(pool.settings)))
            loader.read_local_files()
        if settings:
            config.files.append(str(pool.settings))
            loader.read_text(settings, SourceLocation(str(pool.settings), 1))
        loader.read_environment(environ)
    return config


def config_from_text(text: str, subsystem: str = "TOOL") -> Config:
    """The defaults and `text`, ignoring this user's files and environment."""
    loader = Loader(Config(subsystem))
    loader.read_text(text, SourceLocation("<text>", 1))
    return loader.config


class Loader:
    """Fills one Config."""

    def __init__(self, config: Config) -> None:
        self.config = config
        self._macros = config.macros
        self._local_files_read: set[str] = set()
        self._warn = config.warnings.append
        self._reader = Reader(config.macros, ("use",), self._warn, _locate)
        for name, value in detected_values().items():
            self._macros.define(name, value, DETECTED)

    def read_text(self, text: str, start: SourceLocation) -> None:
        with _as_config_error():
            for statement in self._reader.statements(text, start):
                if isinstance(statement, Directive):
                    self._use(statement)
                else:
                    self._define(statement)
        self.config.consulted |= self._macros.asked

    def read_source(self, name: str, named_at: SourceLocation) -> None:
        """Read a file, or the output of a command if `name` ends in a bar."""
        folder, environ = self._macros.folder, self._macros.environ
        with _as_config_error(named_at):
            if name.endswith("|"):
                text = command_output(name[:-1].strip(), folder, environ, self._warn)
            else:
                text = read_file(name, folder, self._warn)
        self.config.files.append(name)
        self.read_text(text, SourceLocation(name, 1))

    def read_local_files(self) -> None:
        """Folders, then files. Either may name more of both, but nothing is read twice."""
        done = self._local_files_read
        while pending := [
            (knob, name, place)
            for knob in ("LOCAL_CONFIG_DIR", "LOCAL_CONFIG_FILE")
            for name, place in self._listed(knob)
            if name not in done
        ]:
            knob = pending[0][0]
            for _, name, place in (row for row in pending if row[0] == knob):
                done.add(name)
                if knob == "LOCAL_CONFIG_DIR":
                    for file in self._files_in(name, place):
                        self.read_source(file, place)
                elif (
                    name.endswith("|")
                    or os.path.exists(name)
                    or self.config.boolean("REQUIRE_LOCAL_CONFIG_FILE")
                ):
                    self.read_source(name, place)

    def read_environment(self, environ: Mapping[str, str]) -> None:
        for variable in environ:
            if variable[: len(_OVERRIDE_PREFIX)].upper() == _OVERRIDE_PREFIX:
                name = variable[len(_OVERRIDE_PREFIX) :]
                if name and not _JOB_VARIABLES.match(name):
                    place = SourceLocation(f"the environment variable {variable}")
                    self._macros.define(name, environ[variable], place)

    def _define(self, definition: Definition) -> None:
        name, value, place = definition
        if name.startswith("+"):
            problem = f"`+` belongs in submit files; define {name[1:]} and list it in SUBMIT_ATTRS"
            raise ConfigError(problem, place._replace(column=0))
        if "#" in value or value[:1] in _QUOTES:
            value = self._strip_comment_and_quotes(name, value, place)
        self._macros.define(name, value, place)

    def _strip_comment_and_quotes(self, name: str, value: str, place: SourceLocation) -> str:
        """The value without the comments and quotes that a knob of this kind cannot contain."""
        knob = find_knob(name)
        if knob is None or (knob.kind is Kind.TEXT and _FREE_TEXT.search(knob.name)):
            if has_comment(value) and "\n" not in value:
                self._warn(f"{place}: {COMMENT_IS_KEPT}")
            return value
        value = "\n".join(without_comment(line, place, self._warn) for line in value.split("\n"))
        # A macro that merely fits a pattern such as <NAME>_LIMIT may hold anything.
        if knob.kind is Kind.EXPRESSION or "<" in knob.name:
            return value
        if value[:1] in tuple(CURLY_QUOTES):
            raise ConfigError(f"these are curly quotes; {name} takes none", place)
        if quoted := _QUOTED.fullmatch(value):
            self._warn(not_portable(place, f"{name} takes no quotes"))
            return quoted[1]
        return value

    def _use(self, directive: Directive) -> None:
        from minicondor.config.templates import expand_use

        with _as_config_error(directive.place):
            for name, text in expand_use(self._macros.expand(directive.rest)):
                place = SourceLocation(f"{directive.place}, use {name}")
                if name.startswith("ROLE") and "daemon_list" not in self._macros.definitions:
                    # A host that is given roles plays only those, whatever the default is.
                    self._macros.define("DAEMON_LIST", "MASTER", place)
                self.read_text(text, place)

    def _listed(self, knob: str) -> list[tuple[str, SourceLocation]]:
        """The paths in a list. Blanks separate them too, unless they belong to a real path."""
        definition, text = self.config.definition(knob), self.config.text(knob)
        if definition is None:
            return []
        place = definition.place
        if text.endswith("|"):
            return [(text, place)]
        return [
            (_locate(name, place), place)
            for entry in map(str.strip, text.split(","))
            for name in (
                [entry] if entry and os.path.exists(_locate(entry, place)) else entry.split()
            )
        ]

    def _files_in(self, folder: str, named_at: SourceLocation) -> list[str]:
        knob = "LOCAL_CONFIG_DIR_EXCLUDE_REGEXP"
        try:
            excluded = re.compile(self.config.text(knob, "(?!)"))
            names = sorted(os.listdir(folder), key=os.fsencode)
        except re.error as error:
            raise self.config.error(knob, f"{knob} is not a regular expression: {error}") from None
        except FileNotFoundError:
            self._warn(f"{named_at}: LOCAL_CONFIG_DIR names {folder}, which does not exist")
            return []
        except OSError as error:
            raise ConfigError(f"cannot list {folder}: {error.strerror}", named_at) from None
        paths = (os.path.join(folder, name) for name in names if not excluded.search(name))
        return [path for path in paths if os.path.isfile(path)]


def _locate(name: str, place: SourceLocation) -> str:
    """Daemons and tools run in different folders, so also look beside the file that asks."""
    beside = os.path.join(os.path.dirname(place.source), name)
    return beside if not os.path.exists(name) and os.path.exists(beside) else name


@contextlib.contextmanager
def _as_config_error(place: SourceLocation | None = None) -> Iterator[None]:
    try:
        yield
    except SourceError as error:
        raise ConfigError(error.problem, error.place or place) from None
