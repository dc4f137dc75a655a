"""What a simulated job would do, read from its command line or from a very plain shell script.

Whatever is not understood is refused, so that no job seems to have done what it has not.
"""

import math
import os
import re
import signal
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from minicondor.dag.dagman_arguments import MODULE as DAGMAN_MODULE
from minicondor.model.jobs import HoldCode
from minicondor.model.signals import signal_number

from ..host.process_families import CannotStart, ProcessSpec

_PROGRAMS = ("sleep", "echo", "true", "false")
_KNOWN = (
    f"the simulation knows {', '.join(_PROGRAMS)}, and scripts of those with variables, >, >>, "
    ">&2, exit, `sleep N & wait`, and trap '' or trap 'exit N'; `pool.stand_in` describes any other"
)
_WORD_PART = r"""'([^']*)'|"([^"\\`]*)"|([^\s'"\\`;&|<>()*?\[~]+)"""
_TOKEN = re.compile(
    rf"[ \t]+|#.*|(?P<end>[;\n])|(?P<operator>>&2|>>|>|&[ \t\n]*wait\b)"
    rf"|(?P<word>(?!\d>)(?:{_WORD_PART})+)|(?P<unknown>\d>|.)"
)
_VARIABLE = re.compile(r"\$(?:(\d|[A-Za-z_]\w*)|\{(\w+)\}|(?=\S))")


class Sleep(NamedTuple):
    seconds: float
    is_interruptible: bool = False
    """A shell runs a trap at once during `wait`, but only after a command in the foreground."""


class Write(NamedTuple):
    path: str
    text: str
    truncates: bool = False


class Trap(NamedTuple):
    signals: tuple[int, ...]
    exit_code: int | None
    """None if they are ignored."""


class SetStatus(NamedTuple):
    code: int


class Exit(NamedTuple):
    code: int | None


class Use(NamedTuple):
    memory_kib: int
    cores: float


class Raise(NamedTuple):
    signal: int


Step = Sleep | Write | Trap | SetStatus | Exit | Use | Raise


def is_dagman(spec: ProcessSpec) -> bool:
    is_command = os.path.basename(spec.executable) in ("condor_dagman", "mc_dagman")
    return spec.run is not None and (is_command or DAGMAN_MODULE in spec.arguments[:3])


def steps_of(spec: ProcessSpec) -> list[Step]:
    if is_dagman(spec):  # `dagman` runs the real one, and ends the job
        return [Trap((signal.SIGUSR1,), None), Sleep(math.inf)]
    try:
        if (name := os.path.basename(spec.executable)) in _PROGRAMS:
            return [_step([name, *spec.arguments], spec.stdout)]
        with open(spec.executable, encoding="utf-8") as file:
            return list(_script_steps(file.read(), spec))
    except (OSError, ValueError) as error:
        reason = f"Cannot simulate {spec.executable} ({error}); {_KNOWN}"
        raise CannotStart(HoldCode.FAILED_TO_CREATE_PROCESS, 8, reason) from None


def _script_steps(script: str, spec: ProcessSpec) -> Iterator[Step]:
    arguments = {str(n): word for n, word in enumerate([spec.executable, *spec.arguments])}
    variables = {**spec.environment, **arguments}
    words: list[str] = []
    stdout, redirection, is_waited_for = spec.stdout, "", False
    for token in _TOKEN.finditer(f"{script}\n"):
        if token["unknown"] or (redirection and (token["end"] or token["operator"])):
            raise ValueError(f"it uses {redirection or token[0]!r}")
        if token["word"] and redirection:
            stdout = os.path.join(spec.folder, " ".join(_expanded(token[0], variables)))
            yield Write(stdout, "", truncates=redirection == ">")
            redirection = ""
        elif token["word"]:
            words += _expanded(token[0], variables)
        elif token[0] == ">&2":
            stdout = spec.stderr
        elif token[0] in (">", ">>"):
            redirection = token[0]
        elif token["operator"]:
            is_waited_for = True
        elif token["end"]:
            if words[:1] == ["echo"] and "\\" in "".join(words):
                raise ValueError("it echoes a backslash, on which shells differ")
            if is_waited_for and words[:1] != ["sleep"]:
                raise ValueError("it uses '&'")
            if words:
                step = _step(words, stdout)
                yield Sleep(step.seconds, is_waited_for) if isinstance(step, Sleep) else step
            words, stdout, is_waited_for = [], spec.stdout, False


def _step(words: list[str], stdout: str) -> Step:
    match words:
        case ["sleep", seconds] if float(seconds) >= 0:
            return Sleep(float(seconds))
        case ["echo", "-n", *text]:
            return Write(stdout, " ".join(text))
        case ["echo", *text] if not (text and re.fullmatch(r"-[neE]+", text[0])):
            return Write(stdout, " ".join(text) + "\n")
        case ["trap", action, *names] if found := re.fullmatch(r"|exit (\d+)", action):
            signals = tuple(filter(None, map(signal_number, names)))
            if len(signals) == len(names):
                return Trap(signals, int(found[1]) % 256 if action else None)
        case ["exit"]:
            return Exit(None)
        case ["exit", code]:
            return Exit(int(code) % 256)
        case ["true" | "false" as name, *_]:
            return SetStatus(int(name == "false"))
    raise ValueError(f"it runs {' '.join(words)[:100]!r}")


def _expanded(word: str, variables: Mapping[str, str]) -> list[str]:
    """Without its quotes, and split where a variable outside them holds blanks."""

    def value(reference: re.Match[str]) -> str:
        if not (name := reference[1] or reference[2]):
            raise ValueError(f"it uses {word!r}")
        return variables.get(name, "")

    words: list[str | None] = [None]
    for part in re.finditer(_WORD_PART, word):
        single, double, bare = part.groups()
        if bare is None:
            text = single if double is None else _VARIABLE.sub(value, double)
            words[-1] = (words[-1] or "") + text
        else:
            first, *rest = re.split(r"\s+", _VARIABLE.sub(value, bare))
            words[-1] = (words[-1] or "") + first if first else words[-1]
            words += [each or None for each in rest]
    return [each for each in words if each is not None]
