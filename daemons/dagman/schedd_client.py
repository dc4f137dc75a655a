"""What DAGMan asks of the schedd. Requests are retried for as long as the schedd is down."""

import os
from collections.abc import Callable, Collection, Sequence
from typing import Any, TypeVar

from minicondor.classad import ClassAd
from minicondor.dag.submission import JOB_VARIABLE
from minicondor.errors import MinicondorError
from minicondor.htcondor.connection import NoPool
from minicondor.model.cluster import Cluster
from minicondor.wire import queue
from minicondor.wire.message import Cause, ConnectionLost, ProtocolError, Refused, Request
from minicondor.wire.queue import Action, Selection

from .debug_log import DebugLog
from .runtime import Runtime

T = TypeVar("T")
_NODE_ATTRIBUTES = ["ClusterId", "ProcId", "DAGManNodesLog", "JobStatus", "ExitCode", "ExitSignal"]
_NODE_ATTRIBUTES += ["ExitBySignal", "LastRemoteHost", "ProvisionerState"]


def own_cluster() -> int:
    # Scripts, and jobs with `getenv`, have no use for the first.
    cluster = os.environ.pop(JOB_VARIABLE, "") or os.environ.get("CONDOR_ID", "").partition(".")[0]
    if not cluster.isdecimal():
        raise MinicondorError("DAGMan runs as a job; start it with mc_submit_dag")
    return int(cluster)


class ScheddClient:
    def __init__(self, cluster: int, runtime: Runtime, debug_log: DebugLog) -> None:
        self._cluster = cluster
        self._runtime = runtime
        self._schedd = runtime.schedd()
        self._debug_log = debug_log

    def own_ad(self, attributes: list[str] | None = None) -> ClassAd:
        request = queue.QueryJobs(Selection(clusters=[self._cluster]), attributes)
        for ad in self._with_retries(lambda: self._schedd.peer.ads(request))[0]:
            return ad
        raise MinicondorError(f"DAGMan's own job, {self._cluster}.0, is not in the queue")

    def reserve(self, count: int) -> range:
        first = self._with_retries(lambda: self._schedd.peer.call(queue.NewCluster(count))).cluster
        return range(first, first + count)

    def submit(self, clusters: list[Cluster]) -> None:
        """All or none. Clusters that were queued before are not queued again."""
        self._with_retries(
            lambda: self._schedd.submit_clusters(lambda _: clusters, self._debug_log.warn)
        )

    def remove(self, clusters: Collection[int], reason: str) -> None:
        if clusters:  # an empty selection is every job
            request = queue.ActOnJobs(Action.REMOVE, Selection(clusters=list(clusters)), reason)
            self._with_retries(lambda: self._schedd.peer.call(request))

    def edit_own_ad(self, changes: ClassAd) -> None:
        request = queue.EditJobs(Selection(clusters=[self._cluster]), changes)
        self._with_retries(lambda: self._schedd.peer.call(request))

    def jobs(self, clusters: Sequence[int], *, past: bool = False) -> list[ClassAd]:
        kind = queue.QueryHistory if past else queue.QueryJobs
        request: Request[Any] = kind(Selection(clusters=list(clusters)), _NODE_ATTRIBUTES)
        return self._with_retries(lambda: self._schedd.peer.ads(request))[0] if clusters else []

    def _with_retries(self, ask: Callable[[], T]) -> T:
        while True:
            try:
                return ask()
            except ProtocolError:
                raise
            except (ConnectionLost, NoPool, Refused) as error:
                if isinstance(error, Refused) and error.cause is not Cause.UNAVAILABLE:
                    raise
                self._debug_log.warn(f"waiting for the schedd: {error}")
            self._runtime.sleep(1)
