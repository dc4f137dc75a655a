"""Everything that a program may rely on, one line each.

To record it for a release: python tests/promises/surface.py > tests/promises/surface.txt
"""

import enum
import importlib
import importlib.metadata
import inspect
import re
import sys
from pathlib import Path

from minicondor.config.table import KNOBS
from minicondor.tools import pool
from minicondor.tools.cli import Command

PACKAGES = (
    "classad",
    "dag",
    "htcondor",
    "htcondor.dags",
    "plugins",
    "testing",
    "daemons.simulation",
)
DOCS = "\n".join(page.read_text() for page in (Path(__file__).parents[2] / "docs").rglob("*.md"))
DOCUMENTED = set(re.findall(r"\w+", " ".join(re.findall(r"(?s)```.*?```|`[^`]*`", DOCS))))


def exported():
    for name in PACKAGES:
        package = importlib.import_module(f"minicondor.{name}")
        yield from (
            (f"minicondor.{name}.{each}", getattr(package, each)) for each in package.__all__
        )


def parameters(label, function):
    try:
        listed = list(inspect.signature(function).parameters.values())
    except (TypeError, ValueError):
        return []
    shown = [each for each in listed if each.name != "self"]
    return [
        f"{label}({each.name}{f' at {place}' * (each.kind <= each.POSITIONAL_OR_KEYWORD)})"
        for place, each in enumerate(shown)
    ]


def python_names():
    for label, value in exported():
        yield label
        if isinstance(value, enum.EnumType):
            yield from (f"{label}.{name}" for name in value.__members__)
        elif callable(value):
            yield from parameters(label, value)
            for name, member in inspect.getmembers(value) if isinstance(value, type) else ():
                if name in DOCUMENTED and not name.startswith("_"):
                    yield f"{label}.{name}"
                    if inspect.isfunction(member) or inspect.ismethod(member):
                        yield from parameters(f"{label}.{name}", member)


def commands():
    scripts = importlib.metadata.distribution("minicondor").entry_points
    mains = {each.name: each.load() for each in scripts.select(group="console_scripts")}
    for name in pool.SUBCOMMANDS:
        mains[f"minicondor {name}"] = importlib.import_module(f"{pool.__name__}.{name}").main
    for name, main in mains.items():
        yield name
        if isinstance(command := getattr(main, "command", None), Command):
            yield from (f"{name} -{spelling}" for flag in command.flags for spelling in flag.names)


def surface():
    return {*python_names(), *commands(), *(f"knob {knob.name}" for knob in KNOBS.values())}


if __name__ == "__main__":
    sys.stdout.writelines(f"{line}\n" for line in sorted(surface()))
