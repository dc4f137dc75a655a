"""What became of the jobs of a cluster, a batch, a log or a DAG. Its fields are `--json`'s."""

import math
import os
import pwd
import re
import signal
from collections import Counter, defaultdict
from collections.abc import Iterable

from msgspec import Struct

from minicondor.classad import ClassAd
from minicondor.errors import MinicondorError
from minicondor.htcondor.job_records import JobRecords
from minicondor.model.jobs import ENDED_STATUSES, HoldCode, JobStatus
from minicondor.model.rows import split_cells
from minicondor.model.safe_open import safe_open_nonblocking
from minicondor.wire.results import Failure, JobResult, QueryResults

STDERR_LINES, STDERR_BYTES = 3, 4096
STDERRS_COMPARED = 20
MEMORY_HEADROOM, MEMORY_STEP = 1.25, 32
HISTOGRAM_BINS = 12
OUT_OF_MEMORY = Failure(JobStatus.HELD, hold_code=HoldCode.JOB_OUT_OF_RESOURCES, hold_subcode=102)
_DAGMAN_LOG = ".dagman.log"
_HOLDS: dict[int | None, str] = {
    HoldCode.JOB_POLICY: "held by its own policy",
    HoldCode.SYSTEM_POLICY: "held by the pool's policy",
    HoldCode.FAILED_TO_CREATE_PROCESS: "held, the program did not start",
    HoldCode.UNABLE_TO_OPEN_OUTPUT: "held, output cannot be written",
    HoldCode.UNABLE_TO_OPEN_INPUT: "held, input cannot be read",
    HoldCode.IWD_ERROR: "held, its folder cannot be used",
    HoldCode.TRANSFER_INPUT_ERROR: "held, input not transferred",
    HoldCode.TRANSFER_OUTPUT_ERROR: "held, output not transferred",
    HoldCode.JOB_DURATION_EXCEEDED: "held, out of time",
    HoldCode.JOB_EXECUTE_EXCEEDED: "held, out of time",
}


class FailedJob(Struct, gc=False):
    job: str | None
    """None for a DAG's node that failed before it had a job."""
    row: dict[str, str]
    node: str | None = None
    stderr: str | None = None


class Group(Struct):
    """Jobs that failed in the same way. The reason and the stderr are the first job's."""

    cause: str
    jobs: list[FailedJob]
    reason: str | None = None
    stderr_tail: list[str] = []
    exit_code: int | None = None
    signal: int | None = None
    hold_code: int | None = None
    hold_subcode: int | None = None
    other_errors: dict[str, str] = {}
    """By job, the last lines of stderr that are unlike the first job's, among the first few."""


class Usage(Struct):
    median: float
    most: float
    asked: float | None
    fits: float | None
    """A request that would have been enough, if it differs from what was asked."""
    histogram: list[int]
    """Jobs in bins of equal width, from 0 to `most`."""


class Report(Struct):
    title: str
    unit: str
    """What is counted: jobs, or a DAG's nodes."""
    total: int
    succeeded: int
    failed: int
    running: int
    waiting: int
    held: int
    """Held on purpose. A job that is held for any other reason has failed."""
    not_run: int
    """Nodes of a DAG that ended without them."""
    groups: list[Group]
    seconds: Usage | None
    memory_mb: Usage | None
    is_over: bool
    """Whether nothing more will happen unless somebody acts."""
    pool_is_down: bool
    first_waiting: str | None = None


