"""Tables with a row for each job."""

import os
import time
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from minicondor.classad import ClassAd
from minicondor.model.jobs import JobStatus, Universe
from minicondor.tools.views.autoformat import Field, job_id, padded_job_id
from minicondor.tools.views.table import Column, date, duration

ON_A_SLOT = (JobStatus.RUNNING, JobStatus.TRANSFERRING_OUTPUT, JobStatus.SUSPENDED)
_LETTERS = dict(zip(JobStatus, "IRXCH>S", strict=True))
_UNIVERSES = {universe.value: universe.name.title() for universe in Universe}


class View(NamedTuple):
    columns: list[Column[ClassAd]]
    attributes: list[str]


def status(job: ClassAd) -> int:
    return job.integer("JobStatus", 0)


def _letter(job: ClassAd) -> str:
    if status(job) == JobStatus.RUNNING:
        if job.boolean("TransferringOutput"):
            return ">"
        if job.boolean("TransferringInput"):
            return "<"
    return _LETTERS.get(status(job), "?")  # type: ignore[call-overload, no-any-return]


def _current_run(job: ClassAd) -> float:
    start = job.real("ShadowBday") or job.real("JobCurrentStartDate")
    return time.time() - start if start and status(job) in ON_A_SLOT else 0


def _all_runs(job: ClassAd) -> float:
    return job.real("RemoteWallClockTime", 0) + _current_run(job)


def _size(job: ClassAd) -> str:
    return f"{job.real('MemoryUsage', job.real('ImageSize', 0) / 1024):.1f}"


def _command(job: ClassAd, program: str) -> str:
    arguments = job.text("Args") or job.text("Arguments")
    return f"{program} {arguments}" if arguments else program


def _short_command(job: ClassAd) -> str:
    description = job.text("JobDescription")
    return _command(
        job, f"({description})" if description else os.path.basename(job.text("Cmd", ""))
    )


def _host(job: ClassAd) -> str:
    """Jobs without a slot run beside the schedd, whose name starts their global id."""
    return job.text("RemoteHost") or job.text("GlobalJobId", "").partition("#")[0].split("@")[-1]


def _owner(job: ClassAd) -> str:
    return job.text("Owner", "???")


_ID = Column(" ID", -8, padded_job_id)
_OWNER = Column("OWNER", -14, _owner)
_SUBMITTED = Column[ClassAd]("SUBMITTED", 11, lambda job: date(job.real("QDate")))
_IDENTITY = ["ClusterId", "ProcId", "Owner", "JobStatus", "QDate"]
_COMMAND = ["Cmd", "Args", "Arguments", "JobDescription"]
_TIMES = ["RemoteWallClockTime", "ShadowBday", "JobCurrentStartDate", "RemoteUserCpu"]

CLOCKS: dict[str | None, Column[ClassAd]] = {
    None: Column("RUN_TIME", 12, lambda job: duration(_all_runs(job))),
    "currentrun": Column("RUN_TIME", 12, lambda job: duration(_current_run(job))),
    "cputime": Column("CPU_TIME", 12, lambda job: duration(job.real("RemoteUserCpu", 0))),
}


def every_job(clock: Column[ClassAd]) -> View:
    return View(
        [
            *(_ID, _OWNER, _SUBMITTED, clock),
            Column("ST", -2, _letter),
            Column("PRI", -3, lambda job: job.integer("JobPrio", 0)),
            Column("SIZE", 4, _size),
            Column("CMD", 0, _short_command),
        ],
        [
            *(*_IDENTITY, *_COMMAND, *_TIMES),
            *("TransferringInput", "TransferringOutput", "JobPrio", "MemoryUsage", "ImageSize"),
        ],
    )


def running(clock: Column[ClassAd]) -> View:
    return View(
        [_ID, _OWNER, _SUBMITTED, clock, Column("HOST(S)", 0, _host)],
        [*_IDENTITY, *_TIMES, "RemoteHost", "GlobalJobId"],
    )


