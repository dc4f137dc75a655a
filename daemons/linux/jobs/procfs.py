"""Cheap questions to /proc about processes, and the tag that tells whose they are.

A tag is a number that every process of a family inherits, whether it forks, starts a session or
clears its environment. It is kept as the soft limit RLIMIT_LOCKS, which Linux no longer enforces.
"""

import contextlib
import os
import resource
import sys
from collections.abc import Iterator
from typing import NamedTuple

import psutil

HAS_TAGS = sys.platform == "linux"
_RLIMIT_LOCKS = 10
_PF_EXITING = 4


class ProcessStat(NamedTuple):
    parent: int
    session: int
    is_exiting: bool
    started: int
    """In clock ticks since boot. With the pid, it names one process for good."""


def stat_of(pid: int) -> ProcessStat | None:
    """None if the process is gone, or this is not Linux. A zombie is not gone."""
    if fields := _read(f"/proc/{pid}/stat").rpartition(b")")[2].split():
        is_exiting = bool(int(fields[6]) & _PF_EXITING)
        return ProcessStat(int(fields[1]), int(fields[3]), is_exiting, int(fields[19]))
    return None


def activity_of(pid: int) -> list[bytes]:
    """Its page faults and CPU time. Empty if that cannot be told."""
    return _read(f"/proc/{pid}/stat").rpartition(b")")[2].split()[7:15]


def children_of(pid: int) -> list[int]:
    """Those that its main thread has started or inherited."""
    if os.path.exists(path := f"/proc/{pid}/task/{pid}/children"):
        return list(map(int, _read(path).split()))
    with contextlib.suppress(psutil.Error):
        return [child.pid for child in psutil.Process(pid).children()]  # reads all of /proc
    return []


def descendants_of(pid: int) -> list[int]:
    if not os.path.exists("/proc/thread-self/children"):
        with contextlib.suppress(psutil.Error):
            return [child.pid for child in psutil.Process(pid).children(recursive=True)]
        return []
    found = [pid]
    for parent in found:
        with contextlib.suppress(OSError):
            for thread in os.listdir(f"/proc/{parent}/task"):
                found += map(int, _read(f"/proc/{parent}/task/{thread}/children").split())
    return found[1:]


@contextlib.contextmanager
def tagging(tag: int) -> Iterator[None]:
    """A process that is started within this block carries the tag."""
    if not HAS_TAGS or (before := resource.getrlimit(_RLIMIT_LOCKS))[1] != resource.RLIM_INFINITY:
        yield
        return
    resource.setrlimit(_RLIMIT_LOCKS, (tag, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(_RLIMIT_LOCKS, before)


def tag_of(pid: int) -> int:
    """Negative if it has none."""
    try:
        return resource.prlimit(pid, _RLIMIT_LOCKS)[0]
    except PermissionError:
        words = _read(f"/proc/{pid}/limits").partition(b"Max file locks")[2].split()
        return int(words[0]) if words and words[0].isdigit() else -1
    except (AttributeError, OSError):
        return -1


def boot_id() -> bytes:
    return _read("/proc/sys/kernel/random/boot_id") or b"%d" % psutil.boot_time()


def _read(path: str) -> bytes:
    try:
        file = os.open(path, os.O_RDONLY)
    except OSError:
        return b""
    try:
        return b"".join(iter(lambda: os.read(file, 1 << 16), b""))
    except OSError:
        return b""
    finally:
        os.close(file)
