"""Finding the cgroup under which this pool may make its own.

    BASE                            where the pool was started
      minicondor.daemons            the pool's processes, if BASE had to be emptied
      minicondor.POOL.starter.ID    one for each process that starts families
        family1                     a leaf for each family, with its limits

The kernel lets a cgroup either hold processes or pass controllers on, never both.
"""

import contextlib
import os
from typing import NamedTuple

import psutil

from minicondor.config import Config
from minicondor.config.cgroup_limits import own_cgroups

from ...host.process_families import CgroupSupport
from .cgroups import Cgroup

DAEMONS = "minicondor.daemons"


class NoCgroup(Exception):
    pass


class Branch(NamedTuple):
    """The cgroup that holds one process's families."""

    cgroup: Cgroup
    controllers: frozenset[str]
    home: Cgroup
    """Where the process itself lives."""


def take_controllers(config: Config) -> None:
    """If only those who started us share our cgroup, step aside and enable its controllers."""
    with contextlib.suppress(NoCgroup, OSError, psutil.Error):
        base, _ = _base_and_home(config)
        offered = base.controllers()
        if offered <= set(base.read("cgroup.subtree_control").split()):
            return
        if base.has("cgroup.type"):  # the root has none, and may do both
            residents = base.own_pids()
            if not set(residents) <= {os.getpid(), *(p.pid for p in psutil.Process().parents())}:
                return
            daemons = base.make_child(DAEMONS)
            for pid in residents:
                daemons.write("cgroup.procs", pid)
        base.enable_for_children(offered)


def branch_path(config: Config, name: str) -> str:
    prefix = config.text("BASE_CGROUP").strip("/").replace("/", ".")
    return f"{_base_and_home(config)[0].path}/{prefix}.{name}"


def make_branch(config: Config, name: str) -> Branch:
    base, home = _base_and_home(config)
    cgroup = Cgroup(branch_path(config, name))
    try:
        os.makedirs(cgroup.path, exist_ok=True)
        if cgroup.read("cgroup.type").strip() != "domain":
            raise NoCgroup(f"the cgroup {base.path} is threaded")
        cgroup.enable_for_children(controllers := cgroup.controllers())
    except (OSError, NoCgroup) as error:
        with contextlib.suppress(OSError):
            cgroup.remove()
        why = getattr(error, "strerror", error)
        raise NoCgroup(f"cannot make a cgroup under {base.path}: {why}") from None
    return Branch(cgroup, controllers, home)


def cgroup_support(config: Config, name: str) -> CgroupSupport:
    """As found by trying."""
    try:
        branch = make_branch(config, name)
    except NoCgroup as error:
        return CgroupSupport(obstacle=str(error))
    branch.cgroup.remove()
    base, obstacle = _base_and_home(config)[0], ""
    if missing := {"memory", "cpu", "pids"} - branch.controllers:
        if missing & base.controllers():
            obstacle = f"other programs share the cgroup {base.path}"
        elif missing & own_cgroups().keys():
            obstacle = "this host gives its controllers to cgroup v1"
        else:
            obstacle = f"the cgroup {base.path} was not given {', '.join(sorted(missing))}"
    return CgroupSupport(True, branch.controllers, obstacle)


def _base_and_home(config: Config) -> tuple[Cgroup, Cgroup]:
    if not config.text("BASE_CGROUP"):
        raise NoCgroup("BASE_CGROUP is empty")
    if not (place := own_cgroups().get("")):
        raise NoCgroup("this host has no cgroup v2")
    base = place.path.removesuffix(f"/{DAEMONS}")
    for path in (base, f"{base}/cgroup.procs", f"{place.path}/cgroup.procs"):
        if not os.access(path, os.W_OK):
            raise NoCgroup(f"the cgroup {base} is not ours to write")
    return Cgroup(base), Cgroup(place.path)
