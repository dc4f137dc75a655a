"""Finding the jobs that a test names, and their files, events and state."""

import contextlib
import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from minicondor.classad import ClassAd
from minicondor.errors import MinicondorError
from minicondor.eventlog.reader import JobEvent, JobEventLog
from minicondor.htcondor.schedd import Schedd
from minicondor.htcondor.submit import SubmitResult
from minicondor.model.jobs import JobId, JobStatus, id_of
from minicondor.wire.queue import QueryHistory, QueryJobs, Selection

OneJob = JobId | str | int | SubmitResult
"""A cluster's number or a SubmitResult will do if the cluster has one job."""
Jobs = OneJob | Iterable[OneJob]


class GaveUp(AssertionError):
    """What was waited for did not happen in time, or no longer can."""


def find(schedd: Schedd, job: JobId) -> tuple[ClassAd, bool]:
    if not (found := look_up(schedd, job)):
        raise MinicondorError(f"the schedd knows no job {job}")
    return found


def expect_materialization(schedd: Schedd, job: JobId, is_late: bool) -> None:
    """Raises unless the job may still come."""
    others = schedd.peer.ads(QueryJobs(Selection(clusters=[job.cluster]), limit=1))[0]
    if not others or job.proc >= others[0].integer("TotalSubmitProcs", 0):
        find(schedd, job)
    elif is_late:
        raise GaveUp("it has not been materialized")


def look_up(schedd: Schedd, job: JobId) -> tuple[ClassAd, bool] | None:
    """The ad, and whether the job has left the queue."""
    wanted, peer = Selection([JobId(*job)]), schedd.peer
    if queued := peer.ads(QueryJobs(wanted))[0]:
        return queued[0], False
    if past := peer.ads(QueryHistory(wanted, limit=1))[0]:
        return past[0], True
    return None


def ids_of(schedd: Schedd, jobs: Jobs) -> list[JobId]:
    if id := as_id(jobs):
        return [id]
    if isinstance(jobs, SubmitResult):
        return [JobId(jobs.cluster(), proc) for proc in range(jobs.num_procs())]
    if isinstance(jobs, int) or (isinstance(jobs, str) and jobs.strip().isdecimal()):
        return _ids_in_cluster(schedd, int(jobs))
    if isinstance(jobs, str | bytes | Mapping) or not isinstance(jobs, Iterable):
        raise MinicondorError(
            f"{jobs!r} names no job; give an id such as '12.0', a cluster's number, "
            "a SubmitResult, or a list of those"
        )
    return [id for each in jobs for id in ids_of(schedd, each)]


def only_id(schedd: Schedd, job: OneJob) -> JobId:
    if len(ids := ids_of(schedd, job)) != 1:
        raise MinicondorError(f"{job!r} is {len(ids)} jobs; name one, such as '12.0'")
    return ids[0]


def _ids_in_cluster(schedd: Schedd, number: int) -> list[JobId]:
    """With the jobs that are not materialized yet."""
    wanted, peer = Selection(clusters=[number]), schedd.peer
    ads = peer.ads(QueryJobs(wanted, limit=1))[0] or peer.ads(QueryHistory(wanted, limit=1))[0]
    if not ads:
        raise MinicondorError(f"the schedd knows no cluster {number}")
    return [JobId(number, proc) for proc in range(ads[0].integer("TotalSubmitProcs", 1))]


def as_id(job: object) -> JobId | None:
    if isinstance(job, tuple) and len(job) == 2 and all(type(part) is int for part in job):
        return JobId(*job)
    if isinstance(job, str):
        with contextlib.suppress(ValueError):
            return JobId.parse(job.strip())
    return None


def file_of(ad: ClassAd, attribute: str) -> Path:
    return Path(ad.text("Iwd", "/"), ad.text(attribute) or os.devnull)


def printed_by(ad: ClassAd, attribute: str) -> str:
    """Only a completed job must have its file, so a test can wait for another's first words."""
    path = file_of(ad, attribute)
    if ad["JobStatus"] != JobStatus.COMPLETED and not path.exists():
        return ""
    return path.read_text(errors="replace")


def events_of(ad: ClassAd) -> list[JobEvent]:
    if not (path := file_of(ad, "UserLog")).exists():
        return []
    with JobEventLog(path) as log:
        return [event for event in log.events(0) if (event.cluster, event.proc) == id_of(ad)]


def state_of(ad: ClassAd) -> str:
    status = JobStatus(ad["JobStatus"])
    detail = {
        JobStatus.HELD: f": {ad.text('HoldReason')}",
        JobStatus.RUNNING: f" on {ad.text('RemoteHost')}",
        JobStatus.COMPLETED: (
            f" by signal {ad.integer('ExitSignal')}"
            if ad.boolean("ExitBySignal")
            else f" with exit code {ad.integer('ExitCode')}"
        ),
    }
    return status.name.lower() + detail.get(status, "")
