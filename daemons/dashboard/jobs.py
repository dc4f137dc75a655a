"""One job: as a row of a table, and all that is known of it."""

import functools
import os
import time
from dataclasses import dataclass, field
from typing import Any, cast

from minicondor.analysis.results import Analysis
from minicondor.classad import ClassAd
from minicondor.classad.wire import from_wire, to_wire
from minicondor.errors import MinicondorError
from minicondor.htcondor.job_records import JobRecords
from minicondor.htcondor.job_trace import fetch_job_trace
from minicondor.model.jobs import JobId, JobStatus, Universe, id_of
from minicondor.trace.diagram import DiagramStep
from minicondor.trace.redaction import redact, redact_text
from minicondor.wire.analysis import AnalyzeJobs

from .pool_client import PoolClient

TRACE_FINAL_AFTER = 10.0
"""Seconds after a job's end from which its trace is not gathered again."""
_cached_trace = functools.lru_cache(16)(fetch_job_trace)
_MAX_TEXT = 300
ROW_ATTRIBUTES = [
    *("ClusterId", "ProcId", "JobStatus", "Cmd", "Args", "Arguments", "QDate", "Owner"),
    *("AccountingGroup", "JobBatchName", "JobDescription", "DAGNodeName", "EnteredCurrentStatus"),
    *("RemoteHosts", "MaxHosts", "JobUniverse"),
    "GridJobId",
    *("RemoteHost", "HoldReason", "RemoveReason", "DAG_NodesTotal", "DAG_NodesFailed"),
    *("ExitCode", "ExitBySignal", "ExitSignal", "JobSuccessExitCode"),
]


@dataclass
class Row:
    id: str
    status: str
    label: str
    """The status, or Failed for a job that completed without success."""
    user: str
    name: str
    command: str
    batch: str
    """What selects its batch's timeline."""
    report: str
    """What selects its report: its batch's, or a DAGMan's own."""
    age: float
    """Seconds in this status."""
    remark: str
    failed: bool


@dataclass
class Details:
    row: Row
    ad: list[tuple[str, str]]
    is_dag: bool
    analysis: Analysis | None = None
    lanes: list[str] = field(default_factory=list)
    steps: list[DiagramStep] = field(default_factory=list)
    spent: dict[str, float] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def details_of(client: PoolClient, job: JobId) -> Details:
    ad = JobRecords(client.schedd.peer).ad(job)
    details = Details(row_of(ad), attributes(ad), "DAG_NodesTotal" in ad)
    try:
        is_over = (
            details.row.status in ("Completed", "Removed") and details.row.age > TRACE_FINAL_AFTER
        )
        gather = _cached_trace if is_over else fetch_job_trace
        trace = gather(job, client.schedd, client.collector)
        details.lanes, details.spent, details.notes = trace.lanes, trace.time_spent, trace.notes
        details.steps = [step for step in trace.steps if not step.routine]
    except MinicondorError as error:
        details.notes.append(str(error).partition("\n")[0])
    if ad.integer("JobStatus") == JobStatus.IDLE:
        details.analysis = client.collector.peer.call(AnalyzeJobs([ad])).analyses[0]
    return details


def attributes(ad: ClassAd) -> list[tuple[str, str]]:
    shown = from_wire(cast(dict[str, Any], redact(to_wire(ad))))
    names = sorted(set(shown) - {"ServerTime"}, key=str.lower)
    return [(name, shown.project([name]).printOld().partition(" = ")[2][:-1]) for name in names]


def row_of(ad: ClassAd) -> Row:
    id, status = id_of(ad), JobStatus(ad.integer("JobStatus", JobStatus.IDLE))
    arguments = ad.text("Arguments") or ad.text("Args", "")
    command = f"{os.path.basename(ad.text('Cmd', ''))} {redact_text(arguments[:_MAX_TEXT])}"
    batch, described = ad.text("JobBatchName", ""), ad.text("JobDescription", "")
    remark, failed = _where(ad), False
    if status is JobStatus.HELD:
        remark = redact_text(ad.text("HoldReason", ""))
    elif status is JobStatus.REMOVED:
        remark = redact_text(ad.text("RemoveReason", ""))
    elif status is JobStatus.COMPLETED:
        remark, failed = _ending(ad)
    is_dag, cluster = "DAG_NodesTotal" in ad, f"cluster:{id.cluster}"
    return Row(
        str(id),
        status.name.title(),
        "Failed" if failed else status.name.title(),
        ad.text("AccountingGroup") or ad.text("Owner", ""),
        (ad.text("DAGNodeName") or batch or described)[:_MAX_TEXT],
        described if is_dag else command.strip(),
        f"name:{batch}" if batch else cluster,
        f"name:{batch}" if batch and not is_dag else cluster,
        max(0, time.time() - ad.integer("EnteredCurrentStatus", 0)),
        remark,
        failed,
    )


def _ending(ad: ClassAd) -> tuple[str, bool]:
    """In words, and whether it is a failure. Another user's ad may not say."""
    if ad.boolean("ExitBySignal", False):
        return f"signal {ad.integer('ExitSignal')}", True
    if (code := ad.integer("ExitCode")) is None:
        return "", False
    words = f"exit code {code}"
    if nodes := ad.integer("DAG_NodesFailed"):
        words += f"; {nodes} of {ad.integer('DAG_NodesTotal')} nodes failed"
    return words, code != ad.integer("JobSuccessExitCode", 0)


def parse_id(text: str) -> JobId:
    try:
        if max(job := JobId.parse(text)) < 1 << 31:
            return job
    except ValueError:
        pass
    raise MinicondorError(f"{text!r} is not a job id such as 12.0")


def _where(job: ClassAd) -> str:
    if job.integer("JobUniverse") != Universe.PARALLEL:
        return job.text("GridJobId") or job.text("RemoteHost", "")
    nodes, is_running = f"{job.integer('MaxHosts', 1)} nodes", job["JobStatus"] == JobStatus.RUNNING
    return f"{nodes} on {job.text('RemoteHosts', '').replace(',', ', ')}" if is_running else nodes