def find_jobs(
    records: JobRecords, target: str | QueryResults | None
) -> tuple[str, list[JobResult]]:
    """A title, and the latest attempt at each job. With no target, the latest submission."""
    if isinstance(target, QueryResults):  # the caller knows whether it is a cluster or a batch
        if not (jobs := records.results(target)):
            raise MinicondorError("none of those jobs is in the queue or the history")
        return f"Batch {target.batch}" if target.batch else _cluster_title(jobs), _latest(jobs)
    if target is None or (target.isascii() and target.isdecimal() and len(target) < 19):
        jobs = records.results(QueryResults(cluster=None if target is None else int(target)))
        if jobs:
            return _cluster_title(jobs), _latest(jobs)
        if target is None:
            raise MinicondorError("you have no jobs in the queue or the history")
    path = os.path.abspath(target)
    if os.path.isfile(path + _DAGMAN_LOG) or path.endswith(_DAGMAN_LOG):
        log = path.removesuffix(_DAGMAN_LOG) + _DAGMAN_LOG
        if runs := records.results(QueryResults(log=log)):
            last = max(run.id.cluster for run in runs)
            return f"DAG {target} (cluster {last})", _latest(records.results(QueryResults(last)))
    if os.path.isfile(path) and (jobs := records.results(QueryResults(log=path))):
        return f"Log {target}{_submissions(jobs)}", _latest(jobs)
    if jobs := records.results(QueryResults(batch=target)):
        return f"Batch {target}{_submissions(jobs)}", _latest(jobs)
    raise MinicondorError(
        f"no job in the queue or the history belongs to {target!r}\n"
        "Name a cluster such as 12, a batch_name, a job's log, or a DAG's file."
    )


def dagman_of(jobs: list[JobResult]) -> JobResult | None:
    """The DAGMan job, if all the others are its nodes or their descendants."""
    clusters = {job.id.cluster for job in jobs}
    roots = [job for job in jobs if job.dag not in clusters]
    return roots[0] if len(roots) == 1 and roots[0].is_dagman else None


def build_report(records: JobRecords, target: str | QueryResults | None) -> Report:
    title, jobs = find_jobs(records, target)
    dagman = dagman_of(jobs)
    work = [job for job in jobs if not job.is_dagman]
    counted = work if dagman else jobs
    counts = Counter(job.status for job in counted if not job.failure)
    running = counts[JobStatus.RUNNING] + counts[JobStatus.SUSPENDED]
    running += counts[JobStatus.TRANSFERRING_OUTPUT]
    report = Report(
        title=title,
        unit="job",
        total=len(counted),
        succeeded=counts[JobStatus.COMPLETED],
        failed=len(counted) - counts.total(),
        running=running,
        waiting=counts[JobStatus.IDLE],
        held=counts[JobStatus.HELD],
        not_run=0,
        groups=[] if dagman else _groups(jobs),
        seconds=_time_usage(work),
        memory_mb=_memory_usage(work),
        is_over=not (running or counts[JobStatus.IDLE]),
        pool_is_down=records.pool_is_down,
        first_waiting=next((str(job.id) for job in work if job.status is JobStatus.IDLE), None),
    )
    if dagman:
        _count_nodes(report, records, dagman, jobs)
    return report


def _latest(jobs: list[JobResult]) -> list[JobResult]:
    """Clusters come in the order of their ids, so a rerun replaces the job that it reruns."""
    return sorted({job.original: job for job in jobs}.values(), key=lambda job: job.original)


def _submissions(jobs: list[JobResult]) -> str:
    """A file that is submitted again keeps its log and batch name, so the old jobs count too."""
    clusters = {job.original.cluster for job in jobs if not job.dag}
    several = f" ({len(clusters)} submissions; the latest is cluster {max(clusters, default=0)})"
    return several if len(clusters) > 1 else ""


def _cluster_title(jobs: list[JobResult]) -> str:
    first = jobs[0].original.cluster
    reruns = sorted({job.id.cluster for job in jobs if job.id != job.original})
    named = ", ".join(map(str, reruns))
    return f"Cluster {first}" + (f" (with its reruns, in {named})" if reruns else "")


# Failures


