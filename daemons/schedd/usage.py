"""Adding up what a job's runs have used."""

from typing import NamedTuple

from minicondor.classad import ClassAd
from minicondor.eventlog import events
from minicondor.model.numbers import tamed
from minicondor.model.slots import resources_of
from minicondor.wire.runs import Exited, RunEnded

from .claim import Claim, RunRecord
from .job import Job

_TOTALS = {
    "RemoteUserCpu": "CumulativeRemoteUserCpu",
    "RemoteSysCpu": "CumulativeRemoteSysCpu",
    "BytesSent": "BytesSent",
    "BytesRecvd": "BytesRecvd",
}
"""What a report says of one run, and the attribute that holds the sum over all."""
PER_RUN = frozenset(name.lower() for name, total in _TOTALS.items() if name == total)


class Used(NamedTuple):
    run: events.Usage
    total: events.Usage
    resources: tuple[events.Resource, ...]


def settle(job: Job, claim: Claim, run: RunRecord, report: RunEnded, now: float) -> Used:
    """Charge an ended run to its job."""
    ad, slot, busy = job.ad, claim.terms.slot, float(int(now) - int(run.began))
    this_run = events.Usage(*(tamed(report.attributes.real(name, 0.0)) for name in _TOTALS))
    for name, total in _TOTALS.items():
        job.count(total, tamed(report.attributes.real(name, 0.0)))
    job.count("RemoteWallClockTime", busy)
    job.count("CumulativeSlotTime", busy * slot.real("SlotWeight", 1.0))
    if isinstance(report.ending, Exited):
        job.count("CommittedTime", int(busy))
    ad["LastRemoteWallClockTime"] = busy
    job.unset("ShadowBday")
    executing = report.attributes.real("ActivationExecutionDuration", 0.0)
    ad["CpusUsage"] = round((this_run.user_seconds + this_run.system_seconds) / max(1, busy), 3)
    rows = [
        events.Resource(
            name,
            ad.real(f"{name}Usage"),
            ad.real(f"Request{name}"),
            amount,
            slot.text(f"Assigned{name}", ""),
        )
        for name, amount in resources_of(slot).items()
    ]
    if rows:
        rows += events.Resource("TimeExecute", executing), events.Resource("TimeSlotBusy", busy)
    return Used(this_run, events.Usage(*(ad.real(n, 0.0) for n in _TOTALS.values())), tuple(rows))


def image_size(ad: ClassAd) -> events.ImageSize:
    names = "ImageSize", "MemoryUsage", "ResidentSetSize"
    return events.ImageSize(*(ad.integer(name, 0) for name in names))
