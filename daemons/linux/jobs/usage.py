"""What a family uses: as the kernel counts it, or as polling its processes shows."""

import contextlib
from typing import NamedTuple

import psutil

from minicondor.config.cgroup_limits import own_cgroups

from ...host.process_families import Limits, Usage
from .cgroups import Cgroup

_RESIDENT = ("RssAnon:", "RssShmem:", "VmSwap:")
_PROPORTIONAL = ("Pss_Anon:", "Pss_Shmem:", "SwapPss:")
_ENGINES_CGROUPS = ("system.slice/docker-{}.scope", "docker/{}")


def cpu_seconds(cgroup: Cgroup) -> tuple[float, float]:
    counters = cgroup.counters("cpu.stat")
    return counters["user_usec"] / 1e6, counters["system_usec"] / 1e6


def cgroup_usage(cgroup: Cgroup) -> Usage:
    """The memory is what it holds now. The kernel's own peak includes page cache and slab."""
    stat, events = cgroup.counters("memory.stat"), cgroup.counters("memory.events")
    held = stat["anon"] + stat["shmem"]
    # A kill with no `oom` here is the whole machine running short, which is not the job's doing.
    if killed := bool(events["oom"] and events["oom_kill"]):
        held = max(held, int(cgroup.read("memory.max").replace("max", "0")))
    mapped = max(0, stat["file_mapped"] - stat["shmem"])
    return Usage(
        *cpu_seconds(cgroup), held >> 10, out_of_memory=killed, mapped_files_kib=mapped >> 10
    )


def docker_usage(container_id: str) -> Usage:
    """Docker's daemon keeps a container in a cgroup of its own, for as long as it runs."""
    if place := own_cgroups().get(""):
        for name in _ENGINES_CGROUPS:
            with contextlib.suppress(OSError):
                return cgroup_usage(Cgroup(f"{place.mount}/{name.format(container_id)}"))
    return Usage()


def sampled_usage(members: list[psutil.Process], limits: Limits) -> Usage:
    sizes = [_memory_of(member, may_share=len(members) > 1) for member in members]
    total, allowed = sum(size.own_kib for size in sizes), limits.memory_mib << 10
    return Usage(
        peak_memory_kib=total,
        processes=len(members),
        out_of_memory=allowed > 0 and total > allowed + (limits.swap_mib << 10),
        too_many_processes=0 < limits.processes < len(members),
        mapped_files_kib=max((size.mapped_files_kib for size in sizes), default=0),
    )


class _Memory(NamedTuple):
    own_kib: int = 0
    """What the kernel cannot simply drop."""
    mapped_files_kib: int = 0


def _memory_of(process: psutil.Process, *, may_share: bool) -> _Memory:
    if not (status := _sizes_kib(f"/proc/{process.pid}/status", (*_RESIDENT, "RssFile:"))):
        with contextlib.suppress(psutil.Error):  # macOS
            return _Memory(process.memory_info().rss >> 10)
        return _Memory()
    *own, mapped = status
    if may_share:  # slower, but a page that forked workers share counts once
        own = _sizes_kib(f"/proc/{process.pid}/smaps_rollup", _PROPORTIONAL) or own
    return _Memory(sum(own), mapped)


def _sizes_kib(path: str, labels: tuple[str, ...]) -> list[int]:
    """Empty unless the file has them all."""
    with contextlib.suppress(OSError, KeyError), open(path, errors="replace") as file:
        sizes = {words[0]: words[1] for words in map(str.split, file) if len(words) > 1}
        return [int(sizes[label]) for label in labels]
    return []
