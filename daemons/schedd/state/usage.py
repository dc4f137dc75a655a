"""Adding up what a job's runs have used."""

from typing import NamedTuple

from minicondor.classad import ClassAd
from minicondor.eventlog import events as job_log
from minicondor.model.numbers import clamp
from minicondor.model.slots import resources_of
from minicondor.wire.runs import Exited, RunEnded

from .records import Job, Run
from .run_statistics import commit_time, record_durations

_TOTALS = {
    "RemoteUserCpu": "CumulativeRemoteUserCpu",
    "RemoteSysCpu": "CumulativeRemoteSysCpu",
    "BytesSent": "BytesSent",
    "BytesRecvd": "BytesRecvd",
}
"""What a report says of one run, and the attribute that holds the sum over all."""
PER_RUN = frozenset(name.lower() for name, total in _TOTALS.items() if name == total)


class Used(NamedTuple):
    run: job_log.Usage
    total: job_log.Usage
    resources: tuple[job_log.Resource, ...]


def charge(job: Job, slot: ClassAd, run: Run, report: RunEnded, now: float) -> Used:
    """Add an ended run to its job's totals."""
    ad, busy = job.ad, float(int(now) - int(run.began))
    this_run = job_log.Usage(*(clamp(report.attributes.real(name, 0.0)) for name in _TOTALS))
    for name, total in _TOTALS.items():
        job.increment(total, clamp(report.attributes.real(name, 0.0)))
    job.increment("RemoteWallClockTime", busy)
    job.increment("CumulativeSlotTime", busy * slot.real("SlotWeight", 1.0))
    if isinstance(report.ending, Exited):
        commit_time(job, slot, run, int(now))
    record_durations(job, run, int(busy))
    ad["LastRemoteWallClockTime"] = busy
    job.unset("ShadowBday")
    executing = report.attributes.real("ActivationExecutionDuration", 0.0)
    ad["CpusUsage"] = round((this_run.user_seconds + this_run.system_seconds) / max(1, busy), 3)
    rows = [
        job_log.Resource(
            name,
            ad.real(f"{name}Usage"),
            ad.real(f"Request{name}"),
            amount,
            slot.text(f"Assigned{name}", ""),
        )
        for name, amount in resources_of(slot).items()
    ]
    for name in [f"{row.name}Memory" for row in rows]:
        if f"{name}Usage" in report.attributes:
            rows.append(job_log.Resource(name, ad.real(f"{name}Usage")))
    if rows:
        rows += job_log.Resource("TimeExecute", executing), job_log.Resource("TimeSlotBusy", busy)
    return Used(this_run, job_log.Usage(*(ad.real(n, 0.0) for n in _TOTALS.values())), tuple(rows))


def image_size(ad: ClassAd) -> job_log.ImageSize:
    names = "ImageSize", "MemoryUsage", "ResidentSetSize"
    return job_log.ImageSize(*(ad.integer(name, 0) for name in names))
