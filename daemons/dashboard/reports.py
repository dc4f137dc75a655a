"""What `minicondor report` says of a batch, without what belongs to other users."""

from dataclasses import dataclass
from typing import cast

from minicondor.errors import MinicondorError
from minicondor.htcondor.job_records import JobRecords
from minicondor.sweeps.report import Report, build_report
from minicondor.trace.redaction import redact, redact_text
from minicondor.wire.results import JobResult, QueryResults

from .jobs import parse_id
from .pool_client import PoolClient

MAX_JOBS_IN_GROUP = 20


@dataclass
class BatchReport:
    report: Report
    group_sizes: list[int]
    """Before each group was cut to its first jobs."""


class _OwnRecords(JobRecords):
    """The schedd tells an administrator everybody's rows and files, but a page may be shared."""

    def __init__(self, client: PoolClient) -> None:
        super().__init__(client.schedd.peer)
        self._user = client.totals().caller

    def results(self, request: QueryResults) -> list[JobResult]:
        jobs = super().results(request)
        for detail in (job.detail for job in jobs):
            if detail and detail.owner != self._user:
                detail.variables = detail.values = detail.stderr = ""
        return jobs


def of_batch(client: PoolClient, batch: str) -> BatchReport:
    kind, _, target = batch.partition(":")
    if kind == "cluster":
        query = QueryResults(cluster=parse_id(f"{target}.0").cluster)
    elif kind == "name":
        query = QueryResults(batch=target)
    else:
        raise MinicondorError(f"{batch!r} names no batch")
    report = build_report(_OwnRecords(client), query)
    sizes = [len(group.jobs) for group in report.groups]
    for group in report.groups:
        del group.jobs[MAX_JOBS_IN_GROUP:]
        group.reason = group.reason and redact_text(group.reason)
        group.stderr_tail = list(map(redact_text, group.stderr_tail))
        group.other_errors = {job: redact_text(line) for job, line in group.other_errors.items()}
        for job in group.jobs:
            job.row = cast(dict[str, str], redact(job.row))
    return BatchReport(report, sizes)
