"""What a test can do with a pool, whether it is real or simulated."""

import contextlib
import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Self, TypeVar

from minicondor.classad import ClassAd
from minicondor.errors import MinicondorError
from minicondor.eventlog.event_types import JobEventType
from minicondor.eventlog.reader import JobEvent, JobEventLog
from minicondor.htcondor.collector import Collector
from minicondor.htcondor.job_trace import fetch_job_trace
from minicondor.htcondor.schedd import JobAction, Schedd
from minicondor.htcondor.submit import Items, Submit
from minicondor.model.jobs import JobId, JobStatus, id_of
from minicondor.trace.job_trace import JobTrace
from minicondor.wire.queue import QueryHistory, QueryJobs, Selection
from minicondor.wire.trace import Sent

T = TypeVar("T")
DEFAULT_KNOBS = {"NUM_CPUS": 4, "MEMORY": 4096, "SHUTDOWN_GRACEFUL_TIMEOUT": 1}
DEFAULT_LOG = "jobs.log"
_DEFAULT_COMMANDS = {
    "log": DEFAULT_LOG,
    "output": "$(ClusterId).$(ProcId).out",
    "error": "$(ClusterId).$(ProcId).err",
}
_MAX_JOBS_REPORTED = 20
_MAX_STDERR_REPORTED = 2000


class GaveUp(AssertionError):
    """What was waited for did not happen in time, or no longer can."""


