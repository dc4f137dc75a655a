"""Fair share over time. The pool keeps only the present, so the dashboard samples it."""

import contextlib
import time
from collections import Counter
from dataclasses import dataclass
from typing import NoReturn

import trio

from minicondor.errors import MinicondorError
from minicondor.wire.collector import AdType

from .pool_client import Source

FIRST_INTERVAL = 1.0
LONGEST_INTERVAL = 256.0
MOST_SAMPLES = 600
MOST_USERS = 100


@dataclass
class Standing:
    """One submitter's. A lower priority is a better one."""

    cores: float
    priority: float
    real_priority: float
    factor: float
    share: float
    core_hours: float
    idle: int


@dataclass
class Sample:
    time: float
    users: dict[str, tuple[float, float]]
    """The cores in use and the priority of each."""


@dataclass
class History:
    users: dict[str, Standing]
    samples: list[Sample]


class Shares:
    def __init__(self, source: Source) -> None:
        self._source = source
        self._samples: list[Sample] = []

    async def keep_sampling(self) -> NoReturn:
        """As the samples grow many, every other one goes, and they are taken half as often."""
        interval = FIRST_INTERVAL
        while True:
            with contextlib.suppress(MinicondorError):
                users = await trio.to_thread.run_sync(
                    standings, self._source, abandon_on_cancel=True
                )
                self._samples.append(_sample(users))
            if len(self._samples) > MOST_SAMPLES:
                step = 2 if interval < LONGEST_INTERVAL else 1
                self._samples, interval = self._samples[1::step], interval * step
            await trio.sleep(interval)

    def now(self) -> History:
        users = standings(self._source)
        return History(users, [*self._samples, _sample(users)])


def standings(source: Source) -> dict[str, Standing]:
    """The heaviest users, in the order of their names."""
    idle: Counter[str] = Counter()
    cores: Counter[str] = Counter()
    for ad in source.ads(AdType.SUBMITTER, ["Name", "IdleJobs"]):
        idle[ad.text("Name", "")] += ad.integer("IdleJobs", 0)
    found = {}
    for ad in source.ads(AdType.ACCOUNTING, constraint="!IsAccountingGroup"):
        name = ad.text("Name", "")
        cores[name] = ad.integer("WeightedResourcesUsed", 0) + (idle[name] > 0)
        found[name] = Standing(
            ad.real("WeightedResourcesUsed", 0),
            ad.real("Priority", 0),
            ad.real("RealPriority", 0),
            ad.real("PriorityFactor", 0),
            ad.real("SubmitterShare", 0),
            ad.real("WeightedAccumulatedUsage", 0) / 3600,
            idle[name],
        )
    return {name: found[name] for name, _ in sorted(cores.most_common(MOST_USERS))}


def _sample(users: dict[str, Standing]) -> Sample:
    return Sample(time.time(), {name: (each.cores, each.priority) for name, each in users.items()})
