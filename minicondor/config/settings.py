"""The pool's own configuration file, which remembers what it was told to set."""

import contextlib
import os
import re
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

from minicondor.atomic import locked_folder, replace_file
from minicondor.config.pool_folder import PoolFolder
from minicondor.config.values import ConfigError
from minicondor.macros.reader import Reader
from minicondor.macros.source import SourceLocation, assignment, read_file
from minicondor.macros.table import Definition, Macros
from minicondor.macros.template import NAME, with_old_value

FORMAT = 1
_HEADER = f"# minicondor settings, format {FORMAT}. `minicondor up --set` rewrites this file.\n"


def settings_text(pool: PoolFolder) -> str:
    """Another user than the pool's owner gets the public part."""
    path = pool.settings if os.access(pool.settings, os.R_OK) else pool.public_settings
    if not (os.path.exists(pool.settings) and os.path.exists(path)):
        return ""
    text = read_file(str(path), pool.path, lambda warning: None)
    written = re.match(r"# minicondor settings, format (\d+)", text)
    if written and int(written[1]) > FORMAT:
        raise ConfigError(f"{pool.settings} was written by a newer minicondor; upgrade this one")
    return text


def read_settings(pool: PoolFolder) -> dict[str, str]:
    """The settings as they were saved, with their macros unexpanded."""
    reader = Reader(Macros(folder=Path(), environ={}), ("use",), lambda warning: None)
    statements = reader.statements(settings_text(pool), SourceLocation(str(pool.settings), 1))
    return {each.name: each.value for each in statements if isinstance(each, Definition)}


def save_settings(
    pool: PoolFolder, settings: Mapping[str, str], unset: Collection[str] = ()
) -> None:
    """Change what was saved before. A crash leaves either the old file or the new one."""
    for name, value in settings.items():
        if value.rstrip().endswith("\\"):
            raise ConfigError(f"the value of {name} cannot end in a backslash")
        if not NAME.fullmatch(name):
            raise ConfigError(f"{name!r} cannot name a knob; use letters, digits, `_` and `.`")
    try:
        pool.path.mkdir(parents=True, exist_ok=True)
        with locked_folder(pool.path):
            _write(pool, format_settings(_merged(_without(read_settings(pool), unset), settings)))
    except OSError as error:
        raise ConfigError(f"cannot write {pool.settings}: {error.strerror}") from None


@contextlib.contextmanager
def rollback_on_error(pool: PoolFolder) -> Iterator[None]:
    """Settings that turn out to be wrong are not kept."""
    before = settings_text(pool)
    try:
        yield
    except BaseException:
        if settings_text(pool) != before:
            _write(pool, before or _HEADER)
        raise


def format_settings(settings: Mapping[str, str]) -> str:
    return _HEADER + "".join(
        f"{assignment(name, value.strip())}\n" for name, value in settings.items()
    )


def _write(pool: PoolFolder, text: str) -> None:
    """A file that others can read stays so until `publish_settings` has given them theirs."""
    mode = pool.settings.stat().st_mode & 0o777 if pool.settings.exists() else 0o600
    replace_file(pool.settings, text, sync=True, mode=mode)


def _without(saved: Mapping[str, str], unset: Collection[str]) -> dict[str, str]:
    for name in unset:
        if name.lower() not in map(str.lower, saved):
            known = ", ".join(saved) or "nothing"
            raise ConfigError(f"cannot unset {name}: `minicondor up --set` has set {known}")
    dropped = {name.lower() for name in unset}
    return {name: value for name, value in saved.items() if name.lower() not in dropped}


def _merged(old: Mapping[str, str], new: Mapping[str, str]) -> dict[str, str]:
    rows = {name.lower(): (name, value) for name, value in old.items()}
    for name, value in new.items():
        key = name.lower()
        if key in rows and rows[key][1] != value:
            value = with_old_value(value, key, rows[key][1])
        rows[key] = (name, value)
    return dict(rows.values())
