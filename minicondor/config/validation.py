"""Finding a configuration's mistakes before a daemon meets them."""

import functools
import re
from collections.abc import Callable
from pathlib import Path

from minicondor.config import built_in_macros
from minicondor.config.knob import Kind
from minicondor.config.table import KNOBS, find_knob
from minicondor.config.values import Config, ConfigError
from minicondor.macros.source import SourceError
from minicondor.words import did_you_mean, split_list

_FOR_SOME_SLOTS = re.compile(r"slot(?:_type_)?\d+_(.+)")
_PLACEHOLDERS = {
    "<n>": r"\d+",
    "<name>": r"\w+",
    "<subsys>": "(?:master|collector|negotiator|schedd|startd|starter|shadow|tool|submit|dagman"
    "|shared_port|procd|credd|gridmanager|defrag|kbdd|job_router)",
}


def _refuse_password(config: Config, name: str) -> None:
    """Every user can read a knob."""
    if ":" in config.text(name).split("://", 1)[-1].rpartition("@")[0]:
        # With no place, because an error with one quotes the line.
        problem = f"{name.upper()} holds a password, which anybody could read"
        raise ConfigError(f"{problem}; put that in a file, as docs/knobs.md says")


_READS: dict[Kind, Callable[[Config, str], object]] = {
    Kind.INTEGER: Config.integer,
    Kind.REAL: Config.real,
    Kind.BOOLEAN: Config.boolean,
    Kind.EXPRESSION: Config.expression,
    Kind.URL: _refuse_password,
}


def check_knobs(config: Config) -> list[str]:
    """Raise for a value of the wrong type. Returns warnings, such as for unknown knobs."""
    used = _names_in_use(config)
    warnings = list(config.warnings)
    for key, (name, value, place) in config.macros.definitions.items():
        knob = find_knob(key)
        in_use = key in used or key.partition(".")[2] in used
        if knob is None:
            if value and not in_use:
                hint = _hint(key.rpartition(".")[2])
                warnings.append(f"{place}: {name} is set, but minicondor does not read it{hint}")
        # A macro that merely fits a pattern such as <NAME>_LIMIT may hold anything.
        elif knob.kind in _READS and not (in_use and "<" in knob.name) and config.get(name):
            _READS[knob.kind](config, name)
    return warnings


def _names_in_use(config: Config) -> set[str]:
    """The names that values refer to, that conditions tested, or that go into ads."""
    probe = config.for_subsystem(config.subsystem)
    used = set(config.consulted)
    for key, (_, value, place) in config.macros.definitions.items():
        try:
            text = probe.macros.expand(value)
        except SourceError as error:
            raise ConfigError(error.problem, error.place or place) from None
        if key.endswith("_attrs"):
            used.update(word.lstrip("+") for word in split_list(text.lower()))
    used |= probe.macros.asked
    # A slot, or a type of slot, may have its own START, and its own X if STARTD_ATTRS = X.
    slots = filter(None, map(_FOR_SOME_SLOTS.fullmatch, config.macros.definitions))
    return used | {found[0] for found in slots if found[1] in used or found[1] in KNOBS}


def _hint(key: str) -> str:
    """A name that HTCondor knows is no misspelling."""
    names, patterns = _htcondor_knobs()
    if key in names or key in built_in_macros.NAMES or patterns.fullmatch(key):
        return " (HTCondor does)"
    return did_you_mean(key, {key: knob.name for key, knob in KNOBS.items()}, cutoff=0.85)


@functools.cache
def _htcondor_knobs() -> tuple[set[str], re.Pattern[str]]:
    names = set(Path(__file__).with_name("htcondor_knobs.txt").read_text().lower().split())
    patterns = "|".join(sorted(name for name in names if "<" in name))
    for placeholder, pattern in _PLACEHOLDERS.items():
        patterns = patterns.replace(placeholder, pattern)
    return names, re.compile(patterns)