def _groups(jobs: Iterable[JobResult]) -> list[Group]:
    alike: dict[Failure, list[JobResult]] = defaultdict(list)
    for job in jobs:
        if job.failure:
            alike[job.failure].append(job)
    groups = [_group(failure, its_jobs) for failure, its_jobs in alike.items()]
    return sorted(groups, key=lambda group: -len(group.jobs))


def _group(failure: Failure, jobs: list[JobResult]) -> Group:
    first = jobs[0].detail
    return Group(
        _cause(failure),
        list(map(_failed_job, jobs)),
        (first and first.reason) or None,
        _stderr_tail(jobs[0]),
        failure.exit_code,
        failure.signal,
        failure.hold_code,
        failure.hold_subcode,
        _other_errors(jobs[:STDERRS_COMPARED]),
    )


def _other_errors(jobs: list[JobResult]) -> dict[str, str]:
    """Python exits with 1 for any exception, so one exit code may hide several causes."""
    kinds: dict[str, tuple[JobResult, str]] = {}
    for job in jobs:
        for line in _stderr_tail(job)[-1:]:
            kind = line
            for cell in sorted(_failed_job(job).row.values(), key=len, reverse=True):
                kind = re.sub(rf"(?<!\w){re.escape(cell)}(?!\w)", "", kind)
            kinds.setdefault(re.sub(r"[\d\W]+", "", kind), (job, line))
    return {str(job.id): line for job, line in kinds.values() if job is not jobs[0]}


def _cause(failure: Failure) -> str:
    if failure.status is JobStatus.REMOVED:
        return "removed"
    if failure == OUT_OF_MEMORY:
        return "held, out of memory"
    causes = [_exit(failure)]
    if failure.status is JobStatus.HELD:
        codes = f"held with code {failure.hold_code}, subcode {failure.hold_subcode}"
        causes.append(_HOLDS.get(failure.hold_code, codes))
    return ", then ".join(filter(None, causes))


def _exit(failure: Failure) -> str | None:
    if failure.signal is not None:
        try:
            return f"signal {failure.signal} ({signal.Signals(failure.signal).name})"
        except ValueError:
            return f"signal {failure.signal}"
    return None if failure.exit_code is None else f"exit code {failure.exit_code}"


def _failed_job(job: JobResult) -> FailedJob:
    if not (detail := job.detail):
        return FailedJob(str(job.id), {})
    cells = zip(split_cells(detail.variables), split_cells(detail.values), strict=False)
    row = dict(cells) if detail.variables else {}
    return FailedJob(str(job.id), row, detail.node or None, detail.stderr or None)


def _stderr_tail(job: JobResult) -> list[str]:
    """Only of the user's own job: an administrator must not open a path that a user chose."""
    try:
        if not (job.detail and pwd.getpwnam(job.detail.owner).pw_uid == os.geteuid()):
            return []
        with open(job.detail.stderr, "rb", opener=safe_open_nonblocking) as file:
            file.seek(max(0, os.fstat(file.fileno()).st_size - STDERR_BYTES))
            text = file.read(STDERR_BYTES).decode(errors="replace")
    except (OSError, KeyError, ValueError):
        return []
    return [line for line in text.splitlines() if line.strip()][-STDERR_LINES:]


# DAGs


def _count_nodes(
    report: Report, records: JobRecords, dagman: JobResult, jobs: list[JobResult]
) -> None:
    """DAGMan decides whether a node failed, since a retry or a POST script may save it."""
    ad = records.ad(dagman.id)
    by_id = {str(job.id): job for job in jobs}
    held = _groups(job for job in jobs if job.status is JobStatus.HELD)
    report.unit, report.total = "node", ad.integer("DAG_NodesTotal", 0)
    report.succeeded = ad.integer("DAG_NodesDone", 0)
    report.failed = ad.integer("DAG_NodesFailed", 0)
    left = max(0, report.total - report.succeeded - report.failed)
    report.groups = [*_node_groups(records, ad, by_id), *held]
    report.is_over = dagman.status not in (JobStatus.IDLE, JobStatus.RUNNING)
    if dagman.status in ENDED_STATUSES:
        report.running, report.waiting, report.held, report.not_run = 0, 0, 0, left
        report.groups = report.groups or _groups([dagman])
    else:
        own = [job for job in jobs if job.dag == dagman.id.cluster]
        nodes = {job.id.cluster for job in own if job.status is JobStatus.RUNNING}
        stuck = {job.id.cluster for job in own if job.status is JobStatus.HELD}
        report.running, report.held = len(nodes - stuck), len(stuck)
        report.waiting = max(0, left - report.running - report.held)


