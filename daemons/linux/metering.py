"""What a family uses: as the kernel counts it, or as far as looking at its processes shows."""

import contextlib

import psutil

from minicondor.config.own_cgroup import own_places

from ..core.families import Limits, Usage
from .cgroups import Cgroup

_CANNOT_BE_DROPPED = ("Pss_Anon:", "Pss_Shmem:", "SwapPss:")
_ENGINES_CGROUPS = ("system.slice/docker-{}.scope", "docker/{}")


def cpu_seconds(cgroup: Cgroup) -> tuple[float, float]:
    counters = cgroup.counters("cpu.stat")
    return counters["user_usec"] / 1e6, counters["system_usec"] / 1e6


def counted_by_kernel(cgroup: Cgroup) -> Usage:
    """Cached files are left out of the peak, since the kernel drops them when it needs to."""
    try:
        peak = int(cgroup.read("memory.peak"))
    except FileNotFoundError:  # before Linux 5.19
        peak = int(cgroup.read("memory.current"))
    events = cgroup.counters("memory.events")
    # A kill with no `oom` here is the whole machine running short, which is not the job's doing.
    if killed := bool(events["oom"] and events["oom_kill"]):
        peak = max(peak, int(cgroup.read("memory.max").replace("max", "0")))
    else:
        stat = cgroup.counters("memory.stat")
        peak -= stat["file"] - stat["shmem"]
    return Usage(*cpu_seconds(cgroup), max(0, peak) >> 10, out_of_memory=killed)


def counted_for_docker(container_id: str) -> Usage:
    """Docker's daemon keeps a container in a cgroup of its own, for as long as it runs."""
    if place := own_places().get(""):
        for name in _ENGINES_CGROUPS:
            with contextlib.suppress(OSError):
                return counted_by_kernel(Cgroup(f"{place.mount}/{name.format(container_id)}"))
    return Usage()


def sampled(members: list[psutil.Process], limits: Limits) -> Usage:
    resident = {}
    for member in members:
        with contextlib.suppress(psutil.Error):
            resident[member.pid] = member.memory_info().rss >> 10
    total, allowed = sum(resident.values()), limits.memory_mib << 10
    if 0 < allowed < total:
        # That sum counts shared pages many times, and mapped files. A fair one is slower.
        total = sum(_own_share_kib(pid, rough) for pid, rough in resident.items())
    return Usage(
        peak_memory_kib=total,
        processes=len(members),
        out_of_memory=allowed > 0 and total > allowed + (limits.swap_mib << 10),
        too_many_processes=0 < limits.processes < len(members),
    )


def _own_share_kib(pid: int, rough: int) -> int:
    try:
        with open(f"/proc/{pid}/smaps_rollup") as file:
            sizes = [int(line.split()[1]) for line in file if line.startswith(_CANNOT_BE_DROPPED)]
    except OSError:
        with contextlib.suppress(psutil.Error):
            return min(rough, psutil.Process(pid).memory_info().rss >> 10)
        return 0
    return sum(sizes) if len(sizes) == len(_CANNOT_BE_DROPPED) else rough
