"""The bookkeeping of one call of `apply`.

An action opens each job or claim before changing it. When the last action is done, `commit` counts,
indexes and saves whatever was opened, so no action can forget to.
"""

from collections import deque

from minicondor.eventlog import events as job_log
from minicondor.model.cluster import uses_late_materialization
from minicondor.model.crontab import BadCrontab
from minicondor.model.jobs import HoldCode, JobId, Universe
from minicondor.model.submitters import submitter_of

from . import cron
from .effects import (
    ArchiveJob,
    Effect,
    JobsBecameIdle,
    LogEvent,
    RecordRun,
    SaveJob,
    SaveRun,
    SetDeferralTimer,
)
from .events import Event, Hold, SendToGrid, Skip
from .materialization import materialize
from .parallel_procs import copy_status, procs_of
from .queue_state import QueueState
from .records import IDLE, Claim, Cluster, Job


class Transaction:
    def __init__(self, state: QueueState, event: Event) -> None:
        self.state = state
        self.now = state.world.now()
        self.events = deque([event])
        """Yet to be applied. An action appends those that follow from it."""
        self.effects: list[Effect] = []
        self.open_jobs: dict[Job, None] = {}
        self.ended_runs: list[Job] = []
        self._clusters: dict[Cluster, None] = {}
        self._claims: dict[Claim, None] = {}
        self._arrivals = state.autoclusters.arrivals

    def open_job(self, job: Job) -> None:
        if job not in self.open_jobs:
            for each in procs_of(job) if job.cluster.is_parallel else (job,):
                self.open_jobs[each] = self._clusters[job.cluster] = None
                self.state.counts.count(each, -1)
                self.state.autoclusters.discard(each)

    def open_cluster(self, cluster: Cluster) -> None:
        self._clusters[cluster] = None

    def open_claim(self, claim: Claim) -> None:
        """Each claim's row holds the whole run, so all of a run's claims are saved together."""
        for each in claim.run.claims if claim.run else [claim]:
            self._claims[each] = None

    def log(self, job: Job, event: job_log.Event, time: float | None = None) -> None:
        self.effects.append(LogEvent(job.id, job.ad, event, time))

    def archive(self, job: Job) -> None:
        """Move an open job to the history."""
        for each in procs_of(job) if job.cluster.is_parallel else (job,):
            if each is not job:
                copy_status(job, each)
            del self.open_jobs[each], job.cluster.jobs[each.id.proc]
            self.state.deferrals.discard(each.id)
            self.effects.append(ArchiveJob(each))

    def index(self, job: Job) -> None:
        """Put the job in its autocluster, if it wants a slot now."""
        if (
            job.status is not IDLE
            or job.autocluster
            or job.may_have_processes
            or job.follows_first_proc
        ):
            return
        try:
            if cron.schedule(job, self.now):
                self.effects.append(SaveJob(job.id, job.ad))
        except BadCrontab as error:
            reason = f"The job's cron settings are wrong: {error}"
            self.events.append(Hold(job.id, reason, HoldCode.INVALID_CRON_SETTINGS))
            return
        if "IsNoopJob" in job.ad and job.ad.boolean("IsNoopJob", world=self.state.world):
            self.events.append(Skip(job.id))
        elif job.ad["JobUniverse"] == Universe.GRID:
            self.events.append(SendToGrid(job.id))
        elif not self.defer(job):
            self.state.autoclusters.add(job)

    def defer(self, job: Job) -> bool:
        """Take an idle job out of matchmaking until it is due, if it is not due yet."""
        if (due := self.state.deferrals.due(job)) <= self.now:
            return False
        self.state.autoclusters.discard(job)
        self.state.deferrals.add(job.id, due)
        self.effects.append(SetDeferralTimer())
        return True

    def commit(self) -> list[Effect]:
        state = self.state
        for job in list(self.open_jobs):
            if job.follows_first_proc:
                if job not in self.open_jobs:
                    continue
                copy_status(job.cluster.jobs[0], job)
            if state.may_leave(job):
                self.archive(job)
            else:
                job.submitter = submitter_of(job.ad)
                state.counts.count(job, +1)
                self.index(job)
                self.effects.append(SaveJob(job.id, job.ad))
                if job.is_active and (deadline := state.policy.deadline(job.ad)):
                    state.deadlines.add(job.id, deadline[0])
                    self.effects.append(SetDeferralTimer())
        for job in self.ended_runs:
            self.effects.append(RecordRun(job, job.id.proc not in job.cluster.jobs))
        for cluster in self._clusters:
            if cluster.unmaterialized:
                for job in materialize(cluster, state.counts, state.address, self.effects):
                    self.index(job)
            elif not cluster.jobs:
                self._delete(cluster)
        self.effects += (SaveRun(claim) for claim in self._claims if claim.id in state.claims)
        if state.autoclusters.arrivals != self._arrivals:
            self.effects.append(JobsBecameIdle())
        return self.effects

    def _delete(self, cluster: Cluster) -> None:
        del self.state.clusters[cluster.id]
        if uses_late_materialization(cluster.ad):
            total = cluster.ad.integer("TotalSubmitProcs", 0)
            event = job_log.ClusterRemoved(total, total)
            self.effects.append(LogEvent(JobId(cluster.id, -1), cluster.ad, event))
