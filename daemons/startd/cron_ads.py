"""What cron jobs have said of the slots, and the usage that resource monitors report."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

from minicondor.classad import ClassAd, ExprTree, World
from minicondor.model.numbers import clamp


class Metric(StrEnum):
    SUM = "SUM"
    PEAK = "PEAK"


class CronAd(NamedTuple):
    source: str
    """It replaces the last ad from the same source."""
    attributes: ClassAd
    slots: ExprTree | None
    """Which slots it is about; None means all."""
    metrics: Mapping[str, Metric]

    def is_about(self, slot: ClassAd, world: World) -> bool:
        return self.slots is None or self.slots.holds(slot, slot, world=world)


@dataclass
class Readings:
    """Of a device or by a job, since a moment."""

    since: float
    sums: dict[str, float] = field(default_factory=dict)
    peaks: dict[str, float] = field(default_factory=dict)

    def add(self, sums: Mapping[str, float], peaks: Mapping[str, float]) -> None:
        for name, value in sums.items():
            self.sums[name] = self.sums.get(name, 0) + value
        for name, value in peaks.items():
            self.peaks[name] = max(self.peaks.get(name, value), value)

    def averages(self, now: float) -> dict[str, float]:
        return {name: round(sum / max(1, now - self.since), 2) for name, sum in self.sums.items()}


class CronAds:
    def __init__(self, world: World) -> None:
        self._world = world
        self._began = self._reported = world.now()
        self._latest: dict[str, tuple[CronAd, Readings]] = {}
        self._jobs: dict[str, Readings] = {}
        """By claim, for the job that runs there."""

    def add(self, new: CronAd, jobs: Iterable[tuple[str, float, ClassAd]]) -> bool:
        """`jobs` has the claim, start and slot of each running job. Gives whether ads changed."""
        now, (old, usage) = self._world.now(), self._latest.get(new.source, (None, Readings(0)))
        sums = _take(new, Metric.SUM, "Uptime{}Seconds")
        peaks = _take(new, Metric.PEAK, "Uptime{}PeakUsage")
        self._latest[new.source] = new, usage
        if not (sums or peaks):
            return new != old
        self._reported = now
        usage.add(sums, peaks)
        before, self._jobs = self._jobs, {}
        for claim, began, slot in jobs:
            known = before.get(claim)
            job = self._jobs[claim] = known if known and known.since == began else Readings(began)
            if new.is_about(slot, self._world):
                job.add(sums, peaks)
        return True

    def merge_into(self, slot: ClassAd) -> None:
        if not self._latest:
            return
        world, devices = self._world, Readings(self._began)
        for ad, usage in [row for row in self._latest.values() if row[0].is_about(slot, world)]:
            slot.update(ad.attributes)
            devices.add(usage.sums, usage.peaks)
        for pattern, values in (
            ("Uptime{}Seconds", devices.sums),
            ("Device{}AverageUsage", devices.averages(self._reported)),
            ("Device{}PeakUsage", devices.peaks),
        ):
            slot.update({pattern.format(name): value for name, value in values.items()})

    def job_usage(self, claim: str, began: float) -> dict[str, float]:
        """The attributes that say what the job which began then has used."""
        if not (job := self._jobs.get(claim)) or job.since != began:
            return {}
        averages = job.averages(self._reported)
        used = {f"{name}Usage": value for name, value in (averages | job.peaks).items()}
        return used | {f"{name}AverageUsage": value for name, value in averages.items()}

    def rules(self) -> str:
        """Changes when an attribute does that a job's Requirements may read."""
        latest = self._latest
        return "".join(
            f"{latest[key][0].attributes!r}{latest[key][0].slots}" for key in sorted(latest)
        )


def _take(ad: CronAd, kind: Metric, pattern: str) -> dict[str, float]:
    """Move the readings of one kind out of the ad."""
    readings = {}
    for name in (name for name, metric in ad.metrics.items() if metric is kind):
        if (value := ad.attributes.real(pattern.format(name))) is not None:
            readings[name] = clamp(value)
            del ad.attributes[pattern.format(name)]
    return readings
