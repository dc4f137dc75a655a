"""Two ways to know a family's members: a cgroup or, failing that, the process tree."""

import contextlib
import os
import resource
import signal
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Protocol

import psutil
import trio

from ...host.process_families import Limits, Usage
from ...tasks import backoff
from ..accounts import libc
from .cgroups import ParentCgroup
from .procfs import HAS_TAGS, activity_of, children_of, descendants_of, stat_of, tag_of
from .usage import cgroup_usage, cpu_seconds, sampled_usage

MARKER = "MINICONDOR_FAMILY"
"""Names the daemon that started a job, so the job can be found after that daemon dies."""
_PR_SET_CHILD_SUBREAPER = 36
_CPU_PERIOD = 100_000
_MIN_ENTER_MIB = 128
"""The starter could be OOM-killed in a leaf with less memory, so it never enters one."""
_SUSPEND_TIMEOUT = 0.5


class Tracker(Protocol):
    can_inherit: bool
    """Whether `inherited` may be used. If not, the first process must `join` after its fork."""

    def inherited(self) -> contextlib.AbstractContextManager[None]:
        """A process that is started within this block belongs to the family."""

    def join(self) -> None:
        """Called in a forked child."""

    def started(self, pid: int) -> None:
        """Register a child that the caller will wait for."""

    def reaped(self, used: resource.struct_rusage) -> None: ...

    def measure(self, *, empty: bool = False) -> Usage: ...

    def has_run(self) -> bool:
        """Since it was last measured. This is much cheaper than measuring."""

    async def freeze(self, frozen: bool) -> None: ...

    def members(self) -> list[psutil.Process]: ...

    def kill(self) -> None: ...

    async def empty(self) -> None: ...

    def discard(self) -> None: ...


class CgroupTracker:
    def __init__(self, parent: ParentCgroup, name: str, limits: Limits) -> None:
        self._leaf = leaf = parent.cgroup.make_child(name)
        self._home = parent.home
        self._counts_memory = "memory" in parent.controllers
        self._limits_memory = self._counts_memory and limits.memory_mib > 0
        self._polled_limits = limits
        self._cpu = (-1.0, -1.0)
        self.can_inherit = True
        if self._limits_memory:
            leaf.write("memory.max", limits.memory_mib << 20)
            with contextlib.suppress(FileNotFoundError):  # a kernel that counts no swap
                leaf.write("memory.swap.max", limits.swap_mib << 20)
            self.can_inherit = limits.memory_mib >= _MIN_ENTER_MIB
        if limits.cpus and "cpu" in parent.controllers:
            leaf.write("cpu.weight", min(100 * limits.cpus, 10_000))
            if limits.cpus_are_cap:
                leaf.write("cpu.max", f"{limits.cpus * _CPU_PERIOD} {_CPU_PERIOD}")
        if limits.processes and "pids" in parent.controllers:
            leaf.write("pids.max", limits.processes)
            self._polled_limits, self.can_inherit = limits._replace(processes=0), False

    @contextlib.contextmanager
    def inherited(self) -> Iterator[None]:
        # Stepping in and out ourselves lets the job be vforked, at half the cost of clone3.
        self._leaf.enter()
        try:
            yield
        finally:
            self._home.enter()

    def join(self) -> None:
        self._leaf.enter()

    def started(self, pid: int) -> None:
        if self._limits_memory:  # only now that we have stepped out
            self._leaf.write("memory.oom.group", 1)

    def reaped(self, used: resource.struct_rusage) -> None:
        """The kernel has counted it."""

    def measure(self, *, empty: bool = False) -> Usage:
        user, system = self._cpu = cpu_seconds(self._leaf)
        members, limits = [] if empty else self.members(), self._polled_limits
        if self._counts_memory:
            too_many = 0 < limits.processes < len(members)
            seen = cgroup_usage(self._leaf)
            return seen._replace(processes=len(members), too_many_processes=too_many)
        return sampled_usage(members, limits)._replace(user_seconds=user, system_seconds=system)

    def has_run(self) -> bool:
        with contextlib.suppress(OSError):
            return cpu_seconds(self._leaf) != self._cpu
        return True

    def members(self) -> list[psutil.Process]:
        return _processes(filter(None, self._leaf.pids()))

    async def freeze(self, frozen: bool) -> None:
        # The freezer cannot be resisted, but only a signal makes `ps` show them as stopped.
        signal_all(members := self.members(), signal.SIGSTOP if frozen else signal.SIGCONT)
        with trio.move_on_after(_SUSPEND_TIMEOUT):
            while frozen and not all(map(_has_stopped, members)):
                await trio.sleep(0.005)
        self._leaf.write("cgroup.freeze", int(frozen))

    def kill(self) -> None:
        self._leaf.kill()

    async def empty(self) -> None:
        await self._leaf.empty()

    def discard(self) -> None:
        self._leaf.remove()


