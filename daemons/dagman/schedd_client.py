"""What DAGMan asks of the schedd. It waits for one that is away, however long that takes."""

import os
import time
from collections.abc import Callable, Collection, Sequence
from typing import Any, TypeVar

from minicondor.classad import ClassAd
from minicondor.dag.submission import JOB_VARIABLE
from minicondor.errors import MinicondorError
from minicondor.htcondor.connection import NoPool
from minicondor.htcondor.schedd import Schedd
from minicondor.model.cluster import Cluster
from minicondor.wire import queue
from minicondor.wire.message import Cause, ConnectionLost, ProtocolError, Refused, Request
from minicondor.wire.queue import Action, Selection

from .debug_log import DebugLog

T = TypeVar("T")
_OWN = ["ClusterId", "ProcId", "GlobalJobId", "JobBatchName", "JobBatchId"]
_OWN += ["AcctGroup", "AcctGroupUser", "DAG_WaitReason"]
_OF_NODES = ["ClusterId", "ProcId", "DAGManNodesLog", "JobStatus", "ExitCode", "ExitSignal"]
_OF_NODES += ["ExitBySignal", "LastRemoteHost"]


class ScheddClient:
    def __init__(self, diary: DebugLog) -> None:
        self._schedd = Schedd()
        self._diary = diary

    def own_ad(self) -> ClassAd:
        # Scripts, and jobs with `getenv`, have no use for it.
        cluster = os.environ.pop(JOB_VARIABLE, "")
        if not cluster.isdecimal():
            raise MinicondorError("DAGMan runs as a job; start it with mc_submit_dag")
        request = queue.QueryJobs(Selection(clusters=[int(cluster)]), _OWN)
        for ad in self._patiently(lambda: self._schedd.peer.ads(request))[0]:
            return ad
        raise MinicondorError(f"DAGMan's own job, {cluster}.0, is not in the queue")

    def reserve(self, count: int) -> range:
        first = self._patiently(lambda: self._schedd.peer.call(queue.NewCluster(count))).cluster
        return range(first, first + count)

    def submit(self, clusters: list[Cluster]) -> None:
        """All or none. Clusters that were queued before are not queued again."""
        self._patiently(lambda: self._schedd.submit_clusters(lambda _: clusters, self._diary.warn))

    def remove(self, clusters: Collection[int], reason: str) -> None:
        if clusters:  # an empty selection is every job
            request = queue.ActOnJobs(Action.REMOVE, Selection(clusters=list(clusters)), reason)
            self._patiently(lambda: self._schedd.peer.call(request))

    def edit(self, cluster: int, changes: ClassAd) -> None:
        request = queue.EditJobs(Selection(clusters=[cluster]), changes)
        self._patiently(lambda: self._schedd.peer.call(request))

    def jobs(self, clusters: Sequence[int], *, past: bool = False) -> list[ClassAd]:
        kind = queue.QueryHistory if past else queue.QueryJobs
        request: Request[Any] = kind(Selection(clusters=list(clusters)), _OF_NODES)
        return self._patiently(lambda: self._schedd.peer.ads(request))[0] if clusters else []

    def _patiently(self, ask: Callable[[], T]) -> T:
        while True:
            try:
                return ask()
            except ProtocolError:
                raise
            except (ConnectionLost, NoPool, Refused) as error:
                if isinstance(error, Refused) and error.cause is not Cause.UNAVAILABLE:
                    raise
                self._diary.warn(f"waiting for the schedd: {error}")
            time.sleep(1)
