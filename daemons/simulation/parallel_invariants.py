"""A parallel job never runs in part. `invariants` follows its node 0, and this the whole."""

from collections.abc import Callable

from minicondor.eventlog.event_types import JobEventType as Event
from minicondor.model.jobs import JobId
from minicondor.wire.runs import RunId

from .process_families import SimulatedFamily


def node_of(family: SimulatedFamily) -> int | None:
    number = family.spec.environment.get("_CONDOR_PROCNO")
    return None if number is None else int(number)


class ParallelInvariants:
    def __init__(self, report: Callable[[str], object]) -> None:
        self._report = report
        self._runs: dict[JobId, dict[int, dict[int, SimulatedFamily]]] = {}
        """By job, run number and node."""
        self._logged_starts: dict[JobId, int] = {}

    def on_node_start(self, run: RunId, node: int, family: SimulatedFamily) -> None:
        runs = self._runs.setdefault(run.job, {})
        if node in runs.setdefault(run.number, {}):
            self._report(f"node {node} of job {run} began twice")
        for number, nodes in runs.items():
            if number != run.number and any(each.is_running for each in nodes.values()):
                self._report(f"node {node} of job {run} began beside a node of run {number}")
        runs[run.number][node] = family

    def on_event(self, job: JobId, event: Event) -> None:
        if not (runs := self._runs.get(job)):
            return
        last = runs[max(runs)]
        if event is Event.EXECUTE:
            self._logged_starts[job] = self._logged_starts.get(job, 0) + 1
            if self._logged_starts[job] > sum(map(_is_whole, runs.values())):
                self._report(f"job {job} logged a start, though only some of its nodes began")
        if event is Event.JOB_TERMINATED and not _is_whole(last):
            self._report(f"job {job} completed, though only nodes {sorted(last)} ran")
        is_over = event in (Event.JOB_TERMINATED, Event.JOB_ABORTED)
        if is_over and any(each.is_running for each in last.values()):
            self._report(f"job {job} has ended, but one of its nodes runs on")


def _is_whole(nodes: dict[int, SimulatedFamily]) -> bool:
    return all(
        int(each.spec.environment["_CONDOR_NPROCS"]) == len(nodes) for each in nodes.values()
    )
