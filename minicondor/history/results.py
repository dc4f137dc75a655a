"""How each job of a submission stands. Only the attributes that a report needs are decoded."""

import math
import os
from collections.abc import Callable, Iterator
from typing import Any, TypedDict

from minicondor.history.reader import HistoryReader
from minicondor.model.jobs import HoldCode, JobId, JobStatus
from minicondor.wire.codec import from_json
from minicondor.wire.results import Failure, JobDetail, JobResult, QueryResults

PAGE = 1000
_NOT_FAILURES = HoldCode.USER_REQUEST, HoldCode.SUBMITTED_ON_HOLD, HoldCode.SPOOLING_INPUT
_MAY_FOLLOW_EXIT = HoldCode.TRANSFER_OUTPUT_ERROR, HoldCode.JOB_POLICY, HoldCode.SYSTEM_POLICY
"""A failed program is the likely cause of these holds: it left no output, or met on_exit_hold."""
_STATUSES = {int(status): status for status in JobStatus}


class _Stored(TypedDict, total=False):
    """A user can set most of these to anything, so each is checked where it is read."""

    User: Any
    Owner: Any
    JobStatus: Any
    JobBatchName: Any
    UserLog: Any
    DAGManNodesLog: Any
    DAGManJobId: Any
    DAGNodeName: Any
    DAG_NodesTotal: Any
    RerunOfClusterId: Any
    RerunOfProcId: Any
    ExitBySignal: Any
    ExitCode: Any
    ExitSignal: Any
    JobSuccessExitCode: Any
    HoldReason: Any
    HoldReasonCode: Any
    HoldReasonSubCode: Any
    RemoveReason: Any
    LastRemoteWallClockTime: Any
    AllowedExecuteDuration: Any
    AllowedJobDuration: Any
    ResidentSetSize: Any
    RequestMemory: Any
    MemoryProvisioned: Any
    QueueVariables: Any
    QueueValues: Any
    Iwd: Any
    Err: Any


def results(
    reader: HistoryReader, request: QueryResults, user: str | None, *, sees_all: bool
) -> Iterator[list[JobResult]]:
    """A page at a time. A page may be empty, so that the caller can pause in a long search."""

    def is_own(ad: _Stored) -> bool:
        return user is None or ad.get("User") == user

    def is_visible(ad: _Stored) -> bool:
        return sees_all or is_own(ad)

    name, log = request.batch, request.log
    if name is not None:
        yield from _matching(reader, is_own, lambda ad: ad.get("JobBatchName") == name)
    elif log is not None:
        yield from _matching(
            reader, is_visible, lambda ad: log in (ad.get("UserLog"), ad.get("DAGManNodesLog"))
        )
    elif (first := _first_cluster(reader, request.cluster, is_own)) is not None:
        family, owner = {first}, _cluster(reader, first).get("User")
        for count, (id, ad) in enumerate(_clusters(reader, first), 1):
            parents = _integer(ad.get("RerunOfClusterId")), _integer(ad.get("DAGManJobId"))
            is_related = id == first or not family.isdisjoint(parents)
            if is_related and is_visible(ad) and owner in (None, ad.get("User")):
                family.add(id)
                yield from _jobs(reader, id, ad, None)
            elif count % PAGE == 0:
                yield []


def _first_cluster(
    reader: HistoryReader, named: int | None, is_own: Callable[[_Stored], bool]
) -> int | None:
    if named is not None:
        return _integer(_cluster(reader, named).get("RerunOfClusterId")) or named
    for id, stored in reader.read("SELECT id, ad FROM clusters ORDER BY id DESC"):
        if is_own(ad := from_json(stored, _Stored)) and "DAGManJobId" not in ad:
            return _integer(ad.get("RerunOfClusterId")) or int(id)
    return None


def _cluster(reader: HistoryReader, id: int) -> _Stored:
    row = reader.read("SELECT ad FROM clusters WHERE id = ?", id).fetchone()
    return from_json(row[0], _Stored) if row else {}


def _clusters(reader: HistoryReader, first: int) -> Iterator[tuple[int, _Stored]]:
    sql = f"SELECT id, ad FROM clusters WHERE id >= ? ORDER BY id LIMIT {PAGE}"
    while rows := reader.read(sql, first).fetchall():
        yield from ((id, from_json(ad, _Stored)) for id, ad in rows)
        first = rows[-1][0] + 1


