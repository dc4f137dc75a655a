"""A run's counts, in the three forms that HTCondor's users and their scripts read."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import islice

from minicondor.classad import ClassAd, quote
from minicondor.dag.graph import Report
from minicondor.dag.journal import Failure, Record, State, Status
from minicondor.dag.run_state import RunState
from minicondor.model.jobs import JobStatus

from .node_jobs import NodeJobs

MAX_FAILURES_IN_AD = 100
_MAX_REASON_LENGTH = 300
# Each state's name in the table, in the status file and in the job ad.
_NAMES = {
    State.DONE: (" Done", "Done", "Done"),
    State.PRERUN: ("     Pre", "Pre", "Prerun"),
    State.SUBMITTED: ("   Queued", "Queued", "Queued"),
    State.POSTRUN: ("    Post", "Post", "Postrun"),
    State.READY: ("   Ready", "Ready", "Ready"),
    State.NOT_READY: ("   Un-Ready", "Unready", "Unready"),
    State.ERROR: ("   Failed", "Failed", "Failed"),
    State.FUTILE: ("   Futile", "Futile", "Futile"),
}
_STATUS_NAMES = {Status.ABORTED: "ABORT", Status.REMOVED: "RM"}


def shown_status(run: RunState) -> int:
    is_halted = run.halt and not run.stopped and run.exit_code is None
    return int(Status.HALTED if is_halted else run.status)


def counts_table(run: RunState) -> str:
    status = _STATUS_NAMES.get(run.status, run.status.name)
    columns = [(names[0], run.counts[state]) for state, names in _NAMES.items()]
    return "\n".join(
        [
            f"DAG status: {int(run.status)} (DAG_STATUS_{status})",
            f"Of {run.counts.total()} nodes total:",
            "".join(head for head, _ in columns),
            "".join("===".rjust(len(head)) for head, _ in columns),
            "".join(f" {count}".rjust(len(head)) for head, count in columns),
        ]
    )


def ad_attributes(
    run: RunState, node_jobs: NodeJobs, failed: Iterable[Record], now: float
) -> ClassAd:
    ad = ClassAd({f"DAG_Nodes{names[2]}": run.counts[s] for s, names in _NAMES.items()})
    for status in (JobStatus.IDLE, JobStatus.RUNNING, JobStatus.HELD, JobStatus.COMPLETED):
        ad[f"DAG_Jobs{status.name.title()}"] = node_jobs.counts[status]
    ad.update(DAG_NodesTotal=run.counts.total(), DAG_JobsSubmitted=node_jobs.submitted)
    ad.update(DAG_Status=shown_status(run), DAG_InRecovery=0, DAG_AdUpdateTime=int(now))
    if failures := [
        ClassAd({"Node": each.name, **_cause(each), "Reason": each.detail[:_MAX_REASON_LENGTH]})
        for each in islice(failed, MAX_FAILURES_IN_AD)
    ]:
        ad["DAG_FailedNodes"] = failures
    return ad


def _cause(record: Record) -> dict[str, str]:
    _, cause, job, _ = Failure.of(record)
    return {name: str(text) for name, text in (("FailedStep", cause), ("FailedJob", job)) if text}


def status_file(
    run: RunState,
    node_jobs: NodeJobs,
    dag_files: Sequence[str],
    report: Report,
    exit_code: int | None,
    now: float,
) -> str:
    state = State.SUBMITTED if exit_code is None else State.ERROR if exit_code else State.DONE
    whole = {
        "DagFiles": f"{{ {', '.join(map(quote, dag_files))} }}",
        "Timestamp": int(now),
        "DagStatus": state,
        "NodesTotal": run.counts.total(),
        **{f"Nodes{names[1]}": run.counts[each] for each, names in _NAMES.items()},
        "JobProcsHeld": node_jobs.counts[JobStatus.HELD],
        "JobProcsIdle": node_jobs.idle,
    }
    ads = [_ad("DagStatus", whole)]
    queued = {
        attempt.node.name: list(attempt.waiting.values()) for attempt in node_jobs.clusters.values()
    }
    for name, record in run.records.items():
        jobs = queued.get(name, [])
        node = {
            "Node": quote(name),
            "NodeStatus": record.state,
            "StatusDetails": quote(record.detail if record.state is State.ERROR else ""),
            "RetryCount": record.retry,
            "JobProcsQueued": len(jobs),
            "JobProcsHeld": jobs.count(JobStatus.HELD),
        }
        if record.state is State.ERROR:
            node |= {name: quote(text) for name, text in _cause(record).items()}
        ads.append(_ad("NodeStatus", node))
    following = int(now) + (report.interval or 0) if exit_code is None else 0
    return "".join([*ads, _ad("StatusEnd", {"EndTime": int(now), "NextUpdate": following})])


def _ad(kind: str, attributes: Mapping[str, object]) -> str:
    """Written by hand, because scripts look for the comment that names a state."""
    rows = [
        f"  {name} = {value};" + (f' /* "STATUS_{value.name}" */' if type(value) is State else "")
        for name, value in {"Type": quote(kind), **attributes}.items()
    ]
    return "\n".join(["[", *rows, "]\n"])
