"""Status reports: the debug log, DAGMan's own job ad, and files that a DAG names."""

import contextlib
import math
import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from minicondor.atomic import replace_file
from minicondor.classad import ClassAd
from minicondor.dag.dot import draw
from minicondor.dag.graph import Node, Report
from minicondor.dag.journal import Record, State, Stopped
from minicondor.dag.options import Options
from minicondor.dag.run_state import RunState
from minicondor.errors import MinicondorError
from minicondor.eventlog.event_types import JobEventType
from minicondor.eventlog.reader import JobEvent
from minicondor.macros.source import read_file

from .debug_log import DebugLog
from .full_disk import SpaceWaiter, is_disk_full
from .jobstate_log import JobstateLog
from .node_jobs import NodeJobs
from .runtime import Runtime
from .schedd_client import ScheddClient
from .status_formats import ad_attributes, counts_table, status_file

SECONDS_BETWEEN_ADS = 0.5
_LEFT_OUT = (JobEventType.IMAGE_SIZE, JobEventType.FILE_TRANSFER)
_MAX_TIME_FRACTION = 0.1
"""The share of its time that DAGMan may spend on one report, however large the DAG."""


@dataclass
class _PeriodicReport:
    path: str
    write: Callable[[], None]
    interval: float
    always: bool = False
    due: float = 0
    stale: bool = True


class Reports:
    def __init__(
        self,
        run: RunState,
        node_jobs: NodeJobs,
        options: Options,
        schedd: ScheddClient,
        cluster: int,
        runtime: Runtime,
        debug_log: DebugLog,
        space: SpaceWaiter,
    ) -> None:
        self._run = run
        self._node_jobs = node_jobs
        self._options = options
        self._schedd = schedd
        self._now, self._time = runtime.now, runtime.time
        self._debug_log = debug_log
        self._space = space
        self._exit_code: int | None = None
        self._reported = {name: Record(name) for name in run.records}
        self._drawings = 0
        self._last_table = ""
        self._failed: dict[str, Record] = {
            n: r for n, r in run.records.items() if r.state is State.ERROR
        }
        dag, log = run.dag, run.dag.jobstate_log
        self._jobstate = (
            space.retry(log.path, lambda: JobstateLog(log.path, cluster)) if log else None
        )
        self._periodic = [
            _PeriodicReport(debug_log.file.path, self._write_counts, SECONDS_BETWEEN_ADS)
        ]
        if status := dag.status_file:
            interval = max(status.interval or 0, SECONDS_BETWEEN_ADS)
            report = _PeriodicReport(
                status.path, lambda: self._write_status(status), interval, status.always
            )
            self._periodic.append(report)
        if (dot := dag.dot) and dot.interval:
            self._periodic.append(
                _PeriodicReport(dot.path, lambda: self._write_dot(dot), dot.interval)
            )
        elif dot:
            self.write_once(dot.path, lambda: self._write_dot(dot))

    @contextlib.contextmanager
    def recovering(self) -> Iterator[None]:
        self._attempt(lambda: self._schedd.edit_own_ad(ClassAd({"DAG_InRecovery": 1})))
        if self._jobstate:
            self._jobstate.internal("RECOVERY_STARTED")
        yield
        if self._jobstate:
            self._jobstate.internal("RECOVERY_FINISHED")

    def built(self, node: Node, job: ClassAd) -> None:
        if self._jobstate:
            self._jobstate.learn_tag(node, job)

    def event(self, node: Node, event: JobEvent) -> None:
        self._mark_stale()
        if event.type not in _LEFT_OUT:
            self._debug_log.event(node.name, event)
            if self._jobstate:
                self._jobstate.event(node, event)

    def changed(self, changes: Iterable[Record | Stopped]) -> None:
        self._mark_stale()
        for change in changes:
            if isinstance(change, Stopped):
                self._debug_log.note(
                    "Stopping the DAG: its jobs are removed, and no more are submitted"
                )
                continue
            old, self._reported[change.name] = self._reported[change.name], change
            if change.state is State.ERROR:
                self._failed[change.name] = change
            if self._jobstate:
                self._jobstate.change(old, change)
            if text := _describe_change(old, change, self._run.dag.nodes[change.name]):
                self._debug_log.note(f"Node {change.name} {text}")

    def update(self) -> float:
        """Write what is due, and return when more will be."""
        for report in self._periodic:
            if report.stale and (began := self._now()) >= report.due:
                error = self._attempt(report.write)
                pause = max(report.interval, (self._now() - began) / _MAX_TIME_FRACTION)
                report.due, report.stale = began + pause, report.always or is_disk_full(error)
        return min((each.due for each in self._periodic if each.stale), default=math.inf)

    def finish(self, exit_code: int) -> None:
        self._exit_code = exit_code
        for report in self._periodic:
            self.write_once(report.path, report.write)
        for record in self._failed.values():
            self._debug_log.note(f"ERROR: node {record.name} failed: {record.detail}")
        if self._jobstate:
            self._jobstate.finish(exit_code)
            self.write_once(self._jobstate.file.path, self._jobstate.file.flush)

    def _mark_stale(self) -> None:
        for report in self._periodic:
            report.stale = True

    def write_once(self, path: str, write: Callable[[], None]) -> None:
        """No later report will make up for this one, so it waits for space."""
        self._attempt(lambda: self._space.retry(path, write))

    def _attempt(self, write: Callable[[], None]) -> Exception | None:
        try:
            write()
        except (OSError, MinicondorError) as error:
            self._debug_log.warn(f"a report was not written: {error}")
            return error
        return None

    def _write_counts(self) -> None:
        if (table := counts_table(self._run)) != self._last_table:
            self._last_table = table
            self._debug_log.note(table)
        ad = ad_attributes(self._run, self._node_jobs, self._failed.values(), self._time())
        self._schedd.edit_own_ad(ad)

    def _write_status(self, report: Report) -> None:
        text = status_file(
            self._run, self._node_jobs, self._options.dag, report, self._exit_code, self._time()
        )
        replace_file(report.path, text)

    def _write_dot(self, report: Report) -> None:
        header = report.header and read_file(report.header, Path(), self._debug_log.warn)
        states = {name: record.state for name, record in self._run.records.items()}
        while report.numbered and os.path.exists(f"{report.path}.{self._drawings}"):
            self._drawings += 1
        path = f"{report.path}.{self._drawings}" if report.numbered else report.path
        replace_file(path, draw(self._run.dag, states if report.interval else None, header))


def _describe_change(old: Record, new: Record, node: Node) -> str:
    if new.retry > old.retry and new.detail:
        return f"has retry {new.retry} of {node.retries}, because {new.detail}"
    if new.state is State.SUBMITTED and new.provisioned == old.provisioned:
        return f"runs on {new.host}" if old.state is new.state else f"is cluster {new.cluster}"
    if new.state is State.ERROR:
        return f"failed: {new.detail}"
    return "is done" if new.state is State.DONE else ""