class TreeTracker:
    """As a subreaper we inherit every orphan, so all our descendants are somebody's members.

    Whatever we start begins a session. An orphan is this family's if it has the family's tag, is
    in one of its sessions, or can be nobody else's. An adopted family is under `reapers` instead.
    """

    can_inherit = True

    def __init__(
        self, sessions: set[int], tag: int, limits: Limits, reapers: Sequence[int]
    ) -> None:
        self._all_sessions = sessions
        self._own_sessions: set[int] = set()
        self._tag = tag
        self._limits = limits
        self._reapers = [(pid, stat.started) for pid in reapers if (stat := stat_of(pid))]
        self._is_adopted = bool(reapers)
        self._reaped_cpu = (0.0, 0.0)
        self._activity: dict[int, list[bytes]] = {}
        become_subreaper()

    def inherited(self) -> contextlib.AbstractContextManager[None]:
        return contextlib.nullcontext()

    def join(self) -> None:
        """Being our child is enough."""

    def started(self, pid: int) -> None:
        self._own_sessions.add(pid)
        self._activity = {}  # no known member's activity would show this one

    def reaped(self, used: resource.struct_rusage) -> None:
        user, system = self._reaped_cpu
        self._reaped_cpu = user + used.ru_utime, system + used.ru_stime

    def measure(self, *, empty: bool = False) -> Usage:
        members = [] if empty else self.members()
        self._activity = {member.pid: activity_of(member.pid) for member in members}
        user, system = self._reaped_cpu
        for member in members:
            with contextlib.suppress(psutil.Error):
                times = member.cpu_times()
                user += times.user + times.children_user
                system += times.system + times.children_system
        return sampled_usage(members, self._limits)._replace(
            user_seconds=user, system_seconds=system
        )

    def has_run(self) -> bool:
        known = self._activity.items()
        return not known or any(not seen or activity_of(pid) != seen for pid, seen in known)

    def members(self) -> list[psutil.Process]:
        others = self._all_sessions - self._own_sessions
        roots = [
            pid
            for pid in set(children_of(os.getpid())) - others
            if (not others or self._is_member(pid)) and not self._reap_orphan(pid)
        ]
        if self._is_adopted:
            roots += filter(self._is_tagged, set(self._adopted_candidates()) - others)
        return _running_trees(roots)

    def _adopted_candidates(self) -> list[int]:
        """If a watchdog has gone, its children may be anywhere."""
        alive = [
            pid for pid, when in self._reapers if (stat := stat_of(pid)) and stat.started == when
        ]
        if len(alive) < max(2, len(self._reapers)):  # one of them is our own
            return psutil.pids()
        return [child for pid in alive for child in children_of(pid)]

    def _is_tagged(self, pid: int) -> bool:
        return tag_of(pid) == self._tag

    def _is_member(self, pid: int) -> bool:
        with contextlib.suppress(OSError):
            return self._is_tagged(pid) or os.getsid(pid) in self._own_sessions
        return False

    def _reap_orphan(self, pid: int) -> bool:
        if pid in self._own_sessions:
            return False
        with contextlib.suppress(ChildProcessError):
            pid, _, used = os.wait4(pid, os.WNOHANG)
            if pid:
                self.reaped(used)
        return bool(pid)

    async def freeze(self, frozen: bool) -> None:
        signal_all(self.members(), signal.SIGSTOP if frozen else signal.SIGCONT)

    def kill(self) -> None:
        signal_all(self.members(), signal.SIGKILL)

    async def empty(self) -> None:
        await _kill_until_gone(self.members, first_pause=0.001)

    def discard(self) -> None:
        """Reap the members that the last kill left as zombies."""
        self.members()


def become_subreaper() -> bool:
    """Inherit the orphans among our descendants, if this system allows it."""
    return sys.platform == "linux" and not libc.prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def _is_running(process: psutil.Process) -> bool:
    with contextlib.suppress(psutil.Error):
        return process.status() != psutil.STATUS_ZOMBIE or process.num_threads() > 1
    return False


def _processes(pids: Iterable[int]) -> list[psutil.Process]:
    found = []
    for pid in pids:
        with contextlib.suppress(psutil.Error):
            found.append(psutil.Process(pid))
    return found


def _running(pids: Iterable[int]) -> list[psutil.Process]:
    return list(filter(_is_running, _processes(pids)))


def _running_trees(roots: list[int]) -> list[psutil.Process]:
    return _running({pid for root in roots for pid in (root, *descendants_of(root))})


def _has_stopped(process: psutil.Process) -> bool:
    with contextlib.suppress(psutil.Error):
        return process.status() in (psutil.STATUS_STOPPED, psutil.STATUS_ZOMBIE)
    return True


def signal_all(processes: list[psutil.Process], number: int) -> None:
    for process in processes:
        with contextlib.suppress(psutil.Error):
            process.send_signal(number)


async def kill_descendants(subreaper: int) -> None:
    await _kill_until_gone(lambda: _running(descendants_of(subreaper)))


async def kill_marked(marker: str) -> None:
    """Kill the processes whose marker begins with this one, and their descendants."""

    def marked() -> list[psutil.Process]:
        roots = [
            process.pid
            for process in psutil.process_iter(["environ"])
            if f"{(process.info['environ'] or {}).get(MARKER)}.".startswith(f"{marker}.")
        ]
        return _running_trees(roots)

    await _kill_until_gone(marked)


async def kill_tagged(is_wanted: Callable[[int], bool], marker: str) -> None:
    """Kill the processes with such a tag and their descendants. Without tags, go by the marker."""

    def tagged() -> list[psutil.Process]:
        return _running_trees([pid for pid in psutil.pids() if is_wanted(tag_of(pid))])

    await (_kill_until_gone(tagged) if HAS_TAGS else kill_marked(marker))


async def _kill_until_gone(
    find: Callable[[], list[psutil.Process]], first_pause: float = 0.005
) -> None:
    pauses = backoff(first_pause, 0.5)
    while found := find() or find():  # one scan may miss a process whose parent just ended
        signal_all(found, signal.SIGKILL)
        await trio.sleep(next(pauses))
