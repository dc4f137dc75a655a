"""Submitting the nodes' jobs, and following them in their log."""

import math
import os
import time
from collections import defaultdict
from collections.abc import Callable, Iterator

from minicondor.classad import ClassAd
from minicondor.dag.graph import Node, When
from minicondor.dag.journal import State
from minicondor.dag.run_state import RunState
from minicondor.dag.settings import Settings
from minicondor.errors import MinicondorError
from minicondor.eventlog.event_types import JobEventType as Kind
from minicondor.eventlog.reader import EventLogError, JobEvent, JobEventLog
from minicondor.model.cluster import Cluster
from minicondor.model.jobs import JobStatus
from minicondor.wire.message import Refused

from .debug_log import DebugLog
from .node_ads import NodeAdBuilder
from .node_jobs import NodeCluster, NodeJobs
from .schedd_client import ScheddClient

NODES_PER_SUBMISSION = 100
_STATUS_AFTER = {
    Kind.SUBMIT: JobStatus.IDLE,
    Kind.EXECUTE: JobStatus.RUNNING,
    Kind.JOB_EVICTED: JobStatus.IDLE,
    Kind.SHADOW_EXCEPTION: JobStatus.IDLE,
    Kind.JOB_RECONNECT_FAILED: JobStatus.IDLE,
    Kind.JOB_HELD: JobStatus.HELD,
    Kind.JOB_RELEASED: JobStatus.IDLE,
}


