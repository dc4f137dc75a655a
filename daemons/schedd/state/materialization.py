"""How an admitted ad becomes a job. Every job comes this way, at submission or later."""

import math

from minicondor.classad import ClassAd
from minicondor.eventlog import events as job_log

from .effects import Effect, LogEvent, SaveJob
from .records import Cluster, Job, JobCounts


def materialize(
    cluster: Cluster, counts: JobCounts, address: str, effects: list[Effect]
) -> list[Job]:
    """Make as many of the waiting ads into jobs as `max_materialize` and `max_idle` allow."""
    max_jobs = max(1, cluster.ad.real("JobMaterializeLimit", math.inf))
    max_idle = max(1, cluster.ad.real("JobMaterializeMaxIdle", math.inf))
    jobs = []
    while cluster.unmaterialized and len(cluster.jobs) < max_jobs and cluster.idle < max_idle:
        job = Job.from_ad(cluster, cluster.unmaterialized.popleft())
        cluster.jobs[job.id.proc] = job
        counts.count(job, +1)
        effects.append(SaveJob(job.id, job.ad))
        if not job.follows_first_proc:
            effects.append(LogEvent(job.id, job.ad, submit_event(job.ad, address)))
        jobs.append(job)
    return jobs


def submit_event(ad: ClassAd, address: str) -> job_log.Submitted:
    node, notes = ad.text("DAGNodeName", ""), ad.text("SubmitEventUserNotes", "")
    return job_log.Submitted(address, node, notes, ad.text("SubmitEventNotes", ""))
