"""How much is left under each of the limits that this host puts on the pool."""

import contextlib
import os
import resource
import sys
from collections.abc import Iterator
from pathlib import Path

import psutil

from minicondor.config.cgroup_limits import own_cgroups

from ..host.interface import Headroom, Resource

_MEMORY_FILES = {
    "": ("memory.max", "memory.current", ""),
    "memory": ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),
}
"""For cgroup v2 and v1: the limit, the usage, and the prefix of the counters in memory.stat."""


def open_files_limit() -> int:
    limit = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    return sys.maxsize if limit == resource.RLIM_INFINITY else limit


def measure_headroom() -> list[Headroom]:
    """A limit that cannot be read is left out."""
    found: list[Headroom] = []
    for measure in (_own, _kernel, _cgroups, _ports):
        with contextlib.suppress(OSError, ValueError, IndexError, psutil.Error):
            found += measure()
    return found


def _own() -> Iterator[Headroom]:
    files = open_files_limit() - psutil.Process().num_fds()
    yield Headroom(Resource.FILES, files, "raise `ulimit -Hn`, and restart the pool")
    yield Headroom(Resource.MEMORY, psutil.virtual_memory().available >> 20, "free some")


def _kernel() -> Iterator[Headroom]:
    threads = int(Path("/proc/loadavg").read_text().split()[3].partition("/")[2])
    for name in ("pid_max", "threads-max"):
        limit = int(Path("/proc/sys/kernel", name).read_text())
        yield Headroom(Resource.PROCESSES, limit - threads, f"raise kernel.{name}")
    limit = resource.getrlimit(resource.RLIMIT_NPROC)[0]
    if os.getuid() and 0 <= limit < 2 * threads + 10_000:  # or counting is not worth its time
        free = limit - _threads_of(os.getuid())
        yield Headroom(Resource.PROCESSES, free, "raise `ulimit -Hu`, and restart the pool")


def _threads_of(uid: int) -> int:
    count = 0
    for pid in psutil.pids():
        with contextlib.suppress(OSError):
            if (status := os.stat(f"/proc/{pid}/task")).st_uid == uid:
                count += max(1, status.st_nlink - 2)
    return count


def _cgroups() -> Iterator[Headroom]:
    for controller, cgroup in own_cgroups().items():
        for folder in cgroup.upwards() if controller in ("pids", *_MEMORY_FILES) else ():
            # Either file may be missing, and "max" is no number.
            with contextlib.suppress(OSError, ValueError):
                free = _number(folder, "pids.max") - _number(folder, "pids.current")
                yield Headroom(Resource.PROCESSES, free, f"raise {folder}/pids.max (TasksMax)")
            with contextlib.suppress(OSError, ValueError, KeyError):
                limit, usage, prefix = _MEMORY_FILES[controller]
                free = _number(folder, limit) - _number(folder, usage)
                stat = dict(map(str.split, Path(folder, "memory.stat").read_text().splitlines()))
                cache = sum(int(stat[f"{prefix}{kind}_file"]) for kind in ("active", "inactive"))
                yield Headroom(Resource.MEMORY, (free + cache) >> 20, f"raise {folder}/{limit}")


def _ports() -> Iterator[Headroom]:
    low, high = map(int, Path("/proc/sys/net/ipv4/ip_local_port_range").read_text().split())
    in_use = int(Path("/proc/net/sockstat").read_text().partition("TCP: inuse")[2].split()[0])
    yield Headroom(Resource.PORTS, high - low - in_use, "widen net.ipv4.ip_local_port_range")


def _number(folder: str, name: str) -> int:
    return int(Path(folder, name).read_text())
