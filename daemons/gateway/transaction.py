"""The new jobs and the edits that a client has sent, attribute by attribute, but not committed."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from minicondor.config import Config
from minicondor.model.cluster import Cluster
from minicondor.model.jobs import JobId
from minicondor.wire.message import Cause, Refused
from minicondor.wire.queue import EditJobs, Selection

from .cedar import ad_of
from .job_factory import JobFactory

MAX_CHARACTERS = 256 << 20
CLUSTER_AD = -1
"""The ProcId under which a client sets what the jobs of a cluster share."""
_OVERHEAD = 100
"""About what Python needs to hold one more attribute or job, however short."""

Attributes = dict[str, str]


@dataclass
class _NewCluster:
    shared: Attributes = field(default_factory=dict)
    procs: list[Attributes] = field(default_factory=list)
    factory: JobFactory | None = None


class Transaction:
    def __init__(self, max_jobs: int) -> None:
        self.failure: Refused | None = None
        """The first. Clients wait for no answer to most calls, so the commit must report it."""
        self._max_jobs = max_jobs
        self._jobs = self._characters = 0
        self._clusters: dict[int, _NewCluster] = {}
        self._edits: dict[JobId, Attributes] = defaultdict(dict)

    def add_cluster(self, cluster: int) -> None:
        self._charge(_OVERHEAD)
        self._clusters[cluster] = _NewCluster()

    def drop_cluster(self, cluster: int) -> None:
        self._new(cluster)
        del self._clusters[cluster]

    def is_new(self, cluster: int) -> bool:
        return cluster in self._clusters

    def add_job(self, cluster: int) -> int:
        procs = self._new(cluster).procs
        self._count(1)
        procs.append({})
        return len(procs) - 1

    def set(self, job: JobId, name: str, value: str) -> None:
        """Of a job, or of a cluster, that this transaction has added."""
        cluster = self._new(job.cluster)
        if not CLUSTER_AD <= job.proc < len(cluster.procs):
            raise Refused(Cause.NOT_FOUND, f"there is no job {job}")
        self._charge(len(name) + len(value) + _OVERHEAD)
        (cluster.shared if job.proc == CLUSTER_AD else cluster.procs[job.proc])[name] = value

    def edit(self, jobs: Iterable[JobId], name: str, value: str) -> None:
        self._charge(len(name) + len(value))
        for job in jobs:
            self._charge(_OVERHEAD)
            self._edits[job][name] = value

    def factory(self, cluster: int, characters: int) -> JobFactory:
        """That of a new cluster, which is about to be given so much more text."""
        new = self._new(cluster)
        self._charge(characters)
        new.factory = new.factory or JobFactory()
        return new.factory

    def clusters(self, config: Config) -> list[Cluster]:
        """It may take long."""
        clusters = []
        for id, new in self._clusters.items():
            cluster = Cluster(id, ad_of(new.shared.items()), [ad_of(p.items()) for p in new.procs])
            if new.factory:
                cluster = new.factory.expand(cluster, config, self._charge)
                self._count(len(cluster.procs))
            if cluster.procs:
                clusters.append(cluster)
        return clusters

    def edits(self) -> list[EditJobs]:
        """One request for all the jobs that change alike."""
        alike: dict[tuple[tuple[str, str], ...], list[JobId]] = defaultdict(list)
        for job, changes in self._edits.items():
            alike[tuple(changes.items())].append(job)
        return [EditJobs(Selection(jobs), ad_of(changes)) for changes, jobs in alike.items()]

    def _new(self, cluster: int) -> _NewCluster:
        if cluster not in self._clusters:
            raise Refused(Cause.NOT_FOUND, f"cluster {cluster} is not part of this submission")
        return self._clusters[cluster]

    def _count(self, jobs: int) -> None:
        self._charge(jobs * _OVERHEAD)
        self._jobs += jobs
        if self._jobs > self._max_jobs:
            text = f"MAX_JOBS_PER_SUBMISSION is {self._max_jobs}; submit in several parts"
            raise Refused(Cause.INVALID, text)

    def _charge(self, characters: int) -> None:
        self._characters += characters
        if self._characters > MAX_CHARACTERS:
            text = f"a transaction may hold {MAX_CHARACTERS >> 20} MiB; send it in several parts"
            raise Refused(Cause.INVALID, text)
