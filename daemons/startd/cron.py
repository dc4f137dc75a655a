"""Startd cron: programs that print `Name = value` lines, which join every slot's ad."""

import math
import os
import re
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple

import trio

from minicondor.classad import ClassAd, ClassAdException, ExprTree
from minicondor.config import Config
from minicondor.model.arguments import QuotingError, split_old_words, split_words
from minicondor.model.environment import split_environment, split_old_environment

from ..host.interface import Host
from ..host.process_families import CannotStart, ProcessSpec
from .machine_attributes import MachineAttributes

READ_INTERVAL = 1.0
MAX_READ_SIZE = 1 << 20
_PERIOD = re.compile(r"(\d+(?:\.\d+)?)\s*([smh]?)", re.IGNORECASE)
_UNITS = {"": 1, "s": 1, "m": 60, "h": 3600}
_LINE = re.compile(r"([A-Za-z_]\w*)\s*=(?!=)(.+)")


class Mode(StrEnum):
    PERIODIC = "periodic"  # the period runs from start to start
    WAIT_FOR_EXIT = "waitforexit"  # it runs from an exit to the next start
    ONE_SHOT = "oneshot"


class CronJob(NamedTuple):
    name: str
    executable: str
    arguments: list[str]
    environment: dict[str, str]
    folder: str
    mode: Mode
    period: float
    prefix: str
    is_killed_when_due: bool


def cron_jobs(config: Config) -> list[CronJob]:
    return [_read_job(config, name) for name in dict.fromkeys(config.words("STARTD_CRON_JOBLIST"))]


def _read_job(config: Config, name: str) -> CronJob:
    knob = f"STARTD_CRON_{name}_"
    if not re.fullmatch(r"\w+", name) or not config.get(knob + "EXECUTABLE"):
        raise config.error("STARTD_CRON_JOBLIST", f"the cron job {name} needs {knob}EXECUTABLE")
    if (mode := config.text(knob + "MODE", "Periodic").lower()) not in tuple(Mode):
        raise config.error(knob + "MODE", f"{knob}MODE is Periodic, WaitForExit or OneShot")
    period = _PERIOD.fullmatch(config.text(knob + "PERIOD", "0"))
    if not period or (mode == Mode.PERIODIC and not float(period[1])):
        raise config.error(knob + "PERIOD", f"set {knob}PERIOD to a time such as 30, 5m or 1h")
    arguments, variables = config.text(knob + "ARGS"), config.text(knob + "ENV")
    try:
        words = (
            split_words(arguments[1:-1])
            if _is_new_syntax(arguments)
            else split_old_words(arguments)
        )
        split = split_environment if _is_new_syntax(variables) else split_old_environment
        environment = split(variables[1:-1] if _is_new_syntax(variables) else variables)
    except QuotingError as error:
        raise config.error(knob + "EXECUTABLE", f"in {knob}ARGS or {knob}ENV, {error}") from None
    return CronJob(
        name,
        str(config.path(knob + "EXECUTABLE")),
        words,
        environment,
        config.text(knob + "CWD", config.text("LOG")),
        Mode(mode),
        float(period[1]) * _UNITS[period[2].lower()],
        config.text(knob + "PREFIX"),
        config.boolean(knob + "KILL", False),
    )


def _is_new_syntax(text: str) -> bool:
    return len(text) > 1 and text[0] == text[-1] == '"'


async def run_cron_job(
    host: Host, config: Config, job: CronJob, attributes: MachineAttributes
) -> None:
    output = config.path("SPOOL") / f"cron.{job.name}.out"
    while True:
        began = trio.current_time()
        is_limited = job.is_killed_when_due and job.mode is Mode.PERIODIC
        try:
            with trio.move_on_after(job.period if is_limited else math.inf):
                await _run(host, job, output, _OutputParser(host, job, attributes))
        except (CannotStart, OSError) as error:
            host.log.info(f"cannot run the cron job {job.name}: {error}")
        if job.mode is Mode.ONE_SHOT:
            return
        since = began if job.mode is Mode.PERIODIC else trio.current_time()
        await trio.sleep_until(max(since + job.period, began + READ_INTERVAL / 10))


async def _run(host: Host, job: CronJob, output: Path, parser: "_OutputParser") -> None:
    output.write_bytes(b"")
    environment = {**os.environ, **job.environment}
    spec = ProcessSpec(
        job.executable,
        job.arguments,
        environment,
        job.folder,
        host.accounts.own,
        stdout=str(output),
    )
    family, exited = await host.families.start(spec), None
    try:
        with output.open(errors="replace") as file:
            while exited is None:
                with trio.move_on_after(READ_INTERVAL):
                    exited = await family.wait()
                parser.feed(file.read(MAX_READ_SIZE))
        parser.feed("\n-\n")
        if exited.code != 0:
            host.log.info(f"the cron job {job.name} failed: {exited}")
    finally:
        with trio.move_on_after(READ_INTERVAL, shield=True):
            await family.close()


class _OutputParser:
    """A line that starts with a dash ends an ad, so a program may print many without exiting."""

    def __init__(self, host: Host, job: CronJob, attributes: MachineAttributes) -> None:
        self._host = host
        self._job = job
        self._attributes = attributes
        self._ad = ClassAd()
        self._unfinished = ""

    def feed(self, text: str) -> None:
        *lines, self._unfinished = (self._unfinished[-MAX_READ_SIZE:] + text).split("\n")
        for line in map(str.strip, lines):
            if line.startswith("-") and self._ad:
                self._attributes.publish(f"cron {self._job.name}", self._ad)
                self._ad = ClassAd()
            elif line and line[0] not in "#-":
                self._parse_line(line)

    def _parse_line(self, line: str) -> None:
        try:
            if found := _LINE.fullmatch(line):
                self._ad[self._job.prefix + found[1]] = ExprTree(found[2])
                return
        except ClassAdException:
            pass
        self._host.log.info(
            f"the cron job {self._job.name} printed {line[:80]!r}, not Name = value"
        )
