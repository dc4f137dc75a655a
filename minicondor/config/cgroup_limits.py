"""The cgroups that this process is in, and the limits that they put on it."""

import contextlib
import math
import os
from collections.abc import Iterator
from typing import NamedTuple

_PROCESS = "/proc/self"


class Cgroup(NamedTuple):
    """A cgroup: where its hierarchy is mounted, and its path below that."""

    mount: str
    name: str

    @property
    def path(self) -> str:
        return f"{self.mount}{self.name}".rstrip("/")

    def upwards(self) -> Iterator[str]:
        parts = self.name.rstrip("/").split("/")
        return (self.mount + "/".join(parts[:depth]) for depth in range(len(parts), 0, -1))


class CgroupLimits(NamedTuple):
    cpus: float = math.inf
    memory_bytes: float = math.inf


def own_cgroups(process: str = _PROCESS) -> dict[str, Cgroup]:
    """By controller for cgroup v1, and under the empty name for v2. Empty off Linux."""
    names = {}
    for line in _read(f"{process}/cgroup").splitlines():
        _, controllers, name = line.split(":", 2)
        names.update(dict.fromkeys(controllers.split(","), name))
    places = {}
    for line in _read(f"{process}/mountinfo").splitlines():
        if " - cgroup" in line:
            _, _, _, root, mount, *_, kind, _, options = line.split(" ")
            root = root.rstrip("/")
            for controller in [""] if kind == "cgroup2" else options.split(","):
                if controller in names and f"{names[controller]}/".startswith(f"{root}/"):
                    places[controller] = Cgroup(mount, names[controller][len(root) :])
    return places


def cgroup_limits(process: str = _PROCESS) -> CgroupLimits:
    """The tightest limits on the way up, as set by a container, systemd or a batch system."""
    places = own_cgroups(process)

    def folders(controller: str) -> Iterator[str]:
        return places[controller].upwards() if controller in places else iter(())

    memory = [_read(f"{folder}/memory.max") for folder in folders("")]
    memory += (_read(f"{folder}/memory.limit_in_bytes") for folder in folders("memory"))
    quotas = [_read(f"{folder}/cpu.max").split() for folder in folders("")]
    quotas += (
        [_read(f"{folder}/cpu.cfs_{name}_us") for name in ("quota", "period")]
        for folder in folders("cpu")
    )
    cpus = [int(quota[0]) / int(quota[1]) for quota in quotas if quota and quota[0].isdigit()]
    sizes = [int(size) for size in memory if size.isdigit()]
    return CgroupLimits(min(cpus, default=math.inf), min(sizes, default=math.inf))


def _read(path: str) -> str:
    with contextlib.suppress(OSError), open(path, "rb", buffering=0) as file:
        return os.fsdecode(file.readall()).strip()
    return ""
