"""What event logs say of jobs and their runs, for `-userlog` and mc_userlog."""

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from minicondor.classad import ClassAd
from minicondor.errors import MinicondorError
from minicondor.eventlog.event_types import JobEventType
from minicondor.eventlog.job_status import STATUS_AFTER
from minicondor.eventlog.reader import JobEvent, JobEventLog, new_events
from minicondor.model.jobs import JobId, JobStatus
from minicondor.tools.cli import warn

_ATTRIBUTES = {
    **{name: name for name in ("MemoryUsage", "ResidentSetSize", "DiskUsage", "CpusUsage")},
    **{name: name for name in ("RequestCpus", "RequestMemory", "RequestDisk")},
    **{name: name for name in ("HoldReason", "HoldReasonCode", "HoldReasonSubCode")},
    "Size": "ImageSize",
    "ReturnValue": "ExitCode",
    "TerminatedBySignal": "ExitSignal",
}
"""The job attribute for each field of an event."""
_CPU_TIME = re.compile(r"(\d+) (\d+):(\d+):(\d+)")


@dataclass
class LoggedRun:
    job: JobId
    address: str
    host: str
    began: int
    ended: int | None = None
    is_completed: bool = False
    cpu_seconds: int = 0

    @property
    def seconds(self) -> int:
        return max(0, (self.ended or self.began) - self.began)


@dataclass
class LoggedJob:
    ad: ClassAd
    runs: list[LoggedRun] = field(default_factory=list)


def logged_jobs(paths: Iterable[str]) -> list[LoggedJob]:
    """In the order of their last events. An id that is submitted again is another job."""
    jobs: dict[JobId, LoggedJob] = {}
    earlier = []
    for event in (event for path in paths for event in _events(path) if event.proc >= 0):
        job = jobs.pop(id := JobId(event.cluster, event.proc), None)
        if job and event.type is JobEventType.SUBMIT:
            earlier.append(job)
        if not job or event.type is JobEventType.SUBMIT:
            job = LoggedJob(ClassAd({"MyType": "Job", "ClusterId": id.cluster, "ProcId": id.proc}))
        jobs[id] = job
        _record(job, id, event)
    return [*earlier, *jobs.values()]


def _events(path: str) -> Iterator[JobEvent]:
    with JobEventLog(path) as log:
        yield from new_events(log, warn)
        if not log.offset and os.path.getsize(path):
            raise MinicondorError(f"{path} is not a job event log")


def _record(job: LoggedJob, id: JobId, event: JobEvent) -> None:
    if event.type is JobEventType.NODE_TERMINATED:  # its exit code is not the job's
        return
    ad, now, status = job.ad, event.timestamp, STATUS_AFTER.get(event.type)
    ad.update({name: event[key] for key, name in _ATTRIBUTES.items() if key in event})
    if status is None:
        return
    ad.update(JobStatus=int(status), EnteredCurrentStatus=now)
    is_over = (
        status not in (JobStatus.RUNNING, JobStatus.SUSPENDED) or event.type is JobEventType.EXECUTE
    )
    if is_over and job.runs and (run := job.runs[-1]).ended is None:
        run.ended, run.is_completed = now, status is JobStatus.COMPLETED
        times = [_seconds(*each) for each in _CPU_TIME.findall(event.get("RunRemoteUsage", ""))]
        run.cpu_seconds = sum(times)
        ad.update(dict(zip(("RemoteUserCpu", "RemoteSysCpu"), map(float, times), strict=False)))
        ad["RemoteWallClockTime"] = ad.real("RemoteWallClockTime", 0.0) + run.seconds
        ad["LastRemoteHost"] = ad.pop("RemoteHost")
        del ad["ShadowBday"]
    match event.type:
        case JobEventType.SUBMIT:
            ad["QDate"] = now
            ad.update(event.get("StructuredNotes", {}))
        case JobEventType.EXECUTE:
            address = re.split(r":\d+(?:[?>]|$)", event.get("ExecuteHost", "").lstrip("<"))[0]
            slot = event.get("SlotName", address)
            job.runs.append(LoggedRun(id, address, slot.rpartition("@")[2], now))
            ad.setdefault("JobStartDate", now)
            ad.update(JobCurrentStartDate=now, ShadowBday=now, RemoteHost=slot)
            ad["NumJobStarts"] = len(job.runs)
        case JobEventType.JOB_TERMINATED:
            ad.update(CompletionDate=now, ExitBySignal="ReturnValue" not in event)
        case JobEventType.JOB_ABORTED:
            ad["RemoveReason"] = event.get("Reason", "")
        case JobEventType.JOB_RELEASED:
            for name in ("HoldReason", "HoldReasonCode", "HoldReasonSubCode"):
                ad.pop(name, None)


def _seconds(days: str, hours: str, minutes: str, seconds: str) -> int:
    return ((int(days) * 24 + int(hours)) * 60 + int(minutes)) * 60 + int(seconds)