def _node_groups(records: JobRecords, dagman: ClassAd, jobs: dict[str, JobResult]) -> list[Group]:
    groups: dict[str, Group] = {}
    for name, step, job, reason in _failed_nodes(records, dagman, jobs, ""):
        if job and job.failure and step == "job":
            group, failed = _group(job.failure, [job]), _failed_job(job)
        else:
            cause = "submission failed" if step == "submit" else f"{step.upper()} script failed"
            failed = _failed_job(job) if job else FailedJob(None, {})
            group = Group("failed" if step == "job" else cause, [], reason)
        failed.node, group.jobs = name, []
        groups.setdefault(group.cause, group).jobs.append(failed)
    return list(groups.values())


def _failed_nodes(
    records: JobRecords, dagman: ClassAd, jobs: dict[str, JobResult], prefix: str
) -> Iterable[tuple[str, str, JobResult | None, str]]:
    listed = dagman.get("DAG_FailedNodes")
    for node in listed if isinstance(listed, list) else ():
        if not isinstance(node, ClassAd):
            continue
        name, step = prefix + node.text("Node", ""), node.text("FailedStep", "job").lower()
        job, inner = jobs.get(node.text("FailedJob", "")), []
        if job and job.is_dagman and job.id.cluster > dagman.integer("ClusterId", 0):
            inner = list(_failed_nodes(records, records.ad(job.id), jobs, f"{name}+"))
        yield from inner or [(name, step, job, node.text("Reason", ""))]


# Time and memory


def _time_usage(jobs: list[JobResult]) -> Usage | None:
    asked = max(filter(None, (job.allowed_seconds for job in jobs)), default=None)
    if usage := _usage([job.seconds for job in jobs if job.seconds is not None], asked):
        limits = HoldCode.JOB_DURATION_EXCEEDED, HoldCode.JOB_EXECUTE_EXCEEDED
        if asked and any(job.failure and job.failure.hold_code in limits for job in jobs):
            usage.fits = 2 * asked
    return usage


def _memory_usage(jobs: list[JobResult]) -> Usage | None:
    asked = max(filter(None, (job.requested_mb for job in jobs)), default=None)
    usage = _usage([job.memory_mb for job in jobs if job.memory_mb], asked)
    if stopped := [job for job in jobs if job.failure == OUT_OF_MEMORY]:
        # What such a job would have needed is unknown. This is what its hold reason suggests.
        peak = max(max(job.memory_mb or 1, job.requested_mb or 1) for job in stopped)
        usage = usage or _usage([peak], asked)
        fits = 1 << math.ceil(math.log2(1.5 * peak))
    else:
        fits = MEMORY_STEP * math.ceil(MEMORY_HEADROOM * usage.most / MEMORY_STEP) if usage else 0
    if usage and fits != asked:
        usage.fits = fits
    return usage


def _usage(values: list[float], asked: float | None) -> Usage | None:
    if not values:
        return None
    values.sort()
    histogram, scale = [0] * HISTOGRAM_BINS, HISTOGRAM_BINS / (values[-1] or 1)
    for value, count in Counter(values).items():
        histogram[min(max(0, int(value * scale)), HISTOGRAM_BINS - 1)] += count
    return Usage(values[len(values) // 2], values[-1], asked, None, histogram)
