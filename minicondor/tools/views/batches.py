"""mc_q's usual table: a row for each cluster, batch name or DAG."""

from collections import Counter
from collections.abc import Callable, Iterable

from minicondor.classad import ClassAd
from minicondor.model.jobs import ENDED_STATUSES, JobStatus, id_of
from minicondor.tools.views.job_tables import status
from minicondor.tools.views.table import Column, date, table

ATTRIBUTES = [
    *("ClusterId", "ProcId", "Owner", "JobStatus", "QDate", "JobBatchName", "TotalSubmitProcs"),
    *("JobMaterializeNextProcId", "DAGManJobId", "DAG_NodesTotal", "DAG_NodesDone"),
]


class Batch:
    def __init__(self, owner: str, name: str, ads: list[ClassAd]) -> None:
        self.owner, self.name, self.ads = owner, name, ads
        self.submitted = ads[0].real("QDate")
        dags = [ad for ad in ads if "DAG_NodesTotal" in ad]
        self.is_dag = bool(dags)
        self.is_over = all(status(ad) in ENDED_STATUSES for ad in ads)
        # A DAGMan job stands for its DAG, and is itself counted only when there is nothing else.
        jobs = [ad for ad in ads if "DAG_NodesTotal" not in ad]
        waiting = [dag for dag in dags if status(dag) != JobStatus.RUNNING]
        self.counts = Counter(map(status, jobs or waiting))
        self.first, self.last = (id_of(ad) for ad in ((jobs or dags)[0], (jobs or dags)[-1]))
        self.total = sum(dag.integer("DAG_NodesTotal", 0) for dag in dags)
        self.done = sum(dag.integer("DAG_NodesDone", 0) for dag in dags)
        clusters: dict[int | None, list[ClassAd]] = {}
        for job in jobs:
            if "DAGManJobId" not in job:
                clusters.setdefault(job.integer("ClusterId"), []).append(job)
        for queued in clusters.values():
            total = queued[0].integer("TotalSubmitProcs", 0)
            self.total += total
            self.done += max(0, queued[-1].integer("JobMaterializeNextProcId", total) - len(queued))

    def count(self, *statuses: JobStatus) -> int | str:
        return sum(self.counts[each] for each in statuses) or "_"

    def job_ids(self) -> str:
        if self.first.cluster != self.last.cluster:
            return f"{self.first} ... {self.last}"
        return str(self.first) if self.first == self.last else f"{self.first}-{self.last.proc}"


def batch_name(job: ClassAd) -> str:
    if name := job.text("JobBatchName"):
        return name
    if dag := job.integer("DAGManJobId"):
        return f"DAG: {dag}"
    return f"{'DAG' if 'DAG_NodesTotal' in job else 'ID'}: {job.integer('ClusterId', 0)}"


def batches_of(jobs: Iterable[ClassAd], name: Callable[[ClassAd], str] = batch_name) -> list[Batch]:
    groups: dict[tuple[str, str], list[ClassAd]] = {}
    for job in jobs:
        groups.setdefault((job.text("Owner", "???"), name(job)), []).append(job)
    return [Batch(*key, ads) for key, ads in sorted(groups.items(), key=lambda group: group[0][0])]


def batch_table(jobs: Iterable[ClassAd], *, whole_clusters: bool) -> list[str]:
    """Only with `whole_clusters` can a job that is not listed be taken as done."""
    batches = batches_of(jobs)
    columns: list[Column[Batch]] = [
        Column("OWNER", -8 if batches else -5, lambda batch: batch.owner),
        Column("BATCH_NAME", -11 if batches else -13, lambda batch: batch.name + " "),
        Column("SUBMITTED", 11, lambda batch: date(batch.submitted)),
        Column("DONE", 6, lambda batch: (whole_clusters and batch.done) or "_"),
        Column("RUN ", 6, lambda b: b.count(JobStatus.RUNNING, JobStatus.TRANSFERRING_OUTPUT)),
        Column("IDLE", 6, lambda batch: batch.count(JobStatus.IDLE, JobStatus.SUSPENDED)),
        Column("HOLD", 6, lambda batch: batch.count(JobStatus.HELD)),
        Column("TOTAL", 6, lambda batch: batch.total or "_"),
        Column("JOB_IDS", 0, Batch.job_ids),
    ]
    if batches and not any(batch.counts[JobStatus.HELD] for batch in batches):
        columns = [column for column in columns if column.heading != "HOLD"]
    return table(columns, batches)
