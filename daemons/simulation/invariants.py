"""What must hold whatever goes wrong. It is checked from outside: on processes, logs and files."""

from collections import defaultdict
from dataclasses import dataclass, field
from enum import Enum, auto
from pathlib import Path

from minicondor.classad import ClassAd
from minicondor.eventlog.event_types import JobEventType as Event
from minicondor.eventlog.reader import EventLogError, JobEventLog
from minicondor.model.grid import ORIGIN_VARIABLE
from minicondor.model.jobs import JobId
from minicondor.wire.codec import decode
from minicondor.wire.spawn_args import ClaimSpec

from .machine import Machine
from .parallel_invariants import ParallelInvariants, node_of
from .process_families import SimulatedFamily
from .timeline import Timeline


class Phase(Enum):
    UNSUBMITTED = auto()
    WAITING = auto()
    RUNNING = auto()
    HELD = auto()
    OVER = auto()


_ALIVE = (Phase.WAITING, Phase.RUNNING, Phase.HELD)
LEGAL: dict[Event, tuple[tuple[Phase, ...], Phase]] = {
    Event.SUBMIT: ((Phase.UNSUBMITTED,), Phase.WAITING),
    Event.EXECUTE: ((Phase.WAITING,), Phase.RUNNING),
    Event.JOB_SUSPENDED: ((Phase.RUNNING,), Phase.RUNNING),
    Event.JOB_UNSUSPENDED: ((Phase.RUNNING,), Phase.RUNNING),
    Event.JOB_EVICTED: ((Phase.WAITING, Phase.RUNNING), Phase.WAITING),
    Event.JOB_HELD: ((Phase.WAITING, Phase.RUNNING), Phase.HELD),
    Event.JOB_RELEASED: ((Phase.HELD,), Phase.WAITING),
    Event.JOB_TERMINATED: ((Phase.RUNNING,), Phase.OVER),
    Event.JOB_ABORTED: (_ALIVE, Phase.OVER),
}
"""The phases in which an event may come, and the one that follows. Others change nothing."""
_CONTACT = {
    Event.JOB_DISCONNECTED: True,
    Event.JOB_RECONNECTED: False,
    Event.JOB_RECONNECT_FAILED: False,
}


@dataclass
class JobHistory:
    events: list[Event] = field(default_factory=list)
    phase: Phase = Phase.UNSUBMITTED
    disconnected: bool = False
    runs: list[SimulatedFamily] = field(default_factory=list)

    @property
    def has_false_start(self) -> bool:
        return self.events.count(Event.EXECUTE) > len(self.runs)

    def add(self, event: Event) -> bool:
        """Whether the event may come now."""
        self.events.append(event)
        allowed, after = LEGAL.get(event, (_ALIVE, self.phase))
        legal, self.phase = self.phase in allowed, after
        legal |= self.events == [Event.SUBMIT, Event.JOB_RELEASED]  # it was submitted on hold
        if event in _CONTACT:
            legal &= self.disconnected != _CONTACT[event]
            self.disconnected = _CONTACT[event]
        return legal


class Invariants:
    def __init__(self, timeline: Timeline) -> None:
        self.jobs: defaultdict[JobId, JobHistory] = defaultdict(JobHistory)
        self._timeline = timeline
        self._report = timeline.report_violation
        self._parallel = ParallelInvariants(self._report)
        self._slots: dict[SimulatedFamily, ClassAd] = {}
        self._logs: dict[Path, int] = {}
        """How far each job log has been read."""

    def watch_log(self, path: Path) -> None:
        self._logs.setdefault(path, 0)

    def on_job_start(self, machine: Machine, family: SimulatedFamily) -> None:
        if not (run := family.spec.run):
            return
        self._timeline.record(f"{machine.name}/{family.parent}", f"job {run} starts")
        self.read_logs()
        job = self.jobs[_origin_of(family) or run.job]
        if (node := node_of(family)) is not None:
            self._parallel.on_node_start(run, node, family)
        for earlier in () if node else job.runs:
            if earlier.is_running:
                self._report(f"job {run} began beside job {earlier.spec.run}")
            if earlier.spec.run == run and _origin_of(earlier) == _origin_of(family):
                self._report(f"job {run} began twice")
        if Event.JOB_TERMINATED in job.events:
            self._report(f"job {run} began after the job had completed")
        if not node:
            job.runs.append(family)
        if not (journal := machine.journals.get((family.parent, family.claim))):
            self._report(f"job {run} began on a claim that is over")
            return
        self._slots[family] = decode(journal.first_entry, [ClaimSpec]).slot
        self._check_load(machine)

    def read_logs(self) -> None:
        for path, offset in self._logs.items():
            if path.exists() and path.stat().st_size > offset:
                with JobEventLog(path, offset) as log:
                    self._read(log)
                    self._logs[path] = log.offset

    def _read(self, log: JobEventLog) -> None:
        try:
            for event in log.events(0):
                id = JobId(event.cluster, event.proc)
                if id.proc >= 0 and not self.jobs[id].add(event.type):
                    codes = " ".join(f"{code:03}" for code in self.jobs[id].events)
                    self._report(f"job {id} logged an impossible sequence: {codes}")
                if id.proc >= 0 and self.jobs[id].has_false_start:
                    self._report(f"job {id} logged a start that never happened")
                self._parallel.on_event(id, event.type)
                if event.type is Event.JOB_TERMINATED and (runs := self.jobs[id].runs):
                    self._check_ending(id, runs[-1], event.get("ReturnValue"))
        except EventLogError as error:
            self._report(f"a job log is damaged: {error}")

    def _check_ending(self, id: JobId, run: SimulatedFamily, exit_code: object) -> None:
        if not (run.exited and run.ran_to_its_end):
            self._report(f"job {id} completed, though its last run was cut short")
        elif exit_code != run.exited.code:
            self._report(f"job {id} exited {run.exited.code}, but its log says {exit_code}")

    def _check_load(self, machine: Machine) -> None:
        running = (job for job in machine.families if job.is_running and job in self._slots)
        slots = [self._slots[job] for job in running if "Cpus" in self._slots[job]]
        if len({slot["Name"] for slot in slots}) < len(slots):
            self._report(f"two jobs share a slot on {machine.name}")
        for resource, knob in (("Cpus", "NUM_CPUS"), ("Memory", "MEMORY")):
            if sum(slot[resource] for slot in slots) > machine.config.integer(knob):
                self._report(f"{machine.name} has given out more {resource} than it has")


def _origin_of(family: SimulatedFamily) -> JobId | None:
    """A grid job's run in another pool counts as a run of the job that was submitted at home."""
    origin = family.spec.environment.get(ORIGIN_VARIABLE)
    return JobId.parse(origin) if origin else None
