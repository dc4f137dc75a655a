"""Taking jobs into the queue: all of a submission or none, and never twice.

Tools and the gateway send the same messages, and jobs that materialize late are admitted here too.
"""

from collections.abc import Awaitable, Callable, Iterable
from typing import Any

import trio

from minicondor.classad import ClassAd, ClassAdException
from minicondor.classad.wire import check
from minicondor.config import Config
from minicondor.eventlog import events as job_log
from minicondor.model.cluster import uses_late_materialization
from minicondor.model.grid import GRID_ATTEMPT
from minicondor.model.jobs import JobId, Universe
from minicondor.model.oauth import PERMISSIONS_NEEDED, SERVICES_NEEDED
from minicondor.security.levels import Principal
from minicondor.wire.collector import AdType
from minicondor.wire.message import Cause, Refused
from minicondor.wire.queue import (
    ClusterAd,
    ClusterReserved,
    Commit,
    NewCluster,
    ProcAds,
    Submit,
    Submitted,
)

from ...host.interface import Host
from ...rpc.session import Commands, Exchange
from ...service.advertiser import daemon_ad
from ...service.database import Statement
from ..job_queue import JOBS_PER_TURN, JobQueue
from ..state.effects import Effect, LogEvent, SaveJob
from ..state.events import AddCluster
from ..state.materialization import materialize, submit_event
from ..state.records import HELD, IDLE, Cluster, JobCounts
from ..store.event_stream import EventStream
from ..store.job_logs import LogName, adding_event, event_text, logs_of
from ..store.job_queue_db import JobQueueDatabase
from ..store.tracing import record_event
from .ad_size import size_of, why_too_large
from .admission import Admission
from .parallel_admission import why_not_parallel
from .rights import Rights

CredentialCheck = Callable[[str, Iterable[ClassAd]], Awaitable[None]]
_SET_BY_SCHEDD = ("ClusterId", "Owner", "User", "QDate", "TotalSubmitProcs", "NumShadowStarts")


class PendingSubmission:
    """A submission on its way in. Nobody can see it until it is committed."""

    def __init__(self, stream: EventStream, *, by_superuser: bool) -> None:
        self._stream = stream
        self.by_superuser = by_superuser
        self.clusters: list[Cluster] = []
        self.counts: dict[int, JobCounts] = {}
        self.size = 0
        self.cluster_ad_size = 0
        self.statements: list[Statement] = []
        self.logs: dict[LogName, None] = {}
        self.warnings: dict[str, None] = {}
        self.with_credentials: dict[object, ClassAd] = {}
        """One job for each set of credentials that the jobs need."""

    def add(self, effects: list[Effect], now: float) -> None:
        for effect in effects:
            if isinstance(effect, SaveJob):
                self.statements.append(JobQueueDatabase.saving_job(effect))
            elif isinstance(effect, LogEvent):
                if self._stream.is_enabled:
                    self.statements.append(self._stream.adding(effect, now))
                for log in logs_of(effect.ad):
                    self.logs[log] = None
                    text = event_text(effect, now)
                    self.statements.append(adding_event(log, text))


