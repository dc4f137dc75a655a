"""What a policy has made of a workload, in numbers."""

import math
import statistics
from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import NamedTuple

from .workload import Start

SHORTEST_RUNTIME = 10.0
"""A shorter job's slowdown is reckoned as if it took this long, or such jobs would dominate."""


class Figures(NamedTuple):
    mean_wait: float
    median_wait: float
    wait_95: float
    longest_wait: float
    mean_slowdown: float
    utilisation: float
    fairness: float
    makespan: float

    @classmethod
    def of(cls, starts: list[Start], cores: int) -> "Figures":
        waits, shares = sorted(map(wait, starts)), measured_shares(starts)
        due = sum(share.due for share in shares)
        makespan = max(start.time + start.job.runtime for start in starts)
        work = sum(start.job.cpus * start.job.runtime for start in starts)
        return cls(
            statistics.fmean(waits),
            statistics.median(waits),
            waits[math.ceil(len(waits) * 95 / 100) - 1],
            waits[-1],
            statistics.fmean(map(slowdown, starts)),
            work / (cores * makespan) if makespan else 0,
            sum(share.got for share in shares) / due if due else 1,
            makespan,
        )


def wait(start: Start) -> float:
    return start.time - start.job.submitted


def slowdown(start: Start) -> float:
    runtime = start.job.runtime
    return max(1, (wait(start) + runtime) / max(runtime, SHORTEST_RUNTIME))


@dataclass
class MeasuredShare:
    """One user's, in core-seconds."""

    due: float = 0
    """With the busy cores split equally at each moment, and nobody given more than they want."""
    got: float = 0
    """How much of that they had, at the moment when it was due."""


def measured_shares(starts: list[Start]) -> list[MeasuredShare]:
    changes = []
    for job, time in starts:
        changes.append((job.submitted, job.user, job.cpus, 0))
        changes.append((time, job.user, 0, job.cpus))
        changes.append((time + job.runtime, job.user, -job.cpus, -job.cpus))
    shares: dict[str, MeasuredShare] = defaultdict(MeasuredShare)
    wanted, used, since = Counter[str](), Counter[str](), 0.0
    for time, changed, more_wanted, more_used in sorted(changes):
        if seconds := time - since:
            wanted, left, since = +wanted, float(used.total()), time
            for position, user in enumerate(sorted(wanted, key=wanted.__getitem__)):
                left -= (due := min(wanted[user], left / (len(wanted) - position)))
                shares[user].due += due * seconds
                shares[user].got += min(due, used[user]) * seconds
        wanted[changed] += more_wanted
        used[changed] += more_used
    return [share for share in shares.values() if share.due]


def cores_in_use(starts: list[Start], end: float, periods: int) -> list[float]:
    """The mean in each of so many equal periods from 0 to `end`."""
    length, used = end / periods or 1, [0.0] * periods
    for job, time in starts:
        ends = time + job.runtime
        for period in range(int(time / length), min(periods, int(ends / length) + 1)):
            overlap = min(ends, (period + 1) * length) - max(time, period * length)
            used[period] += job.cpus * overlap / length
    return used
