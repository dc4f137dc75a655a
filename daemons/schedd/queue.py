"""The queue in memory. Every change goes through here, and from here to the store."""

import math
from collections import Counter
from collections.abc import Callable, Iterator

import trio

from minicondor.classad import ClassAd
from minicondor.config import Config
from minicondor.eventlog import events
from minicondor.model.jobs import JobId, JobStatus
from minicondor.model.submitters import submitter_of
from minicondor.wire.queue import Selection

from ..core.host import Host
from ..core.tasks import Bell
from .deferrals import Deferrals
from .idle import IdleJobs
from .job import IDLE, TRANSITIONS, Cluster, Job, Standing
from .job_logs import JobLogs, logs_of
from .mail import Outbox
from .policy import Policy
from .store import Store
from .tracing import record_event, record_status

JOBS_PER_TURN = 100


class Queue:
    logs: JobLogs

    def __init__(self, host: Host, config: Config) -> None:
        self.host = host
        self.store = Store(host, config)
        self.policy = Policy(config, host.world)
        self.idle = IdleJobs()
        self.clusters: dict[int, Cluster] = {}
        self.tally: Counter[Standing] = Counter()
        self.changed = Bell()
        self.on_leaving: list[Callable[[Job], None]] = []
        self._config = config
        self._outbox = Outbox(host, config, self.store.db)
        self._deferrals = Deferrals(host.world)

    def __len__(self) -> int:
        return self.tally.total()

    async def load(self, tasks: trio.Nursery) -> None:
        self._tasks = tasks
        self.logs = JobLogs(self.host, self._config, self.store.db, tasks)
        tasks.start_soon(self._outbox.keep_sending)
        tasks.start_soon(self._deferrals.let_in_when_due, self._refile)
        for number, ad in self.store.clusters():
            cluster = self.clusters[number] = Cluster(number, ad)
            for count, (proc, dormant) in enumerate(self.store.jobs_of(number), 1):
                if dormant:
                    cluster.dormant.append(proc.chained_to(ad))
                else:
                    self.enter(new_job(cluster, proc.chained_to(ad)))
                if count % JOBS_PER_TURN == 0:
                    await trio.lowlevel.checkpoint()
            self.materialize(cluster)

    async def settled(self) -> bool:
        """Wait until all so far is on disk and in the logs. False if the disk is full."""
        saved = await self.store.db.saved_or_troubled()
        if saved:
            await self.logs.flushed()
        return saved

    # Finding jobs

    def get(self, id: JobId) -> Job | None:
        cluster = self.clusters.get(id.cluster)
        return cluster.jobs.get(id.proc) if cluster else None

    def candidates(self, selection: Selection) -> Iterator[Job]:
        """In order, the jobs that a selection's lists name. The queue may change meanwhile."""
        ids, whole, owners = set(selection.jobs), set(selection.clusters), set(selection.owners)
        everything = not (ids or whole or owners)
        if ids and not (whole or owners):
            yield from filter(None, map(self.get, sorted(ids)))
            return
        named = whole | {id.cluster for id in ids}
        for number in sorted(self.clusters if everything or owners else named):
            cluster = self.clusters.get(number)
            for job in list(cluster.jobs.values()) if cluster else ():
                chosen = everything or number in whole or job.owner in owners or job.id in ids
                if chosen and job.id.proc in job.cluster.jobs:
                    yield job

    # Changing them

    def enter(self, job: Job) -> None:
        job.cluster.jobs[job.id.proc] = job
        self._index(job)

    def enter_cluster(self, cluster: Cluster, tally: Counter[Standing]) -> None:
        """Its jobs are there at once. Matchmaking hears of a great many over several turns."""
        self.clusters[cluster.id] = cluster
        self.tally += tally
        cluster.idle += tally.total()
        jobs = list(cluster.jobs.values())
        self._file_as_idle(jobs[:JOBS_PER_TURN])
        if len(jobs) > JOBS_PER_TURN:
            self._tasks.start_soon(self._file_the_rest, jobs)
        self.materialize(cluster)

    async def _file_the_rest(self, jobs: list[Job]) -> None:
        for start in range(JOBS_PER_TURN, len(jobs), JOBS_PER_TURN):
            self._file_as_idle(jobs[start : start + JOBS_PER_TURN])
            await trio.lowlevel.checkpoint()

    def _file_as_idle(self, jobs: list[Job]) -> None:
        for job in jobs:
            if (
                job.status is IDLE
                and not (job.group or job.claim)
                and not self._deferrals.holds_back(job)
            ):
                self.idle.add(job)
        self.changed.ring()

    def set_status(self, job: Job, status: JobStatus) -> None:
        assert (job.status, status) in TRANSITIONS, f"job {job.id}: {job.status!r} -> {status!r}"
        record_status(self.host, job, status)
        self._unindex(job)
        job.ad["LastJobStatus"] = int(job.status)
        job.ad["JobStatus"] = int(status)
        job.ad["EnteredCurrentStatus"] = int(self.host.now())
        job.status = status
        self._index(job)
        self.materialize(job.cluster)

    def save(self, job: Job) -> None:
        """Store the job, and file it afresh, since its attributes or its claim may have changed."""
        self._unindex(job)
        job.submitter = submitter_of(job.ad)
        self._index(job)
        self.store.save(job)

    def log(self, job: Job, event: events.Event, when: float | None = None) -> None:
        self._log(job.id, job.ad, event, when)
        self._outbox.consider(job.id, job.ad, event)

    def leave(self, job: Job) -> None:
        """Move the job to the history."""
        cluster = job.cluster
        self._unindex(job)
        del cluster.jobs[job.id.proc]
        self._deferrals.forget(job.id)
        self.store.archive(job)
        for hear in self.on_leaving:
            hear(job)
        self.materialize(cluster)
        self._close_if_empty(cluster)

    def drop_dormant(self, cluster: Cluster) -> None:
        cluster.ad["TotalSubmitProcs"] = cluster.ad.integer("TotalSubmitProcs", 0) - len(
            cluster.dormant
        )
        cluster.dormant.clear()
        self.store.drop_dormant(cluster.id)

    def materialize(self, cluster: Cluster) -> None:
        """Let in as many dormant jobs as the cluster's limits allow."""
        while cluster.dormant and (
            len(cluster.jobs) < max(1, cluster.ad.real("JobMaterializeLimit", math.inf))
            and cluster.idle < max(1, cluster.ad.real("JobMaterializeMaxIdle", math.inf))
        ):
            job = new_job(cluster, cluster.dormant.popleft())
            self.enter(job)
            self.store.save(job)
            self.log(job, self.submit_event(job.ad))

    def submit_event(self, ad: ClassAd) -> events.Submitted:
        node, notes = ad.text("DAGNodeName", ""), ad.text("SubmitEventUserNotes", "")
        address = str(self.host.network.address)
        return events.Submitted(address, node, notes, ad.text("SubmitEventNotes", ""))

    def _close_if_empty(self, cluster: Cluster) -> None:
        if not cluster.jobs:
            del self.clusters[cluster.id]
            if cluster.is_throttled:
                total = cluster.ad.integer("TotalSubmitProcs", 0)
                self._log(JobId(cluster.id, -1), cluster.ad, events.ClusterRemoved(total, total))

    def _log(self, id: JobId, ad: ClassAd, event: events.Event, when: float | None = None) -> None:
        record_event(self.host, id, event, when or 0)
        if logs := logs_of(ad):
            text = events.render(event, id, when or self.host.now())
            for log in logs:
                self.logs.add(log, text)

    def _refile(self, id: JobId) -> None:
        if job := self.get(id):
            self._unindex(job)
            self._index(job)

    def _index(self, job: Job) -> None:
        self._tally(job, +1)
        if job.status is IDLE and not job.claim and not self._deferrals.holds_back(job):
            self.idle.add(job)

    def _unindex(self, job: Job) -> None:
        self.idle.discard(job)
        self._tally(job, -1)

    def _tally(self, job: Job, step: int) -> None:
        key = job.standing
        self.tally[key] += step
        if not self.tally[key]:
            del self.tally[key]
        if job.status in (IDLE, JobStatus.HELD):
            job.cluster.idle += step
        self.changed.ring()


def new_job(cluster: Cluster, ad: ClassAd) -> Job:
    id = JobId(cluster.id, ad.integer("ProcId", 0))
    status = JobStatus(ad.integer("JobStatus", IDLE))
    return Job(id, ad, cluster, status, ad.text("Owner", ""), submitter_of(ad))
