"""Submitting the nodes' jobs, and following them in their log."""

import math
import os
from collections import defaultdict
from collections.abc import Callable, Iterator

from minicondor.classad import ClassAd
from minicondor.dag.graph import Node, When
from minicondor.dag.journal import State
from minicondor.dag.run_state import RunState
from minicondor.errors import MinicondorError
from minicondor.eventlog.event_types import JobEventType
from minicondor.eventlog.job_status import STATUS_AFTER, return_of_event
from minicondor.eventlog.reader import JobEvent, JobEventLog, new_events
from minicondor.model.cluster import Cluster
from minicondor.model.jobs import JobStatus
from minicondor.wire.message import Refused

from .debug_log import DebugLog
from .node_ads import NodeAdBuilder
from .node_jobs import NodeCluster, NodeJobs
from .runtime import Runtime
from .schedd_client import ScheddClient

MAX_NODES_PER_SUBMISSION = 1000
PROVISIONING_COMPLETE = 2
PROVISIONER_POLL_INTERVAL = 1.0


class Jobs:
    on_event: Callable[[Node, JobEvent], None]
    on_built: Callable[[Node, ClassAd], None]

    def __init__(
        self,
        run: RunState,
        log: str,
        schedd: ScheddClient,
        ad_builder: NodeAdBuilder,
        runtime: Runtime,
        debug_log: DebugLog,
    ) -> None:
        self.node_jobs = NodeJobs()
        self._run = run
        self._runtime = runtime
        self._schedd = schedd
        self._ad_builder = ad_builder
        self._debug_log = debug_log
        self._path = os.path.abspath(log)
        self._log = JobEventLog(log)
        self._next_check = runtime.now() + run.settings.check_interval
        self._next_submission = self._next_provisioner_poll = 0.0
        self._inherited: set[int] = set()
        self._replaying = False

    def recover(self, inherited: bool) -> None:
        """Learn what became of the jobs that a killed DAGMan had submitted, or was about to."""
        for name, record in self._run.records.items():
            if record.state is State.SUBMITTED:
                node = self._run.dag.nodes[name]
                self.node_jobs.clusters[record.cluster] = NodeCluster(node, record.jobs)
        self._inherited = set(self.node_jobs.clusters) if inherited else set()
        self._replaying = True
        self.read_log()
        self._replaying = False
        for cluster, attempt in self.node_jobs.clusters.items():
            if not (attempt.seen_in_log or inherited):
                self._resubmit(cluster, attempt.node)
        self._check_queue()

    def submit_some(self, before_commit: Callable[[], None]) -> bool:
        """Whether there was anything to submit, and so may be more."""
        run, settings = self._run, self._run.settings
        most = min(settings.max_submits or MAX_NODES_PER_SUBMISSION, MAX_NODES_PER_SUBMISSION)
        most = 1 if settings.submit_delay > 0 else most
        is_time = self._runtime.now() >= self._next_submission
        made: list[tuple[Node, Cluster]] = []
        idle, tried, ids = self.node_jobs.idle - self._idle_services(), 0, self._cluster_ids(most)
        while tried < most and (
            node := run.take_job(has_room=is_time and not 0 < settings.max_idle <= idle)
        ):
            tried += 1
            self._debug_log.submitting(node.name)
            try:
                cluster = self._ad_builder.build(node, ids.__next__, again=False)
            except MinicondorError as error:
                self._not_submitted(node, error)
            else:
                run.submitting(node, cluster.id, cluster.logged_jobs, self._log.offset)
                self.on_built(node, cluster.ad)
                made.append((node, cluster))
                idle += 0 if node.is_service else cluster.logged_jobs
        if made:
            before_commit()
            self._commit(made)
            self._next_submission = self._runtime.now() + settings.submit_delay
        return tried > 0

    def read_log(self) -> None:
        for event in new_events(self._log, self._debug_log.warn):
            attempt = self.node_jobs.clusters.get(event.cluster)
            # The log may hold a cluster of this number from a pool that was since made anew.
            if attempt and not (
                self._replaying
                and self._log.offset <= self._run.records[attempt.node.name].log_offset
            ):
                self._handle_event(attempt, event)

    def remove_stopped(self, reason: str) -> None:
        clusters = self.node_jobs.clusters.items()
        self._schedd.remove([c for c, each in clusters if self._run.is_stopped(each.node)], reason)

    def poll_if_due(self) -> float:
        """Ask the schedd what the log does not tell. Returns when there is more to do."""
        now, run = self._runtime.now(), self._run
        if now >= self._next_check:
            self._check_queue()
            self._next_check = self._runtime.now() + run.settings.check_interval
        due = [self._next_check, self._next_submission if self._next_submission > now else math.inf]
        if (node := run.awaited_provisioner) and run.records[node.name].state is State.SUBMITTED:
            if now >= self._next_provisioner_poll:
                self._next_provisioner_poll = now + PROVISIONER_POLL_INTERVAL
                self._check_provisioner(run.records[node.name].cluster)
            due.append(self._next_provisioner_poll)
        return min(due)

    def _check_provisioner(self, cluster: int) -> None:
        ads = self._schedd.jobs([cluster]) or self._schedd.jobs([cluster], past=True)
        # The later states are those of deprovisioning, which it reaches only by way of this one.
        if any(ad.integer("ProvisionerState", 0) >= PROVISIONING_COMPLETE for ad in ads):
            self._debug_log.note("The PROVISIONER node is ready, so the other nodes start")
            self._run.provisioned()

    def _idle_services(self) -> int:
        """They do not count against the limit, or one that cannot run would stop the DAG."""
        records = (self._run.records[node.name] for node in self._run.services)
        attempts = filter(None, (self.node_jobs.clusters.get(each.cluster) for each in records))
        return sum(s is not JobStatus.RUNNING for each in attempts for s in each.waiting.values())

    def _cluster_ids(self, most: int) -> Iterator[int]:
        """For one submission. Each request costs a commit, and each id left over leaves a gap."""
        max_idle, taken = self._run.settings.max_idle, 0
        room = min(max_idle - self.node_jobs.idle if max_idle else math.inf, most)
        while True:
            # A limit may hold the ready nodes back, so ask for no more than have gone through.
            count = max(1, int(min(taken, room - taken, self._run.counts[State.READY])))
            yield from self._schedd.reserve(count)
            taken += count

    def _commit(self, made: list[tuple[Node, Cluster]]) -> None:
        try:
            self._schedd.submit([cluster for _, cluster in made])
        except Refused as error:
            if len(made) == 1:
                self._debug_log.submitting(made[0][0].name)  # the next line names no node
                self._not_submitted(made[0][0], error)
            else:
                for one in made:
                    self._commit([one])
            return
        for node, cluster in made:
            attempt = self.node_jobs.clusters[cluster.id] = NodeCluster(node, cluster.logged_jobs)
            self.node_jobs.move(attempt, 0, JobStatus.IDLE)  # even if the log is slow to say so

    def _resubmit(self, cluster: int, node: Node) -> None:
        """The schedd queues a cluster only once, so this is right whether or not it has it."""
        try:
            self._schedd.submit([self._ad_builder.build(node, lambda: cluster, again=True)])
        except MinicondorError as error:
            self._debug_log.note(
                f"Cluster {cluster} of node {node.name} was not sent again: {error}"
            )

    def _not_submitted(self, node: Node, error: MinicondorError) -> None:
        self._debug_log.not_submitted(node.name, str(error))
        self._run.not_submitted(node, str(error).partition("\n")[0])

    def _handle_event(self, attempt: NodeCluster, event: JobEvent) -> None:
        node, kind = attempt.node, event.type
        attempt.seen_in_log = True
        # A killed DAGMan may have reported the others, but it would have acted on the last end.
        is_last = (
            kind in (JobEventType.JOB_TERMINATED, JobEventType.JOB_ABORTED)
            and len(attempt.returns) + 1 >= attempt.size
        )
        if is_last or not self._replaying:
            self.on_event(node, event)
        if (status := STATUS_AFTER.get(kind)) in (
            JobStatus.IDLE,
            JobStatus.RUNNING,
            JobStatus.HELD,
        ):
            self.node_jobs.move(attempt, event.proc, status)
        if kind is JobEventType.EXECUTE:
            self._run.executing(node, _host_of(event.get("SlotName", "")))
        elif kind is JobEventType.JOB_HELD:
            attempt.holds += 1
            if When.HOLD in node.scripts and not self._replaying:
                self._run.scripts_due.append((node, When.HOLD))
            if attempt.holds == self._run.settings.max_job_holds:
                reason = f"its DAG node was held {attempt.holds} times (DAGMAN_MAX_JOB_HOLDS)"
                self._schedd.remove([event.cluster], reason)
        elif kind is JobEventType.JOB_TERMINATED:
            self._end(event.cluster, event.proc, return_of_event(event))
        elif kind is JobEventType.JOB_ABORTED:
            self._end(event.cluster, event.proc, None)
        elif (
            kind is JobEventType.CLUSTER_REMOVE
        ):  # the jobs that had yet to enter the queue are gone too
            self._close(event.cluster)

    def _end(self, cluster: int, proc: int, code: int | None) -> None:
        attempt = self.node_jobs.clusters[cluster]
        self.node_jobs.end(attempt, proc, code)
        has_failed = not self._run.tolerates(attempt.node, attempt.failures, attempt.size)
        if len(attempt.returns) >= attempt.size:
            self._close(cluster)
        elif has_failed and self._run.fails_fast(attempt.node) and not attempt.is_being_removed:
            attempt.is_being_removed = True
            self._schedd.remove([cluster], f"job {cluster}.{proc} of the same DAG node failed")

    def _close(self, cluster: int) -> None:
        attempt = self.node_jobs.forget(cluster)
        returns = attempt.returns | {
            p: None for p in range(attempt.size) if p not in attempt.returns
        }
        if cluster in self._inherited and None in returns.values():
            self._run.job_lost(attempt.node)  # it was removed with the earlier DAGMan
            return
        if attempt.node is self._run.awaited_provisioner:
            self._check_provisioner(cluster)
        self._run.job_ended(attempt.node, returns)

    def _check_queue(self) -> None:
        """Ask the schedd about jobs, in case the log or the pool's queue was deleted."""
        queued = self._ours(self._schedd.jobs(list(self.node_jobs.clusters)))
        self.read_log()
        gone = [cluster for cluster in self.node_jobs.clusters if cluster not in queued]
        past = self._ours(self._schedd.jobs(gone, past=True))
        for cluster in gone:
            attempt = self.node_jobs.clusters[cluster]
            self._debug_log.note(f"The log does not say how cluster {cluster} left the queue")
            for ad in reversed(past.get(cluster, [])):
                if host := _host_of(ad.text("LastRemoteHost", "")):
                    self._run.executing(attempt.node, host)
                self.node_jobs.end(attempt, ad.integer("ProcId", 0), _return_of(ad))
            if cluster in past:
                self._close(cluster)
            else:
                self._run.job_lost(self.node_jobs.forget(cluster).node)

    def _ours(self, ads: list[ClassAd]) -> dict[int, list[ClassAd]]:
        clusters = defaultdict(list)
        for ad in ads:
            if ad.text("DAGManNodesLog") == self._path:
                clusters[ad.integer("ClusterId", 0)].append(ad)
        return clusters


def _host_of(slot: str) -> str:
    return slot.split("@", 1)[-1]


def _return_of(ad: ClassAd) -> int | None:
    if ad.integer("JobStatus") != JobStatus.COMPLETED:
        return None
    if ad.boolean("ExitBySignal", False):
        return -ad.integer("ExitSignal", 1)
    return ad.integer("ExitCode", 0)
