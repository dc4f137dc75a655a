"""One running family: its first process, its limits, and the processes attached to it."""

import contextlib
import dataclasses
import errno
import os
import resource
import subprocess
import sys
import time
from collections.abc import Awaitable, Callable, Sequence
from signal import SIGTERM

import psutil
import trio

from minicondor.wire.job_access import TerminalSize
from minicondor.wire.runs import Exited

from ...host.process_families import CannotPrepare, ExitStatusLost, ProcessSpec, Usage
from ...tasks import backoff
from .attached_process import RealAttachedProcess
from .child_process import Child, Leader, PreExecStep, own_peak_kib, spawn
from .claim_file import ClaimFile, JobRecord
from .container_entry import contained_member, enter_container_step
from .idle_families import IdleFamilies
from .namespaces import MountNamespace
from .process_trackers import MARKER, Tracker
from .procfs import stat_of, tagging
from .usage import docker_usage

MIN_POLL_INTERVAL, MAX_POLL_INTERVAL = 0.05, 1.0
MAX_POLL_FRACTION = 0.02
"""The largest fraction of a core that is spent on polling a family."""
MANY_FAMILIES = 20
CONTAINER_START_TIMEOUT = 30.0
FEW_MAPPED_KIB = 32 << 10


class RealProcessFamily:
    """Call `start` or `adopt` first."""

    _leader: Leader

    def __init__(
        self,
        spec: ProcessSpec,
        tracker: Tracker,
        tag: int,
        marker: str,
        sessions: set[int],
        idle: IdleFamilies,
        on_close: Callable[[], Awaitable[None]],
    ) -> None:
        self.container_id = spec.container.id if spec.container else ""
        self._tracker = tracker
        self._tag = tag
        self._marker = marker
        self._sessions = sessions
        self._idle = idle
        self._on_close = on_close
        self._usage = Usage()
        self._own_sessions: list[int] = []
        self._frozen = self._is_closed = False
        self._namespace = MountNamespace(spec.private, spec.user) if spec.private else None

    def start(
        self,
        spec: ProcessSpec,
        streams: Sequence[int],
        first_steps: Sequence[PreExecStep],
        journal: ClaimFile | None,
    ) -> None:
        """With a journal, the family can be adopted if this process dies at any point."""
        tracker, save_status = self._tracker, None
        steps = [*first_steps, *([self._namespace.create_step()] if self._namespace else [])]
        if journal:
            journal.set_job(JobRecord(self._tag))
        try:
            if tracker.can_inherit and not steps:
                with tracker.inherited():
                    process = self._spawn(spec, streams)
            else:
                process = self._spawn(spec, streams, [self._join_step(), *steps])
        except BaseException:
            self._discard()
            raise
        if journal and (stat := stat_of(process.pid)):
            journal.set_job(job := JobRecord(self._tag, process.pid, stat.started))

            def save_status(status: int) -> None:
                journal.set_job(job._replace(status=status))

        self._leader = Child(process, self._reaped, save_status)
        self._register(process.pid)

    def adopt(self, leader: Leader) -> None:
        self._leader = leader
        # The dead starter may have seen a handler, which decides how an exit is read.
        self._usage = Usage(handles_sigterm=True)
        if self._namespace:
            self._namespace.adopt(leader.pid)
        self._register(leader.pid)

    async def ends_within(self, seconds: float) -> bool:
        with trio.move_on_after(seconds):
            await self._leader.wait()
            return True
        await self.usage()
        return False

    async def wait(self) -> Exited:
        """A family that has not run cannot have grown, so it is not measured again."""
        pauses, cost, tracker = backoff(MIN_POLL_INTERVAL, MAX_POLL_INTERVAL), 0.0, self._tracker
        is_idle = False
        while not self._leader.exited:
            pause = max(next(pauses), cost / MAX_POLL_FRACTION)
            with self._idle.until(tracker.has_run) if is_idle else trio.move_on_after(pause):
                return await self._leader.wait()
            # In its first second, a job that pauses is still measured often.
            is_settled = pause >= MAX_POLL_INTERVAL or len(self._sessions) > MANY_FAMILIES
            if not (is_idle := is_settled and not self.container_id and not tracker.has_run()):
                began = time.thread_time()
                await self.usage()
                cost = time.thread_time() - began
        return self._leader.exited

    async def signal(self, number: int) -> None:
        self._leader.signal(number)

    async def freeze(self, frozen: bool) -> None:
        self._frozen = frozen
        await self._tracker.freeze(frozen)

    async def usage(self) -> Usage:
        seen = self._tracker.measure()
        self._record_usage(seen._replace(handles_sigterm=self._leader.handles(SIGTERM)))
        if self.container_id:
            self._record_usage(docker_usage(self.container_id))
        if self._usage.out_of_memory or self._usage.too_many_processes:
            self._tracker.kill()
        return self._usage._replace(processes=seen.processes)

    async def attach(
        self, spec: ProcessSpec, terminal: TerminalSize | None, *, nested: bool
    ) -> RealAttachedProcess:
        inside = await self._find_contained() if nested else None
        if self._leader.exited or self._frozen:
            raise CannotPrepare(errno.EAGAIN, "it is suspended" if self._frozen else "it has ended")
        attached, after = RealAttachedProcess(terminal, spec.user), []
        before = [self._join_step(), *([self._namespace.join_step()] if self._namespace else [])]
        with contextlib.ExitStack() as opened, contextlib.ExitStack() as on_failure:
            opened.callback(attached.close_child_ends)
            on_failure.callback(attached.close_streams)
            if inside:
                try:
                    environment = {**inside.environ(), **spec.environment}
                    after.append(enter_container_step(inside.pid, opened))
                except (OSError, psutil.Error) as error:
                    raise CannotPrepare(0, f"cannot look into its container: {error}") from None
                spec = dataclasses.replace(spec, environment=environment)
            process = self._spawn(spec, attached.child_ends, before, after + attached.last_steps)
            on_failure.pop_all()
        attached.child = Child(process, self._tracker.reaped)
        self._register(process.pid)
        return attached

    async def kill(self) -> None:
        if not self._is_closed:
            self._tracker.kill()

    async def close(self) -> Usage:
        if self._is_closed:
            return self._usage
        if not self._leader.exited:
            await self.kill()
            with contextlib.suppress(ExitStatusLost):
                await self._leader.wait()
        await self._on_close()
        await self._tracker.empty()
        self._record_usage(self._tracker.measure(empty=True))
        self._discard()
        return self._usage

    async def _find_contained(self) -> psutil.Process | None:
        """None only if the family has ended. The container may still be starting."""
        with trio.move_on_after(CONTAINER_START_TIMEOUT):
            for pause in backoff(0.02, 0.5):
                if self._leader.exited:
                    return None
                if member := contained_member(self._tracker.members()):
                    return member
                await trio.sleep(pause)
        raise CannotPrepare(errno.ESRCH, "no process is running in its container")

    def _join_step(self) -> PreExecStep:
        return PreExecStep("enter the job's cgroup", self._tracker.join)

    def _spawn(
        self,
        spec: ProcessSpec,
        streams: Sequence[int],
        before: Sequence[PreExecStep] = (),
        after: Sequence[PreExecStep] = (),
    ) -> "subprocess.Popen[bytes]":
        marked = dataclasses.replace(spec, environment={**spec.environment, MARKER: self._marker})
        if spec.limits.cores and sys.platform == "linux":
            usable = sorted(os.sched_getaffinity(0))
            cores = {usable[n % len(usable)] for n in spec.limits.cores}
            bind = PreExecStep("bind to its cores", lambda: os.sched_setaffinity(0, cores))
            after = [*after, bind]
        with tagging(self._tag):
            return spawn(marked, streams, before, after)

    def _register(self, pid: int) -> None:
        self._own_sessions.append(pid)
        self._sessions.add(pid)
        self._tracker.started(pid)

    def _reaped(self, used: resource.struct_rusage) -> None:
        self._tracker.reaped(used)
        # This shows a peak between two polls, but it includes mapped files.
        peak = own_peak_kib(used) if self._usage.mapped_files_kib < FEW_MAPPED_KIB else 0
        self._record_usage(Usage(used.ru_utime, used.ru_stime, peak))

    def _record_usage(self, seen: Usage) -> None:
        self._usage = Usage._make(map(max, self._usage, seen))

    def _discard(self) -> None:
        self._is_closed = True
        self._sessions.difference_update(self._own_sessions)
        self._tracker.discard()
        if self._namespace:
            self._namespace.close()