HELD = View(
    [
        *(_ID, _OWNER),
        Column("HELD_SINCE", -11, lambda job: date(job.real("EnteredCurrentStatus"))),
        Column("HOLD_REASON", 0, lambda job: job.text("HoldReason", "")),
    ],
    [*_IDENTITY, "EnteredCurrentStatus", "HoldReason"],
)
IDLE = View(
    [
        *(_ID, _OWNER),
        Column("UNIVERSE", -9, lambda job: _UNIVERSES.get(job.integer("JobUniverse", 0), "")),
        Column("CPUS", 4, lambda job: job.integer("RequestCpus", 1)),
        Column("MEMORY", 6, lambda job: job.integer("RequestMemory", 0)),
        Column("STARTS", 6, lambda job: job.integer("NumJobStarts", 0)),
        Column("LAST_HOST", 0, Field("LastRemoteHost").plain),
    ],
    [*_IDENTITY, "JobUniverse", "RequestCpus", "RequestMemory", "NumJobStarts", "LastRemoteHost"],
)
GRID = View(
    [
        *(_ID, _OWNER),
        Column("ST", -2, _letter),
        Column("ROUTE", -10, lambda job: job.text("RouteName", "")),
        Column("GRID_JOB_ID", 0, lambda job: job.text("GridJobId") or job.text("GridResource", "")),
    ],
    [*_IDENTITY, "JobStatus", "RouteName", "GridJobId", "GridResource"],
)
HISTORY = View(
    [
        Column(" ID", -7, job_id),
        _OWNER,
        _SUBMITTED._replace(width=-11),
        Column("RUN_TIME    ", 12, lambda job: duration(t) if (t := _all_runs(job)) else ""),
        Column("ST", -2, _letter),
        Column("COMPLETED", -11, lambda job: date(job.real("CompletionDate"))),
        Column("CMD".ljust(15), 0, lambda job: _command(job, job.text("Cmd", "???")).ljust(15)),
    ],
    [*_IDENTITY, *_COMMAND, "RemoteWallClockTime", "CompletionDate"],
)
DAG_ATTRIBUTES = ["DAGManJobId", "DAGNodeName"]


def under_their_dags(view: View, jobs: Sequence[ClassAd]) -> tuple[View, list[ClassAd]]:
    """Put each node beneath its DAGMan job, with its name in the place of the owner."""
    listed = {job.integer("ClusterId") for job in jobs}
    nodes: dict[int | None, list[ClassAd]] = {}
    for job in jobs:
        dag = job.integer("DAGManJobId")
        follows = dag is not None and dag in listed and dag < job.integer("ClusterId", 0)
        nodes.setdefault(dag if follows else None, []).append(job)

    def walk(dag: int | None, depth: int) -> Iterator[tuple[ClassAd, int]]:
        for job in nodes.pop(dag, []):
            yield job, depth
            yield from walk(job.integer("ClusterId"), depth + 1)

    rows = list(walk(None, 0))
    depths = {id(job): depth for job, depth in rows}

    def name(job: ClassAd) -> str:
        node, depth = job.text("DAGNodeName"), depths[id(job)]
        return f"{' ' * depth}|-{node}" if node and depth else node or _owner(job)

    named = Column("OWNER/NODENAME", -17, name)
    columns = [named if column is _OWNER else column for column in view.columns]
    return view._replace(columns=columns), [job for job, _ in rows]


def totals_line(whose: str, counts: Mapping[int, int]) -> str:
    n = Counter(counts)
    return (
        f"Total for {whose}: {n.total()} jobs; {n[JobStatus.COMPLETED]} completed, "
        f"{n[JobStatus.REMOVED]} removed, {n[JobStatus.IDLE]} idle, "
        f"{n[JobStatus.RUNNING] + n[JobStatus.TRANSFERRING_OUTPUT]} running, "
        f"{n[JobStatus.HELD]} held, {n[JobStatus.SUSPENDED]} suspended"
    )