class BasePool(ABC):
    folder: Path
    """Where jobs are submitted from. Relative paths in a description start here."""
    schedd: Schedd
    collector: Collector
    timeout: float
    """Seconds after which a wait gives up, unless it is given a limit of its own."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    @abstractmethod
    def stop(self) -> None:
        """End every process of the pool, and remove the folders that it made."""

    @abstractmethod
    def now(self) -> float:
        """The pool's time of day."""

    @abstractmethod
    def messages(self, job: JobId | None = None) -> list[Sent]:
        """The messages that have crossed the wire, or those about one job."""

    @abstractmethod
    def _pause(self, waited: float) -> None:
        """Let a little time pass between two looks at a condition."""

    # Jobs

    def trace(self, job: JobId) -> JobTrace:
        """The job's trace, as `minicondor trace` shows it. Print it to see the diagram."""
        return fetch_job_trace(job, self.schedd, self.collector)

    def script(self, name: str, text: str) -> Path:
        """Write a program into `folder`. Without a `#!` line it is a shell script."""
        path = self.folder / name
        path.write_text(text if text.startswith("#!") else f"#!/bin/sh\n{text}\n")
        path.chmod(0o755)
        return path

    def submit(
        self, description: Mapping[str, object] | str | None = None, /, **commands: object
    ) -> JobId:
        """Queue one job. Unless told otherwise, it has a log, an output and an error file."""
        return self.submit_many(1, description, **commands)[0]

    def submit_many(
        self,
        jobs: int | Items,
        description: Mapping[str, object] | str | None = None,
        /,
        **commands: object,
    ) -> list[JobId]:
        """Queue a number of jobs, or one for each item."""
        submit = Submit(description)
        for name, value in commands.items():
            submit[name] = value
        for name, value in _DEFAULT_COMMANDS.items():
            submit.setdefault(name, value)
        with contextlib.chdir(self.folder):
            if isinstance(jobs, int):
                result = self.schedd.submit(submit, jobs)
            else:
                result = self.schedd.submit(submit, itemdata=jobs)
        return [JobId(result.cluster(), proc) for proc in range(result.num_procs())]

    def evict(self, job: JobId) -> None:
        self._act(JobAction.Vacate, job)

    def hold(self, job: JobId, reason: str | None = None) -> None:
        self._act(JobAction.Hold, job, reason)

    def release(self, job: JobId) -> None:
        self._act(JobAction.Release, job)

    def remove(self, job: JobId) -> None:
        self._act(JobAction.Remove, job)

    def ad(self, job: JobId) -> ClassAd:
        """From the queue or, once the job has left it, from the history."""
        return self._find(job)[0]

    def status(self, job: JobId) -> JobStatus:
        return JobStatus(self.ad(job)["JobStatus"])

    def events(self, job: JobId) -> list[JobEvent]:
        return _events(job, self.ad(job))

    def stdout(self, job: JobId) -> str:
        return _file_of(self.ad(job), "Out").read_text(errors="replace")

    def stderr(self, job: JobId) -> str:
        return _file_of(self.ad(job), "Err").read_text(errors="replace")

    # Waiting

    def wait_until(self, condition: Callable[[], T | None], timeout: float | None = None) -> T:
        """Give the first true value that `condition` returns."""
        __tracebackhide__ = True
        began, limit = self.now(), self.timeout if timeout is None else timeout
        while not (result := condition()):
            if (waited := self.now() - began) >= limit:
                raise GaveUp(f"gave up waiting after {limit:g} s")
            self._pause(waited)
        return result

    def wait_for(
        self,
        job: JobId,
        goal: JobStatus | JobEventType = JobStatus.COMPLETED,
        *,
        times: int = 1,
        timeout: float | None = None,
    ) -> ClassAd:
        """Wait until the job has this status, or has logged this event `times` times."""
        __tracebackhide__ = True

        def reached() -> ClassAd | None:
            ad, has_left = self._find(job)
            if isinstance(goal, JobStatus):
                arrived = ad["JobStatus"] == goal
            else:
                arrived = sum(event.type is goal for event in _events(job, ad)) >= times
            ending = goal is JobStatus.COMPLETED or goal is JobEventType.JOB_TERMINATED
            if not arrived and (has_left or (ending and self._is_held_for_good(ad))):
                raise GaveUp(f"it is {_state(ad)}")
            return ad if arrived else None

        try:
            return self.wait_until(reached, timeout)
        except GaveUp as error:
            raise GaveUp(f"job {job} did not reach {goal.name}: {error}") from None

    def wait_for_empty_queue(self, timeout: float | None = None) -> None:
        __tracebackhide__ = True
        self.wait_until(lambda: not self.schedd.query(projection=["ProcId"], limit=1), timeout)

    def report(self) -> str:
        """Each job's state, hold reason and standard error, as a failed test shows them."""
        try:
            ads = self.schedd.query(limit=_MAX_JOBS_REPORTED)
            ads += self.schedd.history(match=_MAX_JOBS_REPORTED - len(ads))
        except MinicondorError as error:
            return f"the schedd does not answer: {error}"
        lines = []
        for ad in sorted(ads, key=id_of):
            lines.append(f"job {id_of(ad)} ({ad.text('Cmd')}): {_state(ad)}")
            with contextlib.suppress(OSError):
                tail = _file_of(ad, "Err").read_text(errors="replace")[-_MAX_STDERR_REPORTED:]
                lines += (f"    stderr: {line}" for line in tail.splitlines())
        return "\n".join(lines) or "no job was submitted"

    def _find(self, job: JobId) -> tuple[ClassAd, bool]:
        wanted, peer = Selection([JobId(*job)]), self.schedd.peer
        if queued := peer.ads(QueryJobs(wanted))[0]:
            return queued[0], False
        if past := peer.ads(QueryHistory(wanted, limit=1))[0]:
            return past[0], True
        raise MinicondorError(f"the schedd knows no job {job}")

    def _act(self, action: JobAction, job: JobId, reason: str | None = None) -> None:
        if not self.schedd.act(action, [str(job)], reason)["TotalSuccess"]:
            state = _state(self.ad(job))
            raise MinicondorError(f"cannot {action.name.lower()} job {job}: it is {state}")

    def _is_held_for_good(self, ad: ClassAd) -> bool:
        from minicondor.config import load_config

        return (
            ad["JobStatus"] == JobStatus.HELD
            and ad.get("PeriodicRelease", False) is False
            and not load_config(self.schedd.peer.pool).get("SYSTEM_PERIODIC_RELEASE")
        )


def _file_of(ad: ClassAd, attribute: str) -> Path:
    return Path(ad.text("Iwd", "/"), ad.text(attribute) or os.devnull)


def _events(job: JobId, ad: ClassAd) -> list[JobEvent]:
    if not (path := _file_of(ad, "UserLog")).exists():
        return []
    with JobEventLog(path) as log:
        return [event for event in log.events(0) if (event.cluster, event.proc) == job]


def _state(ad: ClassAd) -> str:
    status = JobStatus(ad["JobStatus"])
    detail = {
        JobStatus.HELD: f": {ad.text('HoldReason')}",
        JobStatus.RUNNING: f" on {ad.text('RemoteHost')}",
        JobStatus.COMPLETED: (
            f" by signal {ad.integer('ExitSignal')}"
            if ad.boolean("ExitBySignal")
            else f" with exit code {ad.integer('ExitCode')}"
        ),
    }
    return status.name.lower() + detail.get(status, "")
