"""The Standard Workload Format of the Parallel Workloads Archive."""

import gzip
import math
import re
import zlib
from collections.abc import Iterable

from minicondor.errors import MinicondorError

from .workload import HostSize, Workload, WorkloadJob, in_order

FIELDS = 18
_PARTS_OF_A_JOB = (2, 3, 4)
"""Statuses of the lines for each run of a preempted job, which also has a line as a whole."""
_MAX_NUMBER = 1e15


def read_swf(path: str) -> Workload:
    try:
        opener = gzip.open if path.endswith(".gz") else open
        with opener(path, "rt", encoding="utf-8-sig", errors="replace") as file:
            return _parse(file, path)
    except (OSError, EOFError, zlib.error) as error:
        reason = getattr(error, "strerror", None) or error
        raise MinicondorError(f"cannot read {path}: {reason}") from None


def _parse(lines: Iterable[str], path: str) -> Workload:
    jobs, hosts, unusable = [], [], 0
    for number, line in enumerate(lines, 1):
        if found := re.match(r"\s*;\s*MaxProcs:\s*([1-9]\d{0,8})\b", line):
            hosts = [HostSize(int(found[1]))]  # its jobs may span the whole machine
        if not (words := line.partition(";")[0].split()):
            continue
        values = _numbers(words, f"{path}, line {number}")
        _, submitted, _, runtime, allocated, _, used, asked, limit, memory, status, user = values[
            :12
        ]
        if status in _PARTS_OF_A_JOB:
            continue
        cpus = math.ceil(asked if asked > 0 else allocated)
        if min(submitted, runtime) < 0 or cpus <= 0 or (runtime == 0 and status == 5):
            unusable += 1
            continue
        kilobytes = cpus * max(0, memory if memory > 0 else used)
        time_limit, name = limit if limit > 0 else math.inf, f"user{int(user)}"
        jobs.append(
            WorkloadJob(submitted, runtime, cpus, name, time_limit, math.ceil(kilobytes / 1024))
        )
    return Workload(in_order(jobs), hosts, unusable)


def _numbers(words: list[str], place: str) -> list[float]:
    if len(words) < FIELDS:
        raise MinicondorError(
            f"{place}: a job has {FIELDS} numbers between blanks, and this line has {len(words)}; "
            "a comment begins with `;`"
        )
    values = []
    for position, word in enumerate(words[:FIELDS], 1):
        try:
            values.append(float(word))
        except ValueError:
            values.append(math.nan)
        if not abs(values[-1]) < _MAX_NUMBER:
            raise MinicondorError(
                f"{place}: field {position} is {word[:30]!r}; write a number, or -1 if unknown"
            )
    return values