class Jobs:
    on_event: Callable[[Node, JobEvent], None]

    def __init__(
        self,
        progress: RunState,
        settings: Settings,
        log: str,
        queue: ScheddClient,
        describer: NodeAdBuilder,
        diary: DebugLog,
    ) -> None:
        self.tally = NodeJobs()
        self._progress = progress
        self._settings = settings
        self._queue = queue
        self._describer = describer
        self._diary = diary
        self._path = os.path.abspath(log)
        self._log = JobEventLog(log)
        self._next_check = time.monotonic() + settings.check_interval
        self._inherited: set[int] = set()
        self._replaying = False

    def recover(self, inherited: bool) -> None:
        """Learn what became of the jobs that a killed DAGMan had submitted, or was about to."""
        for name, record in self._progress.records.items():
            if record.state is State.SUBMITTED:
                node = self._progress.dag.nodes[name]
                self.tally.batches[record.cluster] = NodeCluster(node, record.jobs)
        self._inherited = set(self.tally.batches) if inherited else set()
        self._replaying = True
        self.read_log()
        self._replaying = False
        for cluster, batch in self.tally.batches.items():
            if not (batch.heard_of or inherited):
                self._send_again(cluster, batch.node)
        self._check()

    def submit_some(self, before_commit: Callable[[], None]) -> bool:
        """Whether there was anything to submit, and so may be more."""
        progress, most_idle = self._progress, self._settings.max_idle
        made: list[tuple[Node, Cluster]] = []
        idle, tried, ids = self.tally.idle, 0, self._cluster_ids()
        while tried < NODES_PER_SUBMISSION and (
            node := progress.take_job(has_room=not 0 < most_idle <= idle)
        ):
            tried += 1
            try:
                cluster = self._describer.describe(node, ids.__next__, again=False)
            except MinicondorError as error:
                self._not_submitted(node, error)
            else:
                progress.submitting(node, cluster.id, len(cluster.procs), self._log.offset)
                made.append((node, cluster))
                idle += len(cluster.procs)
        if made:
            before_commit()
            self._commit(made)
        return tried > 0

    def read_log(self) -> None:
        for event in self._new_events():
            batch = self.tally.batches.get(event.cluster)
            # The log may hold a cluster of this number from a pool that was since made anew.
            if batch and not (
                self._replaying
                and self._log.offset <= self._progress.records[batch.node.name].log_offset
            ):
                self._take(batch, event)

    def remove_halted(self) -> None:
        batches = self.tally.batches.items()
        halted = [cluster for cluster, batch in batches if self._progress.is_halted(batch.node)]
        self._queue.remove(halted, "its DAG was aborted or removed")

    def check_now_and_then(self) -> float:
        """Returns when to call again."""
        if time.monotonic() >= self._next_check:
            self._check()
            self._next_check = time.monotonic() + self._settings.check_interval
        return self._next_check

    def _cluster_ids(self) -> Iterator[int]:
        """For one submission. Each request costs a commit, and each id left over leaves a gap."""
        most_idle, taken = self._settings.max_idle, 0
        room = min(most_idle - self.tally.idle if most_idle else math.inf, NODES_PER_SUBMISSION)
        while True:
            # A limit may hold the ready nodes back, so ask for no more than have gone through.
            count = max(1, int(min(taken, room - taken, self._progress.counts[State.READY])))
            yield from self._queue.reserve(count)
            taken += count

    def _commit(self, made: list[tuple[Node, Cluster]]) -> None:
        try:
            self._queue.submit([cluster for _, cluster in made])
        except Refused as error:
            if len(made) == 1:
                self._not_submitted(made[0][0], error)
            else:
                for one in made:
                    self._commit([one])
            return
        for node, cluster in made:
            batch = self.tally.batches[cluster.id] = NodeCluster(node, len(cluster.procs))
            self.tally.move(batch, 0, JobStatus.IDLE)  # even if the log is slow to say so

    def _send_again(self, cluster: int, node: Node) -> None:
        """The schedd queues a cluster only once, so this is right whether or not it has it."""
        try:
            self._queue.submit([self._describer.describe(node, lambda: cluster, again=True)])
        except MinicondorError as error:
            self._diary.note(f"Cluster {cluster} of node {node.name} was not sent again: {error}")

    def _not_submitted(self, node: Node, error: MinicondorError) -> None:
        self._diary.note(f"ERROR: node {node.name}: {error}")
        self._progress.not_submitted(node, str(error).partition("\n")[0])

    def _new_events(self) -> Iterator[JobEvent]:
        while True:
            try:
                yield from self._log.events(stop_after=0)
            except EventLogError as error:
                self._diary.warn(str(error))
            else:
                return

    def _take(self, batch: NodeCluster, event: JobEvent) -> None:
        node, kind = batch.node, event.type
        batch.heard_of = True
        if not self._replaying:
            self.on_event(node, event)
        if status := _STATUS_AFTER.get(kind):
            self.tally.move(batch, event.proc, status)
        if kind is Kind.EXECUTE:
            self._progress.executing(node, _host_of(event.get("SlotName", "")))
        elif kind is Kind.JOB_HELD and When.HOLD in node.scripts and not self._replaying:
            self._progress.scripts_due.append((node, When.HOLD))
        elif kind is Kind.JOB_TERMINATED:
            code = event.get("ReturnValue", -event.get("TerminatedBySignal", 1))
            self._end(event.cluster, event.proc, code)
        elif kind is Kind.JOB_ABORTED:
            self._end(event.cluster, event.proc, None)
        elif kind is Kind.CLUSTER_REMOVE:  # the jobs that had yet to enter the queue are gone too
            self._close(event.cluster)

    def _end(self, cluster: int, proc: int, code: int | None) -> None:
        batch = self.tally.batches[cluster]
        first_failure = code != 0 and not batch.has_failed
        self.tally.end(batch, proc, code)
        if len(batch.returns) >= batch.size:
            self._close(cluster)
        elif first_failure:
            self._queue.remove([cluster], f"job {cluster}.{proc} of the same DAG node failed")

    def _close(self, cluster: int) -> None:
        batch = self.tally.forget(cluster)
        returns = [*batch.returns.values(), *[None] * (batch.size - len(batch.returns))]
        if cluster in self._inherited and None in returns:  # it went with the earlier DAGMan
            self._progress.job_lost(batch.node)
        else:
            self._progress.job_ended(batch.node, returns)

    def _check(self) -> None:
        """The safety net: a log can be deleted, and a pool's queue with it."""
        queued = self._ours(self._queue.jobs(list(self.tally.batches)))
        self.read_log()
        gone = [cluster for cluster in self.tally.batches if cluster not in queued]
        past = self._ours(self._queue.jobs(gone, past=True))
        for cluster in gone:
            batch = self.tally.batches[cluster]
            self._diary.note(f"The log does not say how cluster {cluster} left the queue")
            for ad in reversed(past.get(cluster, [])):
                if host := _host_of(ad.text("LastRemoteHost", "")):
                    self._progress.executing(batch.node, host)
                self.tally.end(batch, ad.integer("ProcId", 0), _return_of(ad))
            if cluster in past:
                self._close(cluster)
            else:
                self._progress.job_lost(self.tally.forget(cluster).node)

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
