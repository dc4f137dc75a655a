"""Users' cores and priorities over time. The pool keeps only the present, so this samples it."""

import contextlib
import time
from collections import Counter
from dataclasses import dataclass
from typing import NoReturn

import trio

from minicondor.errors import MinicondorError
from minicondor.wire.collector import AdType

from .pool_client import PoolClient

FIRST_INTERVAL = 1.0
MAX_INTERVAL = 256.0
MAX_SAMPLES = 600
MAX_USERS = 100


@dataclass
class UserUsage:
    """One submitter's usage. A lower priority is a better one."""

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
    users: dict[str, UserUsage]
    samples: list[Sample]


class UsageHistory:
    def __init__(self, client: PoolClient) -> None:
        self._client = client
        self._samples: list[Sample] = []

    async def run(self) -> NoReturn:
        """As the samples grow many, every other one goes, and they are taken half as often."""
        interval = FIRST_INTERVAL
        while True:
            with contextlib.suppress(MinicondorError):
                users = await trio.to_thread.run_sync(
                    usage_by_user, self._client, abandon_on_cancel=True
                )
                self._samples.append(_sample(users))
            if len(self._samples) > MAX_SAMPLES:
                step = 2 if interval < MAX_INTERVAL else 1
                self._samples, interval = self._samples[1::step], interval * step
            await trio.sleep(interval)

    def now(self) -> History:
        users = usage_by_user(self._client)
        return History(users, [*self._samples, _sample(users)])


def usage_by_user(client: PoolClient) -> dict[str, UserUsage]:
    """The heaviest users, in the order of their names."""
    idle: Counter[str] = Counter()
    cores: Counter[str] = Counter()
    for ad in client.ads(AdType.SUBMITTER, ["Name", "IdleJobs"]):
        idle[ad.text("Name", "")] += ad.integer("IdleJobs", 0)
    found = {}
    for ad in client.ads(AdType.ACCOUNTING, constraint="!IsAccountingGroup"):
        name = ad.text("Name", "")
        cores[name] = ad.integer("WeightedResourcesUsed", 0) + (idle[name] > 0)
        found[name] = UserUsage(
            ad.real("WeightedResourcesUsed", 0),
            ad.real("Priority", 0),
            ad.real("RealPriority", 0),
            ad.real("PriorityFactor", 0),
            ad.real("SubmitterShare", 0),
            ad.real("WeightedAccumulatedUsage", 0) / 3600,
            idle[name],
        )
    return {name: found[name] for name, _ in sorted(cores.most_common(MAX_USERS))}


def _sample(users: dict[str, UserUsage]) -> Sample:
    return Sample(time.time(), {name: (each.cores, each.priority) for name, each in users.items()})
