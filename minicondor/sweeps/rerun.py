"""Running jobs again. A held job is released, and so keeps its id and its checkpoint."""

import itertools
import os
from collections import Counter, defaultdict
from collections.abc import Callable
from typing import NamedTuple

from minicondor.classad import ClassAd, Value
from minicondor.errors import MinicondorError
from minicondor.htcondor.job_records import JobRecords
from minicondor.htcondor.schedd import Schedd
from minicondor.model import rows
from minicondor.model.cluster import Cluster
from minicondor.model.jobs import ENDED_STATUSES, JobId, JobStatus, id_of
from minicondor.sweeps.job_changes import JobChanges
from minicondor.sweeps.report import find_jobs
from minicondor.wire.queue import (
    Action,
    ActOnJobs,
    EditJobs,
    Outcome,
    QueryHistory,
    QueryJobs,
    Selection,
)
from minicondor.wire.results import JobResult, QuerySubmitted

_NOT_COPIED = (
    *("ClusterId", "ProcId", "HoldReason", "HoldReasonCode", "HoldReasonSubCode"),
    "JobMaterializeNextProcId",
)


class Rerun(NamedTuple):
    job: JobResult
    ad: ClassAd
    changes: ClassAd


def plan(
    schedd: Schedd,
    target: str | None,
    constraint: str | None,
    changes: JobChanges,
    warn: Callable[[str], object],
) -> list[Rerun]:
    """The failed jobs, or those that match the constraint and neither run nor wait to."""
    _, jobs = find_jobs(JobRecords(schedd.peer), target)
    if any(job.is_dagman or job.dag for job in jobs):
        raise MinicondorError(
            "these jobs belong to a DAG. Run mc_submit_dag on it again: "
            "its rescue file skips the nodes that are done"
        )
    replaced = _replaced(schedd, jobs)
    if constraint is None:
        jobs = [job for job in jobs if job.failure]
    else:
        matching = set(map(id_of, _ads(schedd, jobs, constraint)))
        jobs = [
            j for j in jobs if j.id in matching and j.status in (*ENDED_STATUSES, JobStatus.HELD)
        ]
    left_out = Counter(job.original.cluster for job in jobs if job.id in replaced)
    for cluster, count in left_out.items():
        warn(
            f"{count} job(s) of cluster {cluster} are left out, since a later submission has the "
            f"same `output` files; `minicondor rerun {cluster}` would overwrite those"
        )
    jobs = [job for job in jobs if job.id not in replaced]
    ads = {id_of(ad): ad for ad in schedd.peer.ads(QuerySubmitted([job.id for job in jobs]))[0]}
    spooled = set(map(id_of, _ads(schedd, jobs, "StageInFinish isnt undefined") if jobs else ()))
    reruns = []
    for job in jobs:
        if (ad := ads.get(job.id)) is None:
            raise MinicondorError(f"job {job.id} is another user's, or has left the history")
        if job.status in ENDED_STATUSES and job.id in spooled:
            raise MinicondorError(f"job {job.id} was spooled, so submit it again with its files")
        reruns.append(Rerun(job, ad, changes.for_job(ad, job.original)))
    return reruns


def submit_again(
    schedd: Schedd, reruns: list[Rerun], warn: Callable[[str], object]
) -> list[Cluster]:
    """Those that have ended: one new cluster for each original one, all or nothing."""
    ended = [rerun for rerun in reruns if rerun.job.status in ENDED_STATUSES]
    by_cluster = itertools.groupby(ended, lambda rerun: rerun.job.original.cluster)
    copies = [list(map(_copy, group)) for _, group in by_cluster]
    return schedd.submit_clusters(lambda new: [_cluster(new(), ads) for ads in copies], warn)


def release(schedd: Schedd, reruns: list[Rerun]) -> int:
    """Edit and release those that are held, and say how many were released."""
    alike: dict[str, list[Rerun]] = defaultdict(list)
    for rerun in reruns:
        if rerun.job.status is JobStatus.HELD:
            alike[repr(rerun.changes)].append(rerun)
    released = 0
    for group in alike.values():
        still_held = f"JobStatus == {JobStatus.HELD:d}"
        chosen = Selection([rerun.job.id for rerun in group], constraint=still_held)
        if group[0].changes:
            schedd.peer.call(EditJobs(chosen, group[0].changes))
        totals = schedd.peer.call(ActOnJobs(Action.RELEASE, chosen, "via minicondor rerun")).totals
        released += totals.get(Outcome.SUCCESS, 0)
    return released


def _replaced(schedd: Schedd, jobs: list[JobResult]) -> set[JobId]:
    """The jobs whose output file now belongs to a later submission of the same batch or log."""
    submission = {job.id: job.original.cluster for job in jobs}
    if len(set(submission.values())) < 2:
        return set()
    outputs = {
        id_of(ad): os.path.normpath(os.path.join(ad.text("Iwd", ""), name))
        for ad in _ads(schedd, jobs, None, "Iwd", "Out")
        if id_of(ad) in submission and (name := ad.text("Out")) and name != os.devnull
    }
    latest = {outputs[id]: submission[id] for id in sorted(outputs, key=submission.__getitem__)}
    return {id for id, path in outputs.items() if submission[id] < latest[path]}


def _ads(
    schedd: Schedd, jobs: list[JobResult], constraint: str | None, *names: str
) -> list[ClassAd]:
    """Of these jobs' clusters, from the queue and the history."""
    chosen = Selection(clusters=sorted({job.id.cluster for job in jobs}), constraint=constraint)
    projection = ["ClusterId", "ProcId", *names]
    queued = schedd.peer.ads(QueryJobs(chosen, projection))[0]
    return queued + schedd.peer.ads(QueryHistory(chosen, projection))[0]


def _copy(rerun: Rerun) -> ClassAd:
    ad, original = rerun.ad.copy(), rerun.job.original
    if row := rows.row_of(ad):
        ad[rows.INDEX] = row.item_index
    for name in _NOT_COPIED:
        ad.pop(name, None)
    ad.update(rerun.changes)
    ad.update(RerunOfClusterId=original.cluster, RerunOfProcId=original.proc)
    ad.update(JobStatus=int(JobStatus.IDLE), SubmitEventNotes=f"{rows.RERUN_NOTE}{rerun.job.id}")
    return ad


def _cluster(id: int, ads: list[ClassAd]) -> Cluster:
    """The first job's attributes are the cluster's, as in any submission."""
    shared, procs = ads[0], []
    for proc, ad in enumerate(ads):
        differing = [n for n in ad if n not in shared or ad.lookup(n) != shared.lookup(n)]
        own = ad.project(differing)
        own.update({name: Value.Undefined for name in shared if name not in ad}, ProcId=proc)
        procs.append(own)
    return Cluster(id, shared, procs)
