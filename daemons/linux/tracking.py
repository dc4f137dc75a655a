"""Two ways to know a family's members: a cgroup or, failing that, the process tree."""

import contextlib
import os
import signal
import sys
from collections.abc import Iterator
from typing import Protocol

import psutil
import trio

from ..core.tasks import backoff
from .accounts import libc
from .cgroups import Cgroup

MARKER = "MINICONDOR_FAMILY"
"""Names the pool process that started a job, for when that process is dead and cannot say."""
_PR_SET_CHILD_SUBREAPER = 36


class Tracker(Protocol):
    def starting(self) -> contextlib.AbstractContextManager[None]:
        """A process that is started within this block belongs to the family."""

    def members(self) -> list[psutil.Process]: ...

    def cpu_seconds(self) -> tuple[float, float]: ...

    def freeze(self, frozen: bool) -> None: ...

    def kill(self) -> None: ...

    async def empty(self) -> None: ...

    def discard(self) -> None: ...


class CgroupTracker:
    def __init__(self, leaf: Cgroup, home: Cgroup) -> None:
        self._leaf = leaf
        self._home = home

    @contextlib.contextmanager
    def starting(self) -> Iterator[None]:
        # Stepping in and out ourselves lets the job be vforked, at a quarter of a fork's cost.
        self._leaf.enter()
        try:
            yield
        finally:
            self._home.enter()

    def members(self) -> list[psutil.Process]:
        found = []
        for pid in self._leaf.pids():
            with contextlib.suppress(psutil.Error):
                found.append(psutil.Process(pid))
        return found

    def cpu_seconds(self) -> tuple[float, float]:
        counters = self._leaf.counters("cpu.stat")
        return counters["user_usec"] / 1e6, counters["system_usec"] / 1e6

    def freeze(self, frozen: bool) -> None:
        # The freezer only keeps them from forking meanwhile: `ps` would not show them as stopped.
        self._leaf.write("cgroup.freeze", "1")
        signal_all(self.members(), signal.SIGSTOP if frozen else signal.SIGCONT)
        self._leaf.write("cgroup.freeze", "0")

    def kill(self) -> None:
        self._leaf.kill()

    async def empty(self) -> None:
        await self._leaf.empty()

    def discard(self) -> None:
        self._leaf.remove()


class TreeTracker:
    """As a subreaper we inherit every orphan, so all our descendants are somebody's members.

    Each family starts a session. A descendant is ours unless it is in a sibling's.
    """

    def __init__(self, sessions: set[int]) -> None:
        self.leader = 0
        self._sessions = sessions
        self._cpu = (0.0, 0.0)

    @contextlib.contextmanager
    def starting(self) -> Iterator[None]:
        if sys.platform == "linux":
            libc.prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
        yield

    def members(self) -> list[psutil.Process]:
        siblings = self._sessions - {self.leader}
        found: list[psutil.Process] = []
        for child in psutil.Process().children():
            with contextlib.suppress(OSError, psutil.Error):
                if os.getsid(child.pid) in siblings:
                    continue
                if child.pid == self.leader or not os.waitpid(child.pid, os.WNOHANG)[0]:
                    found += child, *child.children(recursive=True)
        return found

    def cpu_seconds(self) -> tuple[float, float]:
        user = system = 0.0
        for member in self.members():
            with contextlib.suppress(psutil.Error):
                times = member.cpu_times()
                user += times.user + times.children_user
                system += times.system + times.children_system
        self._cpu = max(self._cpu, (user, system), key=sum)
        return self._cpu

    def freeze(self, frozen: bool) -> None:
        signal_all(self.members(), signal.SIGSTOP if frozen else signal.SIGCONT)

    def kill(self) -> None:
        signal_all(self.members(), signal.SIGKILL)

    async def empty(self) -> None:
        pauses = backoff(0.001, 0.5)
        while members := self.members():
            signal_all(members, signal.SIGKILL)
            await trio.sleep(next(pauses))

    def discard(self) -> None:
        self._sessions.discard(self.leader)


def signal_all(processes: list[psutil.Process], number: int) -> None:
    for process in processes:
        with contextlib.suppress(psutil.Error):
            process.send_signal(number)


async def kill_strays(marker: str) -> None:
    """Kill the processes that carry a dead starter's marker, and their descendants."""
    pauses = backoff(0.005, 0.5)
    while True:
        strays: list[psutil.Process] = []
        for process in psutil.process_iter(["environ"]):
            if (process.info["environ"] or {}).get(MARKER) == marker:
                with contextlib.suppress(psutil.Error):
                    strays += process, *process.children(recursive=True)
        if not strays:
            return
        signal_all(strays, signal.SIGKILL)
        await trio.sleep(next(pauses))
