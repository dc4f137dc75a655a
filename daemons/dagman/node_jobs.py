"""The jobs that are in the queue for a DAG's nodes, as their events tell."""

from collections import Counter
from dataclasses import dataclass, field

from minicondor.dag.graph import Node
from minicondor.model.jobs import JobStatus


@dataclass(slots=True)
class NodeCluster:
    """The cluster of one attempt at a node."""

    node: Node
    size: int
    waiting: dict[int, JobStatus] = field(default_factory=dict)
    """The jobs that have been seen to enter the queue, and not to leave."""
    returns: dict[int, int | None] = field(default_factory=dict)
    """The others, in the order of their ends: an exit code, a negated signal, or None."""
    seen_in_log: bool = False
    failures: int = 0
    holds: int = 0
    is_being_removed: bool = False


class NodeJobs:
    def __init__(self) -> None:
        self.clusters: dict[int, NodeCluster] = {}
        self.counts: Counter[JobStatus] = Counter()
        self.submitted = self.succeeded = self.failed = 0

    @property
    def idle(self) -> int:
        """Held jobs count too, so that a DAG whose jobs all go on hold stops making more."""
        return self.counts[JobStatus.IDLE] + self.counts[JobStatus.HELD]

    def move(self, attempt: NodeCluster, proc: int, status: JobStatus) -> None:
        if proc not in attempt.returns:
            if old := attempt.waiting.get(proc):
                self.counts[old] -= 1
            else:
                self.submitted += 1
            attempt.waiting[proc] = status
            self.counts[status] += 1

    def end(self, attempt: NodeCluster, proc: int, code: int | None) -> None:
        self.move(attempt, proc, JobStatus.REMOVED if code is None else JobStatus.COMPLETED)
        attempt.waiting.pop(proc, None)
        if proc not in attempt.returns:
            attempt.returns[proc] = code
            attempt.failures += code != 0
            self.failed += code != 0
            self.succeeded += code == 0

    def forget(self, cluster: int) -> NodeCluster:
        attempt = self.clusters.pop(cluster)
        self.counts.subtract(attempt.waiting.values())
        return attempt
