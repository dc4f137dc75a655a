"""One running family: its first process, its limits, and the processes attached to it."""

import contextlib
import dataclasses
import errno
import resource
import time
from collections.abc import Awaitable, Callable, Sequence
from signal import SIGTERM

import psutil
import trio

from minicondor.wire.job_access import TerminalSize
from minicondor.wire.runs import Exited

from ...host.process_families import CannotPrepare, ProcessSpec, Usage
from ...tasks import backoff
from .attached_process import RealAttachedProcess
from .child_process import Child, Step, own_peak_kib, spawn
from .namespaces import MountNamespace, contained_member, enter_container_step
from .process_trackers import MARKER, Tracker
from .usage import docker_usage

MIN_POLL_INTERVAL, MAX_POLL_INTERVAL = 0.05, 1.0
MAX_POLL_SHARE = 0.02
"""The largest share of a core that is spent on polling a family."""
CONTAINER_START_TIMEOUT = 30.0
FEW_MAPPED_KIB = 32 << 10


class RealProcessFamily:
    def __init__(
        self,
        spec: ProcessSpec,
        streams: Sequence[int],
        tracker: Tracker,
        marker: str,
        on_close: Callable[[], Awaitable[None]],
        first_steps: Sequence[Step],
    ) -> None:
        self._tracker = tracker
        self._marker = marker
        self._on_close = on_close
        self._container = spec.container
        self._usage = Usage()
        self._frozen = False
        self._namespace = MountNamespace(spec.private, spec.user) if spec.private else None
        steps = [*first_steps, *([self._namespace.create_step()] if self._namespace else [])]
        try:
            if tracker.can_inherit and not steps:
                with tracker.inherited():
                    process = spawn(self._marked(spec), streams)
            else:
                process = spawn(self._marked(spec), streams, [self._join_step(), *steps])
        except BaseException:
            self._discard()
            raise
        self._leader = Child(process, self._reaped)
        tracker.started(process.pid)

    async def wait(self) -> Exited:
        pauses, cost = backoff(MIN_POLL_INTERVAL, MAX_POLL_INTERVAL), 0.0
        while True:
            with trio.move_on_after(max(next(pauses), cost / MAX_POLL_SHARE)):
                return await self._leader.wait()
            began = time.thread_time()
            await self.usage()
            cost = time.thread_time() - began

    async def signal(self, number: int) -> None:
        self._leader.signal(number)

    async def freeze(self, frozen: bool) -> None:
        self._frozen = frozen
        await self._tracker.freeze(frozen)

    async def usage(self) -> Usage:
        seen = self._tracker.measure()
        self._record_usage(seen._replace(handles_sigterm=self._leader.handles(SIGTERM)))
        if self._container:
            self._record_usage(docker_usage(self._container.id))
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
            process = spawn(
                self._marked(spec), attached.child_ends, before, after + attached.last_steps
            )
            on_failure.pop_all()
        attached.child = Child(process, self._tracker.reaped)
        self._tracker.started(process.pid)
        return attached

    async def kill(self) -> None:
        self._tracker.kill()

    async def close(self) -> Usage:
        if not self._leader.exited:
            self._tracker.kill()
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

    def _join_step(self) -> Step:
        return Step("enter the job's cgroup", self._tracker.join)

    def _marked(self, spec: ProcessSpec) -> ProcessSpec:
        return dataclasses.replace(spec, environment={**spec.environment, MARKER: self._marker})

    def _reaped(self, used: resource.struct_rusage) -> None:
        self._tracker.reaped(used)
        # This shows a peak between two polls, but it includes mapped files.
        peak = own_peak_kib(used) if self._usage.mapped_files_kib < FEW_MAPPED_KIB else 0
        self._record_usage(Usage(used.ru_utime, used.ru_stime, peak))

    def _record_usage(self, seen: Usage) -> None:
        self._usage = Usage._make(map(max, self._usage, seen))

    def _discard(self) -> None:
        self._tracker.discard()
        if self._namespace:
            self._namespace.close()