class Submissions:
    def __init__(
        self, host: Host, config: Config, queue: JobQueue, check_credentials: CredentialCheck
    ) -> None:
        self._host = host
        self._queue = queue
        self._store = queue.store
        self._name = config.text("SCHEDD_NAME")
        self._check_credentials = check_credentials
        own = daemon_ad(host, config, AdType.SCHEDD, self._name)
        self._admission = Admission(config, host.world, own)
        self._rights = Rights(host, config)
        self._max_jobs = config.integer("MAX_JOBS_PER_SUBMISSION")

    def register(self, commands: Commands) -> None:
        commands.on(NewCluster, self.new_cluster).on(Submit, self.submit)

    async def new_cluster(self, request: NewCluster, tool: Exchange[Any]) -> ClusterReserved:
        self._rights.check_may_submit(tool.peer)
        return ClusterReserved(await self._store.reserve_cluster(tool.peer.name, request.count))

    async def submit(self, request: Submit, tool: Exchange[Any]) -> Submitted:
        self._rights.check_may_submit(tool.peer)
        is_superuser, now = self._rights.is_superuser(tool.peer), self._host.now()
        draft = PendingSubmission(self._queue.stream, by_superuser=is_superuser)
        while not isinstance(part := await tool.receive(ClusterAd, ProcAds, Commit), Commit):
            try:
                if isinstance(part, ClusterAd):
                    self._add_cluster(draft, part, tool.peer, now)
                elif isinstance(part, ProcAds):
                    for start in range(0, len(part.ads), JOBS_PER_TURN // 2):
                        self._add_jobs(draft, part.ads[start : start + JOBS_PER_TURN // 2], now)
                        await trio.lowlevel.checkpoint()
            except ClassAdException as error:
                raise Refused(Cause.INVALID, f"nothing was queued: {error}") from None
            await trio.lowlevel.checkpoint()
        if draft.with_credentials and not self._store.has_cluster(draft.clusters[0].id):
            await self._check_credentials(tool.peer.user, draft.with_credentials.values())
        # An earlier try, whose connection broke, may be in the middle of its commit.
        await self._store.db.proposals_over()
        if self._is_new(draft, tool.peer):
            await self._commit(draft)
        await self._queue.logs.flushed(draft.logs)
        errors = filter(None, map(self._queue.logs.why_unwritable, draft.logs))
        return Submitted([*draft.warnings, *errors])

    def _add_cluster(
        self, draft: PendingSubmission, part: ClusterAd, user: Principal, now: float
    ) -> None:
        check(part.ad)
        if not 0 < part.cluster <= self._store.last_cluster or any(
            part.cluster == cluster.id for cluster in draft.clusters
        ):
            raise Refused(Cause.INVALID, f"cluster {part.cluster} was not reserved")
        part.ad.update(ClusterId=part.cluster, Owner=user.user, User=user.name, MyType="Job")
        part.ad.update(QDate=int(now), EnteredCurrentStatus=int(now))
        part.ad.update(NumShadowStarts=0, TotalSubmitProcs=0)
        if part.ad.get("JobUniverse") == Universe.PARALLEL:  # a dedicated slot's START tests this
            part.ad["Scheduler"] = f"DedicatedScheduler@{self._name}"
        draft.cluster_ad_size = size_of(part.ad)
        draft.clusters.append(cluster := Cluster(part.cluster, part.ad))
        draft.counts[cluster.id] = JobCounts()
        if uses_late_materialization(cluster.ad):
            event = job_log.ClusterSubmitted(self._queue.state.address)
            draft.add([LogEvent(JobId(cluster.id, -1), cluster.ad, event)], now)

    def _add_jobs(self, draft: PendingSubmission, ads: list[ClassAd], now: float) -> None:
        draft.size += len(ads)
        if not draft.clusters:
            raise Refused(Cause.INVALID, "jobs were sent before their cluster")
        if draft.size > self._max_jobs:
            text = f"MAX_JOBS_PER_SUBMISSION is {self._max_jobs}; submit in several parts"
            raise Refused(Cause.INVALID, text)
        cluster = draft.clusters[-1]
        first = cluster.ad.integer("TotalSubmitProcs", 0)
        cluster.ad["TotalSubmitProcs"] = first + len(ads)
        for proc, ad in enumerate(ads, first):
            id = JobId(cluster.id, proc)
            self._check_and_stamp(id, ad, cluster, now)
            warnings = self._admission.admit(ad, by_superuser=draft.by_superuser)
            draft.warnings |= dict.fromkeys(warnings)
            if SERVICES_NEEDED in ad:
                draft.with_credentials[ad.text(SERVICES_NEEDED), ad.text(PERMISSIONS_NEEDED)] = ad
            if why := why_too_large(ad, draft.cluster_ad_size + size_of(ad.own())):
                raise Refused(Cause.INVALID, f"nothing was queued: {why}")
        is_parallel = any(ad["JobUniverse"] == Universe.PARALLEL for ad in ads)
        if (is_parallel or cluster.is_parallel) and (why := why_not_parallel(cluster, ads)):
            raise Refused(Cause.INVALID, f"nothing was queued: {why}")
        cluster.unmaterialized += ads
        effects: list[Effect] = []
        count = len(
            materialize(cluster, draft.counts[cluster.id], self._queue.state.address, effects)
        )
        for proc, ad in enumerate(ads[count:], first + count):
            effects.append(SaveJob(JobId(cluster.id, proc), ad, unmaterialized=True))
        draft.add(effects, now)

    def _check_and_stamp(self, id: JobId, ad: ClassAd, cluster: Cluster, now: float) -> None:
        check(ad)
        for name in _SET_BY_SCHEDD:
            if name in ad:
                del ad[name]
        ad.chained_to(cluster.ad)
        if GRID_ATTEMPT in ad:
            raise Refused(Cause.PERMISSION, f"only the schedd may set {GRID_ATTEMPT}")
        ad["ProcId"] = id.proc
        ad["GlobalJobId"] = f"{self._name}#{id}#{int(now)}"
        status = ad.get("JobStatus")
        if type(status) is not int or status not in (IDLE, HELD):
            raise Refused(Cause.INVALID, f"job {id} must start with JobStatus 1 (idle) or 5 (held)")
        if type(universe := ad.get("JobUniverse")) is not int or universe not in tuple(Universe):
            raise Refused(
                Cause.INVALID,
                f"job {id} must be in universe vanilla, grid, java, parallel, local or scheduler",
            )

    def _is_new(self, draft: PendingSubmission, user: Principal) -> bool:
        holders = {self._store.reserved_by(cluster.id) for cluster in draft.clusters}
        if holders == {user.name}:
            return True
        if all(self._store.has_cluster(cluster.id) for cluster in draft.clusters):
            return False
        raise Refused(Cause.INVALID, "nothing was queued: the cluster is not reserved for you")

    async def _commit(self, draft: PendingSubmission) -> None:
        queue = self._queue
        for cluster in draft.clusters:
            if not cluster.ad.integer("TotalSubmitProcs"):
                raise Refused(Cause.INVALID, f"cluster {cluster.id} has no jobs")
            draft.statements += self._store.adding_cluster(cluster.id, cluster.ad)

        def enter_queue() -> None:
            for cluster in draft.clusters:
                first = cluster.jobs[0]
                event = submit_event(first.ad, queue.state.address)
                record_event(self._host, first.id, event, jobs=len(cluster.jobs))
                queue.add_cluster(AddCluster(cluster, draft.counts[cluster.id]))
            for log in draft.logs:
                queue.logs.wake(log)
            queue.stream.wake()

        await self._store.db.propose(draft.statements, enter_queue)
        self._host.log.info(f"queued {draft.size} jobs, from cluster {draft.clusters[0].id}")
