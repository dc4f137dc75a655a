"""What a simulated job would do, read from its command line or from a very plain shell script."""

import os
import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from string import Template

from minicondor.model.jobs import HoldCode
from minicondor.model.signals import signal_number

from ..core.families import CannotStart, Launch

_PROGRAMS = ("sleep", "echo", "true", "false")


@dataclass
class Behaviour:
    seconds: float = 0.0
    output: str = ""
    exit_code: int = 0
    ignores: tuple[int | None, ...] = ()


def behaviour_of(launch: Launch) -> Behaviour:
    behaviour = Behaviour()
    try:
        for command in _commands(launch):
            match command:
                case ["sleep", seconds]:
                    behaviour.seconds += float(seconds)
                case ["echo", *words]:
                    behaviour.output += " ".join(words) + "\n"
                case ["trap", "", *signals]:
                    behaviour.ignores += tuple(map(signal_number, signals))
                case ["exit", code]:
                    behaviour.exit_code = int(code)
                    break
                case ["true" | "false" as name, *_]:
                    behaviour.exit_code = int(name == "false")
                case [name, *_]:
                    raise ValueError(f"it runs {name!r}")
    except (OSError, ValueError) as error:
        known = f"{', '.join(_PROGRAMS)}, and scripts of those with exit and trap ''"
        reason = f"Cannot simulate {launch.executable} ({error}); the simulation knows {known}"
        raise CannotStart(HoldCode.FAILED_TO_CREATE_PROCESS, 8, reason) from None
    return behaviour


def _commands(launch: Launch) -> Iterator[list[str]]:
    if (name := os.path.basename(launch.executable)) in _PROGRAMS:
        yield [name, *launch.arguments]
        return
    variables = {f"_{number}": word for number, word in enumerate(launch.arguments, 1)}
    with open(launch.executable, encoding="utf-8") as file:
        script = file.read()
    for number in range(1, 10):
        script = script.replace(f"${number}", f"${{_{number}}}")
    script = Template(script).safe_substitute({**launch.environment, **variables})
    yield from (shlex.split(line, comments=True) for line in script.replace(";", "\n").split("\n"))
