"""Startd cron: programs that print `Name = value` lines, which join the slots' ads."""

import math
import os
import re
from collections.abc import Callable
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple

import trio

from minicondor.classad import ClassAd, ClassAdException, ExprTree, quote
from minicondor.config import Config
from minicondor.model.arguments import QuotingError, split_old_words, split_words
from minicondor.model.environment import split_either_environment

from ..host.interface import Host
from ..host.process_families import CannotStart, ProcessSpec
from .cron_ads import CronAd, Metric

READ_INTERVAL = 1.0
MAX_READ_SIZE = 1 << 20
MAX_LOGGED_ERRORS = 2000
_SELECTORS = ("slotmergeconstraint", "slotname", "name", "slottypeid", "slotid")
"""An ad is for the slots that the first of these attributes chooses."""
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
    slots: list[int]
    metrics: dict[str, Metric]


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
        is_quoted = len(arguments) > 1 and arguments[0] == arguments[-1] == '"'
        words = split_words(arguments[1:-1]) if is_quoted else split_old_words(arguments)
        environment = split_either_environment(variables)
    except QuotingError as error:
        raise config.error(knob + "EXECUTABLE", f"in {knob}ARGS or {knob}ENV, {error}") from None
    if not all(map(str.isdecimal, slots := config.words(knob + "SLOTS"))):
        raise config.error(knob + "SLOTS", f"set {knob}SLOTS to slot numbers, such as 1, 3")
    metrics = {}
    for word in config.words(knob + "METRICS"):
        if not (found := re.fullmatch(r"(?i)(SUM|PEAK):(\w+)", word)):
            raise config.error(knob + "METRICS", f"write {word!r} as SUM:Name or PEAK:Name")
        metrics[found[2]] = Metric(found[1].upper())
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
        list(map(int, slots)),
        metrics,
    )


async def run_cron_job(
    host: Host, config: Config, job: CronJob, publish: Callable[[CronAd], None]
) -> None:
    logs_errors = config.boolean("STARTD_CRON_LOG_NON_ZERO_EXIT")
    output = config.path("SPOOL") / f"cron.{job.name}.out"
    while True:
        began = trio.current_time()
        is_limited = job.is_killed_when_due and job.mode is Mode.PERIODIC
        try:
            with trio.move_on_after(job.period if is_limited else math.inf):
                await _run(host, job, output, _OutputParser(host, job, publish), logs_errors)
        except (CannotStart, OSError) as error:
            host.log.info(f"cannot run the cron job {job.name}: {error}")
        if job.mode is Mode.ONE_SHOT:
            return
        since = began if job.mode is Mode.PERIODIC else trio.current_time()
        await trio.sleep_until(max(since + job.period, began + READ_INTERVAL / 10))


async def _run(
    host: Host, job: CronJob, output: Path, parser: "_OutputParser", logs_errors: bool
) -> None:
    errors = output.with_suffix(".err")
    for path in (output, errors):
        path.write_bytes(b"")
    environment = {**os.environ, **job.environment}
    spec = ProcessSpec(
        job.executable,
        job.arguments,
        environment,
        job.folder,
        host.accounts.own,
        stdout=str(output),
        stderr=str(errors) if logs_errors and job.mode is not Mode.WAIT_FOR_EXIT else os.devnull,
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
            with errors.open(errors="replace") as file:
                said = " ".join(file.read(MAX_LOGGED_ERRORS).split())
            host.log.info(f"the cron job {job.name} failed: {exited} {said}".rstrip())
    finally:
        with trio.move_on_after(READ_INTERVAL, shield=True):
            await family.close()


class _OutputParser:
    """A line that starts with a dash ends an ad, so a program may print many without exiting."""

    def __init__(self, host: Host, job: CronJob, publish: Callable[[CronAd], None]) -> None:
        self._host = host
        self._job = job
        self._publish = publish
        self._ad = ClassAd()
        self._unfinished = ""

    def feed(self, text: str) -> None:
        *lines, self._unfinished = (self._unfinished[-MAX_READ_SIZE:] + text).split("\n")
        for line in map(str.strip, lines):
            if line.startswith("-") and self._ad:
                tag = next((word for word in line[1:].split()[:1] if ":" not in word), "")
                source, slots = f"cron {self._job.name} {tag}", self._take_selector()
                self._publish(CronAd(source, self._ad, slots, self._job.metrics))
                self._ad = ClassAd()
            elif line and line[0] not in "#-":
                self._parse_line(line)

    def _take_selector(self) -> ExprTree | None:
        ad, tests = self._ad, [f"SlotID == {number}" for number in self._job.slots]
        tests = [" || ".join(tests)] if tests else []
        if name := next((name for name in _SELECTORS if name in ad), None):
            if name.endswith("name"):
                start = ad.text(name, "")
                tests.append(f"substr(Name, 0, {len(start)}) == {quote(start)}")
            elif name.endswith("id"):
                tests.append(f"{name} == ({ad.lookup(name)})")
            else:
                tests.append(str(ad.lookup(name)))
        for each in _SELECTORS:
            ad.pop(each, None)
        return ExprTree(" && ".join(f"({test})" for test in tests)) if tests else None

    def _parse_line(self, line: str) -> None:
        try:
            if found := _LINE.fullmatch(line):
                is_selector = found[1].lower() in _SELECTORS and found[1].lower() != "name"
                prefix = "" if is_selector else self._job.prefix
                self._ad[prefix + found[1]] = ExprTree(found[2])
                return
        except ClassAdException:
            pass
        self._host.log.info(
            f"the cron job {self._job.name} printed {line[:80]!r}, not Name = value"
        )
