"""The knob table, gathered from every module in `knobs/`."""

import functools
import importlib
import os
import re

from minicondor.config import knobs
from minicondor.config.knob import Knob
from minicondor.macros.source import SourceLocation
from minicondor.macros.table import Definition

DEFAULT = SourceLocation("<Default>")


def _sections() -> dict[str, tuple[Knob, ...]]:
    # pkgutil would do this too, but importing it takes a tenth of a quick tool's running time.
    files = sorted(os.listdir(knobs.__path__[0]), key=lambda file: (file != "general.py", file))
    names = [file[:-3] for file in files if file.endswith(".py") and file[0].isalpha()]
    modules = [importlib.import_module(f"{knobs.__name__}.{name}") for name in names]
    return {(module.__doc__ or module.__name__).strip(): module.KNOBS for module in modules}


SECTIONS = _sections()
KNOBS = {knob.name.lower(): knob for section in SECTIONS.values() for knob in section}


@functools.cache
def _patterns(*, with_default: bool) -> list[tuple[re.Pattern[str], Knob]]:
    """The most specific comes first."""
    return [
        (re.compile(re.sub(r"<\w+>", r"[\\w.]+", key.replace("<n>", r"\d+"))), knob)
        for key, knob in sorted(KNOBS.items(), key=lambda row: -len(re.sub(r"<\w+>", "", row[0])))
        if "<" in key and (knob.default is not None or not with_default)
    ]


def _lookup(key: str, *, with_default: bool) -> Knob | None:
    if knob := KNOBS.get(key):
        return knob
    patterns = _patterns(with_default=with_default)
    return next((knob for pattern, knob in patterns if pattern.fullmatch(key)), None)


def find_knob(name: str) -> Knob | None:
    """The row that describes `name`, which may have a prefix such as `SCHEDD.`."""
    key = name.lower()
    plain = key.partition(".")[2]
    found = KNOBS.get(plain) or _lookup(key, with_default=False)
    return found or _lookup(plain, with_default=False)


def default_of(key: str) -> Definition | None:
    knob = _lookup(key, with_default=True)
    if knob is None or knob.default is None:
        return None
    return Definition(key.upper(), knob.default, DEFAULT)