def _matching(
    reader: HistoryReader,
    cluster_test: Callable[[_Stored], bool],
    job_test: Callable[[_Stored], bool],
) -> Iterator[list[JobResult]]:
    for id, ad in _clusters(reader, 0):
        yield from _jobs(reader, id, ad, job_test) if cluster_test(ad) else [[]]


def _jobs(
    reader: HistoryReader, cluster: int, shared: _Stored, test: Callable[[_Stored], bool] | None
) -> Iterator[list[JobResult]]:
    """The history comes last, so a job that moves there meanwhile is not missed."""
    for table in ("jobs", "history"):
        sql = f"SELECT proc, ad FROM {table} WHERE cluster = ? AND proc > ? ORDER BY proc LIMIT ?"
        last = -1
        while rows := reader.read(sql, cluster, last, PAGE).fetchall():
            ads = ((proc, shared | from_json(own, _Stored)) for proc, own in rows)
            yield [_result(JobId(cluster, proc), ad) for proc, ad in ads if not test or test(ad)]
            last = rows[-1][0]


def _result(id: JobId, ad: _Stored) -> JobResult:
    status, original = _STATUSES.get(ad.get("JobStatus", 0), JobStatus.IDLE), id
    if cluster := _integer(ad.get("RerunOfClusterId")):
        original = JobId(cluster, _integer(ad.get("RerunOfProcId")) or 0)
    kib, failure = _number(ad.get("ResidentSetSize")), _failure(status, ad)
    return JobResult(
        id,
        original,
        status,
        _integer(ad.get("DAGManJobId")),
        "DAG_NodesTotal" in ad,
        _number(ad.get("LastRemoteWallClockTime")),
        _number(ad.get("AllowedExecuteDuration") or ad.get("AllowedJobDuration")),
        math.ceil(kib / 1024) if kib else None,
        _integer(ad.get("RequestMemory")) or _integer(ad.get("MemoryProvisioned")),
        failure,
        _detail(status, ad) if failure else None,
    )


def _failure(status: JobStatus, ad: _Stored) -> Failure | None:
    if status is JobStatus.COMPLETED:
        bad_exit = _bad_exit(ad)
        return Failure(status, *bad_exit) if bad_exit else None
    if status is JobStatus.HELD:
        code = _integer(ad.get("HoldReasonCode")) or 0
        subcode = _integer(ad.get("HoldReasonSubCode")) or 0
        has_exited = ad.get("ExitBySignal") is True or _integer(ad.get("ExitCode")) is not None
        bad_exit = _bad_exit(ad) if has_exited and code in _MAY_FOLLOW_EXIT else None
        exit_code, signal = bad_exit or (None, None)
        return None if code in _NOT_FAILURES else Failure(status, exit_code, signal, code, subcode)
    return Failure(status) if status is JobStatus.REMOVED else None


def _bad_exit(ad: _Stored) -> tuple[int | None, int | None] | None:
    """The exit code and the signal, unless the program succeeded."""
    if ad.get("ExitBySignal") is True:
        return None, _integer(ad.get("ExitSignal")) or 0
    code = _integer(ad.get("ExitCode")) or 0
    return None if code == ad.get("JobSuccessExitCode", 0) else (code, None)


def _detail(status: JobStatus, ad: _Stored) -> JobDetail:
    reason = ad.get("HoldReason") if status is JobStatus.HELD else ad.get("RemoveReason")
    name = _text(ad.get("Err"))
    return JobDetail(
        _text(ad.get("Owner")),
        _text(ad.get("QueueVariables")),
        _text(ad.get("QueueValues")),
        "" if name in ("", os.devnull) else os.path.join(_text(ad.get("Iwd")), name),
        _text(reason),
        _text(ad.get("DAGNodeName")),
    )


def _integer(value: object) -> int | None:
    return value if type(value) is int else None


def _number(value: object) -> float | None:
    return value if type(value) is int or type(value) is float else None


def _text(value: object) -> str:
    """Text that is not UTF-8 is stored as an expression."""
    if isinstance(value, dict):
        from minicondor.classad.wire import from_wire

        return from_wire({"text": value}).text("text", "")
    return value if isinstance(value, str) else ""
