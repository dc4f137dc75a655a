"""The part of a pool's settings that other users' tools need, and may therefore read."""

import os
import re

from minicondor.atomic import replace_file
from minicondor.config.knobs import dags, gateway, general, logins, submit
from minicondor.config.pool_folder import PoolFolder
from minicondor.config.settings import format_settings, read_settings, settings_text
from minicondor.config.values import Config

_READ_BY_TOOLS = (
    *(knob.name for section in (general, submit, dags, gateway) for knob in section.KNOBS),
    *(knob.name for knob in logins.READ_BY_TOOLS),
    *("COLLECTOR_HOST", "CONDOR_HOST", "DAEMON_LIST", "FLOCK_TO"),
)
_PRIVATE = "# Also set, but private: "


def publish_settings(pool: PoolFolder, config: Config) -> None:
    """Write the public file, and then keep everybody else out of the whole one."""
    saved, needed = read_settings(pool), _needed_by_tools(config)
    public = {name: value for name, value in saved.items() if _unprefixed(name) in needed}
    private = " ".join(name for name in saved if name not in public)
    text = f"{format_settings(public)}{_PRIVATE}{private}\n"
    replace_file(pool.public_settings, text, mode=0o644)
    os.chmod(pool.settings, 0o600)


def withheld_names(pool: PoolFolder) -> list[str]:
    """The knobs that are set to a value that this user cannot see."""
    _, found, names = settings_text(pool).rpartition(_PRIVATE)
    return names.split() if found else []


def _needed_by_tools(config: Config) -> set[str]:
    """Their knobs, the macros that decide which files are read, and whatever those mention."""
    needed: set[str] = set()
    found = set(map(_unprefixed, (*_READ_BY_TOOLS, *config.consulted)))
    while found:
        needed |= found
        definitions = config.macros.definitions.values()
        values = " ".join(each.value for each in definitions if _unprefixed(each.name) in found)
        found = set(re.findall(r"\w+", values.lower())) - needed
    return needed


def _unprefixed(name: str) -> str:
    return name.lower().rpartition(".")[2]
