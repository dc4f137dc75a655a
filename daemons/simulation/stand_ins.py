"""Stand-ins: what a test says that a program would do, since the simulation starts no process."""

import math
import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import msgspec
import trio

from minicondor.errors import MinicondorError
from minicondor.model.jobs import HoldCode, JobId

from ..host.process_families import CannotStart, ProcessSpec
from .job_scripts import Exit, Raise, Sleep, Step, Use, Write, steps_of
from .timeline import Timeline


class StandIn(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """One run of a program. It takes its memory at once, and writes when its time is up."""

    seconds: float = 0
    memory_mb: float = 1
    cores: float = 0
    """How many it keeps busy."""
    stdout: str = ""
    stderr: str = ""
    writes: dict[str, str] = {}
    """Each file's text, by its path from the job's working folder."""
    exit_code: int = 0
    signal: int = 0
    """If set, the program dies of this signal instead of exiting."""

    def __post_init__(self) -> None:
        for name, kind, most in (
            *((name, int | float, math.inf) for name in ("seconds", "memory_mb", "cores")),
            ("exit_code", int, 256),
            ("signal", int, 65),
        ):
            if not (isinstance(value := getattr(self, name), kind) and 0 <= value < most):
                limit = "" if most == math.inf else f" and below {most}"
                raise MinicondorError(
                    f"a stand-in's {name} is a number of at least 0{limit}, not {value!r}"
                )
        if not all(type(each) is str for each in (self.stdout, self.stderr, *self.writes.values())):
            raise MinicondorError("a stand-in's stdout, stderr and writes hold text")

    def steps(self, spec: ProcessSpec) -> list[Step]:
        files = [(os.path.join(spec.folder, name), text) for name, text in self.writes.items()]
        return [
            Use(math.ceil(self.memory_mb * 1024), self.cores),
            Sleep(self.seconds),
            *(Write(path, text, truncates=True) for path, text in files),
            Write(spec.stdout, self.stdout),
            Write(spec.stderr, self.stderr),
            Raise(int(self.signal)) if self.signal else Exit(self.exit_code),
        ]


class Invocation(NamedTuple):
    """What a function that makes stand-ins is told."""

    arguments: Sequence[str]
    environment: Mapping[str, str]
    folder: Path
    """The working folder, with the job's inputs in it."""
    job: JobId | None
    run: int
    """Counts from 1 for each job."""


StandInFunction = Callable[[Invocation], StandIn]


class StandIns:
    def __init__(self, timeline: Timeline) -> None:
        self.programs: dict[str, StandIn | None] = {}
        """By the last part of the program's path. None if a function decides each run."""
        self.functions: dict[str, StandInFunction] = {}
        self.results: list[StandIn] = []
        """What the functions gave, in order. A replay uses these, and calls no function."""
        self.calls = 0
        self._timeline = timeline
        _of_this_loop.set(self)

    def find(self, spec: ProcessSpec) -> StandIn | None:
        if (name := os.path.basename(spec.executable)) not in self.programs:
            return None
        if fixed := self.programs[name]:
            return fixed
        if self.calls == len(self.results):
            self.results.append(self._call(name, spec))
        self.calls += 1
        return self.results[self.calls - 1]

    def _call(self, name: str, spec: ProcessSpec) -> StandIn:
        if name not in self.functions:
            reason = f"Cannot simulate {name}: a replay file holds no function; call `stand_in`"
            raise CannotStart(HoldCode.FAILED_TO_CREATE_PROCESS, 8, reason)
        job, run = spec.run or (None, 1)
        try:
            result = self.functions[name](
                Invocation(spec.arguments, spec.environment, Path(spec.folder), job, run)
            )
            if not isinstance(result, StandIn):
                raise TypeError(f"it gave {result!r}, which is no StandIn")
        except Exception as error:
            self._timeline.report_violation(f"the stand-in for {name} failed: {error!r}")
            return StandIn(exit_code=1)
        return result


_of_this_loop = trio.lowlevel.RunVar[StandIns]("stand_ins")


def program_steps(spec: ProcessSpec) -> list[Step]:
    stand_in = _of_this_loop.get().find(spec)
    return stand_in.steps(spec) if stand_in else steps_of(spec)
