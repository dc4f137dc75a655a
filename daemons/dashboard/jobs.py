"""The queue, a page at a time, and all that is known of one job."""

import functools
import os
import time
from dataclasses import dataclass, field
from typing import Any, cast

from minicondor.analysis.results import Analysis
from minicondor.classad import ClassAd, ExprTree, quote
from minicondor.classad.wire import from_wire, to_wire
from minicondor.errors import MinicondorError
from minicondor.htcondor.job_trace import ad_of, fetch_job_trace
from minicondor.model.jobs import JobId, JobStatus, id_of
from minicondor.trace.diagram import DiagramStep
from minicondor.trace.redaction import redact, redact_text
from minicondor.wire.analysis import AnalyzeJobs
from minicondor.wire.queue import Selection

from .pool_client import PoolClient

PAGE_SIZE = 50
MAX_HISTORY_OFFSET = 5000
TRACE_FINAL_AFTER = 10.0
"""Seconds after a job's end from which its trace is not gathered again."""
_cached_trace = functools.lru_cache(16)(fetch_job_trace)
_MAX_TEXT = 300
_SEARCHED = ("Owner", "JobBatchName", "JobDescription", "DAGNodeName", "Cmd", "HoldReason")
ROW_ATTRIBUTES = [
    *("ClusterId", "ProcId", "JobStatus", "Args", "Arguments", "QDate", "AccountingGroup"),
    *("EnteredCurrentStatus", "RemoteHost", "ExitCode", "ExitSignal", "DAG_NodesTotal", *_SEARCHED),
]


@dataclass
class Row:
    id: str
    status: str
    user: str
    name: str
    command: str
    batch: str
    """What selects its batch's timeline."""
    age: float
    """Seconds in this status."""
    remark: str
    failed: bool


@dataclass
class Page:
    rows: list[Row]
    next: str | None
    """What to pass as `after` for the following page."""
    counts: dict[str, int]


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


def page(client: PoolClient, status: str, search: str, after: str) -> Page:
    """The schedd filters and cuts the queue, so a page costs the same here however long that is."""
    selection, tests = _parse_search(search.strip())
    counts = {JobStatus(s).name.title(): n for s, n in client.totals().everyone.items()}
    if status == "Finished":
        skipped = min(int(after[:9]) if after.isdecimal() else 0, MAX_HISTORY_OFFSET)
        selection.constraint = " && ".join(tests) or None
        ads = client.finished(selection, ROW_ATTRIBUTES, skipped + PAGE_SIZE + 1)[skipped:]
        following = str(skipped + PAGE_SIZE) if skipped < MAX_HISTORY_OFFSET else None
    else:
        if status:
            if status.upper() not in JobStatus.__members__:
                raise MinicondorError(f"no job has the status {status!r}")
            tests.append(f"JobStatus == {JobStatus[status.upper()]:d}")
        if after:
            cluster, proc = parse_id(after)
            tests.insert(0, f"(ClusterId > {cluster} || ClusterId == {cluster} && ProcId > {proc})")
        selection.constraint = " && ".join(tests) or None
        ads = client.queued(selection, ROW_ATTRIBUTES, PAGE_SIZE + 1)
        following = str(id_of(ads[:PAGE_SIZE][-1])) if ads else None
    return Page(list(map(row_of, ads[:PAGE_SIZE])), following if ads[PAGE_SIZE:] else None, counts)


def details_of(client: PoolClient, job: JobId) -> Details:
    ad = ad_of(job, client.schedd)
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
    remark, failed = ad.text("RemoteHost", ""), False
    if status is JobStatus.HELD:
        remark = redact_text(ad.text("HoldReason", ""))
    elif status is JobStatus.COMPLETED:
        code = ad.integer("ExitCode")
        remark = f"signal {ad.integer('ExitSignal')}" if code is None else f"exit code {code}"
        failed = code != 0
    return Row(
        str(id),
        status.name.title(),
        ad.text("AccountingGroup") or ad.text("Owner", ""),
        (ad.text("DAGNodeName") or batch or described)[:_MAX_TEXT],
        described if "DAG_NodesTotal" in ad else command.strip(),
        f"name:{batch}" if batch else f"cluster:{id.cluster}",
        max(0, time.time() - ad.integer("EnteredCurrentStatus", 0)),
        remark,
        failed,
    )


def parse_id(text: str) -> JobId:
    try:
        if max(job := JobId.parse(text)) < 1 << 31:
            return job
    except ValueError:
        pass
    raise MinicondorError(f"{text!r} is not a job id such as 12.0")


def _parse_search(text: str) -> tuple[Selection, list[str]]:
    """An id selects its jobs, `=EXPRESSION` is a constraint, and any other text is looked for."""
    if not text:
        return Selection(), []
    if text.replace(".", "", 1).isdecimal() and "." not in (text[0], text[-1]):
        if "." in text:
            return Selection(jobs=[parse_id(text)]), []
        return Selection(clusters=[parse_id(f"{text}.0").cluster]), []
    if text.startswith("="):
        return Selection(), [f"({ExprTree(text[1:])!r})"]
    pattern = quote("".join(sign if sign.isalnum() else f"\\{sign}" for sign in text))
    fields = ', " ", '.join(f'{name} ?: ""' for name in (*_SEARCHED, "AccountingGroup"))
    return Selection(), [f'regexp({pattern}, strcat({fields}), "i")']
