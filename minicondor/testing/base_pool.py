"""What a test can do with a pool, whether it is real or simulated."""

import contextlib
import math
import os
import re
import sys
import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Self, TypeVar, overload

from minicondor.classad import ClassAd
from minicondor.config import load_config
from minicondor.errors import MinicondorError
from minicondor.eventlog.event_types import JobEventType
from minicondor.eventlog.reader import JobEvent
from minicondor.htcondor.collector import AdType, Collector
from minicondor.htcondor.job_trace import fetch_job_trace
from minicondor.htcondor.schedd import JobAction, Schedd
from minicondor.htcondor.submit import Items, SubmitResult
from minicondor.model.jobs import JobId, JobStatus, id_of
from minicondor.testing.descriptions import Description, as_submit
from minicondor.testing.jobs import (
    GaveUp,
    Jobs,
    OneJob,
    as_id,
    events_of,
    expect_materialization,
    find,
    ids_of,
    look_up,
    only_id,
    printed_by,
    state_of,
)
from minicondor.trace.job_trace import JobTrace
from minicondor.wire.analysis import AnalyzeJobs
from minicondor.wire.trace import Sent

T = TypeVar("T")
Goal = JobStatus | JobEventType
DEFAULT_KNOBS = {"NUM_CPUS": 4, "MEMORY": 4096, "SHUTDOWN_GRACEFUL_TIMEOUT": 1}
_NEEDS_A_SLOT = (
    *(JobStatus.RUNNING, JobStatus.COMPLETED, JobStatus.SUSPENDED),
    *(JobEventType.EXECUTE, JobEventType.JOB_TERMINATED),
)
_FIRST_ANALYSIS = 1.0
"""Seconds of waiting before the collector is asked why a job is idle."""
_PROBING_TIME = 30.0
"""Seconds in which a new startd finds out which containers it can run."""
_MAX_JOBS_REPORTED = 20
_MAX_STDERR_REPORTED = 2000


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
    def messages(self, job: OneJob | None = None) -> list[Sent]:
        """The messages that have crossed the wire, or those about one job."""

    @abstractmethod
    def _pause(self, waited: float) -> None:
        """Let a little time pass between two looks at a condition."""

    @abstractmethod
    def _can_ask_collector(self) -> bool:
        """False if a request would have to wait for it."""

    def _may_gain_slots(self) -> bool:
        """Whether some host is known to be missing from the collector for now."""
        return False

    # Jobs

    def trace(self, job: OneJob) -> JobTrace:
        """The job's trace, as `minicondor trace` shows it. Print it to see the diagram."""
        return fetch_job_trace(only_id(self.schedd, job), self.schedd, self.collector)

    def script(self, name: str, text: str) -> Path:
        """Write a program into `folder`. Without a `#!` line it is a shell script."""
        path = self.folder / name
        path.write_text(text if text.startswith("#!") else f"#!/bin/sh\n{text}\n")
        path.chmod(0o755)
        return path

    def submit(self, description: Description = None, /, **commands: object) -> JobId:
        """Queue one job. Unless told otherwise, it has a log, an output and an error file.

        A description is a mapping, the text of a submit file, or the Path of one. If its queue
        statement asks for several jobs, all are queued, and the first one's id is given.
        """
        return self.submit_many(0, description, **commands)[0]

    def submit_many(
        self,
        jobs: int | Items,
        description: Description = None,
        /,
        **commands: object,
    ) -> list[JobId]:
        """Queue a number of jobs, or one for each item. With 0, the queue statement decides."""
        submit = as_submit(description, commands, self.folder)
        with contextlib.chdir(self.folder):
            if isinstance(jobs, int):
                result = self.schedd.submit(submit, jobs)
            else:
                result = self.schedd.submit(submit, itemdata=jobs)
        return [JobId(result.cluster(), proc) for proc in range(result.num_procs())]

    def submit_dag(self, file: str | os.PathLike[str], **options: object) -> JobId:
        """Queue DAGMan for a DAG file in `folder`. Options are those of `Submit.from_dag`."""
        from minicondor.dag import DagFiles, Options
        from minicondor.dag.submission import prepare

        chosen = Options.of([("dag", os.fspath(file)), *options.items()])
        with contextlib.chdir(self.folder):
            prepare(chosen, self.schedd.peer.pool, warnings.warn)
        return self.submit(Path(DagFiles.of(chosen).submit))

    def evict(self, job: Jobs) -> None:
        self._act(JobAction.Vacate, job)

    def hold(self, job: Jobs, reason: str | None = None) -> None:
        self._act(JobAction.Hold, job, reason)

    def release(self, job: Jobs) -> None:
        self._act(JobAction.Release, job)

    def remove(self, job: Jobs) -> None:
        self._act(JobAction.Remove, job)

    def ad(self, job: OneJob) -> ClassAd:
        """From the queue or, once the job has left it, from the history."""
        return find(self.schedd, only_id(self.schedd, job))[0]

    def status(self, job: OneJob) -> JobStatus:
        return JobStatus(self.ad(job)["JobStatus"])

    def events(self, job: OneJob) -> list[JobEvent]:
        return events_of(self.ad(job))

    def stdout(self, job: OneJob) -> str:
        return printed_by(self.ad(job), "Out")

    def stderr(self, job: OneJob) -> str:
        return printed_by(self.ad(job), "Err")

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

    @overload
    def wait_for(  # type: ignore[overload-overlap]
        self,
        job: JobId | str,
        goal: Goal = ...,
        *,
        times: int = ...,
        timeout: float | None = ...,
        new_hosts: bool = ...,
    ) -> ClassAd: ...

    @overload
    def wait_for(
        self,
        job: int | SubmitResult | Iterable[OneJob],
        goal: Goal = ...,
        *,
        times: int = ...,
        timeout: float | None = ...,
        new_hosts: bool = ...,
    ) -> list[ClassAd]: ...

    def wait_for(
        self,
        job: Jobs,
        goal: Goal = JobStatus.COMPLETED,
        *,
        times: int = 1,
        timeout: float | None = None,
        new_hosts: bool = False,
    ) -> ClassAd | list[ClassAd]:
        """Wait until the job has this status, or has logged this event `times` times.

        For a cluster or a list, wait for each of its jobs in turn, and give all their ads.
        With `new_hosts`, go on waiting for a job that no slot of today's could run.
        """
        __tracebackhide__ = True
        began, limit = self.now(), self.timeout if timeout is None else timeout
        ads = []
        for id in ids_of(self.schedd, job):
            try:
                ads.append(self._wait_for(id, goal, times, began, limit, new_hosts))
            except GaveUp as error:
                raise GaveUp(f"job {id} did not reach {goal.name}: {error}") from None
        return ads[0] if as_id(job) else ads

    def _wait_for(
        self, job: JobId, goal: Goal, times: int, began: float, limit: float, new_hosts: bool
    ) -> ClassAd:
        __tracebackhide__ = True
        needs_slot = any(goal is each for each in _NEEDS_A_SLOT) and not new_hosts
        ending = goal is JobStatus.COMPLETED or goal is JobEventType.JOB_TERMINATED
        next_analysis = _FIRST_ANALYSIS

        def reached() -> ClassAd | None:
            nonlocal next_analysis
            if not (found := look_up(self.schedd, job)):
                expect_materialization(self.schedd, job, self.now() - began >= limit)
                return None
            ad, has_left = found
            if isinstance(goal, JobStatus):
                if ad["JobStatus"] == goal:
                    return ad
            elif sum(event.type is goal for event in events_of(ad)) >= times:
                return ad if has_left else self.ad(job)  # the event may be newer than that ad
            if has_left or (ending and self._is_held_for_good(ad)):
                raise GaveUp(f"it is {state_of(ad)}")
            if (waited := self.now() - began) >= limit:
                raise GaveUp(f"gave up waiting after {limit:g} s; it is {self._explain(ad)}")
            if needs_slot and waited >= next_analysis:
                next_analysis = 2 * waited
                if reason := self._why_unmatchable(ad):
                    raise GaveUp(f"it can never match: {reason}")
            return None

        return self.wait_until(reached, math.inf)

    def wait_for_empty_queue(
        self, timeout: float | None = None, *, new_hosts: bool = False
    ) -> None:
        __tracebackhide__ = True
        began, next_analysis = self.now(), math.inf if new_hosts else _FIRST_ANALYSIS

        def is_empty() -> bool:
            nonlocal next_analysis
            if (waited := self.now() - began) >= next_analysis:
                next_analysis = 2 * waited
                for ad in self.schedd.query("JobStatus == 1", limit=1):
                    if not _may_remove_itself(ad) and (reason := self._why_unmatchable(ad)):
                        raise GaveUp(f"job {id_of(ad)} can never match: {reason}")
            return not self.schedd.query(projection=["ProcId"], limit=1)

        self.wait_until(is_empty, timeout)

    def report(self) -> str:
        """Each job's state, hold reason and standard error, as a failed test shows them."""
        try:
            ads = self.schedd.query(limit=_MAX_JOBS_REPORTED)
            ads += self.schedd.history(match=_MAX_JOBS_REPORTED - len(ads))
        except MinicondorError as error:
            return f"the schedd does not answer: {error}"
        lines = []
        for ad in sorted(ads, key=id_of):
            lines.append(f"job {id_of(ad)} ({ad.text('Cmd')}): {self._explain(ad)}")
            with contextlib.suppress(OSError):
                tail = printed_by(ad, "Err")[-_MAX_STDERR_REPORTED:]
                lines += (f"    stderr: {line}" for line in tail.splitlines())
        return "\n".join(lines) or "no job was submitted"

    def _act(self, action: JobAction, jobs: Jobs, reason: str | None = None) -> None:
        for job in ids_of(self.schedd, jobs):
            if not self.schedd.act(action, [str(job)], reason)["TotalSuccess"]:
                state = state_of(self.ad(job))
                raise MinicondorError(f"cannot {action.name.lower()} job {job}: it is {state}")

    def _explain(self, ad: ClassAd) -> str:
        reasons = self._why_idle(ad, only_unmatchable=False)
        return f"{state_of(ad)}: {reasons}" if reasons else state_of(ad)

    def _why_idle(self, ad: ClassAd, *, only_unmatchable: bool) -> str:
        if ad["JobStatus"] == JobStatus.IDLE and self._can_ask_collector():
            with contextlib.suppress(MinicondorError):
                (analysis,) = self.collector.peer.call(AnalyzeJobs([ad], only_unmatchable)).analyses
                return "; ".join(reason.text for reason in analysis.reasons)
        return ""

    def _why_unmatchable(self, ad: ClassAd) -> str:
        """Nothing if the job, the time of day or the pool may yet change so that it matches."""
        if not self._why_idle(ad, only_unmatchable=True):
            return ""
        config = load_config(self.schedd.peer.pool)
        rules = repr(ad.project(["Requirements", *ad.references(["Requirements"])]))
        is_probed = "DockerImage" in ad or "ContainerImage" in ad
        may_change = (
            re.search(r"\b(time\(|CurrentTime|random\()", rules, re.IGNORECASE)
            or config.get("FLOCK_TO")
            or config.get("STARTD_CRON_JOBLIST")
            or (is_probed and self.now() - ad.real("QDate", 0) < _PROBING_TIME)
            or self._may_gain_slots()
            or self.collector.query(AdType.Slot, "OutOfOrderReason isnt undefined", ["Name"])
        )
        # Ask again, since a host may have come back between those two looks.
        return "" if may_change else self._why_idle(ad, only_unmatchable=True)

    def _is_held_for_good(self, ad: ClassAd) -> bool:
        return (
            ad["JobStatus"] == JobStatus.HELD
            and ad.get("PeriodicRelease", False) is False
            and not load_config(self.schedd.peer.pool).get("SYSTEM_PERIODIC_RELEASE")
        )


def policy_knobs(policy: object) -> dict[str, object]:
    """For a scheduling policy that is given by its name, its file, its class or an instance."""
    if not isinstance(policy, str | os.PathLike):
        kind = policy if isinstance(policy, type) else type(policy)
        file = getattr(sys.modules.get(kind.__module__), "__file__", None)
        policy = f"{file or kind.__module__}:{kind.__qualname__}"
    elif ".py" in (policy := os.fspath(policy)):
        policy = os.path.abspath(policy)
    return {"NEGOTIATOR_POLICY": policy, "CLAIM_WORKLIFE": 0}


def _may_remove_itself(ad: ClassAd) -> bool:
    return ad.get("PeriodicRemove", False) is not False
