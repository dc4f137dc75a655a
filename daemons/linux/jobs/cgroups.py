"""Cgroups (v2), and finding the delegated one under which this pool may make its own.

    BASE                            where the pool was started
      minicondor.daemons            the pool's processes, if BASE had to be emptied
      minicondor.POOL.starter.ID    one for each process that starts families
        CLAIM.FAMILY                a leaf for each family, with its limits

The kernel lets a cgroup either hold processes or pass controllers on, never both.
"""

import contextlib
import os
import signal
from typing import NamedTuple

import psutil
import trio

from minicondor.config import Config
from minicondor.config.cgroup_limits import own_cgroups

from ...host.process_families import CgroupSupport
from ...tasks import backoff

DAEMONS = "minicondor.daemons"


class Cgroup:
    def __init__(self, path: str) -> None:
        self.path = path

    def make_child(self, name: str) -> "Cgroup":
        with contextlib.suppress(FileExistsError):
            os.mkdir(f"{self.path}/{name}")
        return Cgroup(f"{self.path}/{name}")

    def has(self, name: str) -> bool:
        return os.path.exists(f"{self.path}/{name}")

    def write(self, name: str, value: object) -> None:
        file = os.open(f"{self.path}/{name}", os.O_WRONLY)
        try:
            os.write(file, str(value).encode())
        finally:
            os.close(file)

    def read(self, name: str) -> str:
        file = os.open(f"{self.path}/{name}", os.O_RDONLY)
        try:
            return b"".join(iter(lambda: os.read(file, 1 << 16), b"")).decode()
        finally:
            os.close(file)

    def counters(self, name: str) -> dict[str, int]:
        words = self.read(name).split()
        return dict(zip(words[::2], map(int, words[1::2]), strict=True))

    def controllers(self) -> frozenset[str]:
        """Those that can limit this cgroup, of the ones we use."""
        return frozenset(self.read("cgroup.controllers").split()) & {"memory", "cpu", "pids"}

    def enable_for_children(self, controllers: frozenset[str]) -> None:
        """Let them limit its children. Unless it is the root, it must hold no process."""
        if controllers:
            self.write("cgroup.subtree_control", " ".join(f"+{name}" for name in controllers))

    def enter(self) -> None:
        self.write("cgroup.procs", 0)

    def own_pids(self) -> list[int]:
        return [int(pid) for pid in self.read("cgroup.procs").split()]

    def pids(self) -> list[int]:
        """Also of the cgroups below, which a job may have made."""
        found = []
        for folder, _, _ in os.walk(self.path):
            with contextlib.suppress(OSError):
                found += Cgroup(folder).own_pids()
        return found

    def kill(self) -> None:
        try:
            self.write("cgroup.kill", 1)
        except FileNotFoundError:  # before Linux 5.14
            for pid in filter(None, self.pids()):
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)

    async def empty(self) -> None:
        pauses = backoff(0.001, 0.5)
        while self.counters("cgroup.events")["populated"]:
            self.kill()
            await trio.sleep(next(pauses))

    def remove(self) -> None:
        try:
            os.rmdir(self.path)
        except OSError:
            for folder, _, _ in os.walk(self.path, topdown=False):
                os.rmdir(folder)


class NoCgroup(Exception):
    pass


class ParentCgroup(NamedTuple):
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


def parent_cgroup_path(config: Config, name: str) -> str:
    prefix = config.text("BASE_CGROUP").strip("/").replace("/", ".")
    return f"{_base_and_home(config)[0].path}/{prefix}.{name}"


def make_parent_cgroup(config: Config, name: str, earlier: Cgroup | None = None) -> ParentCgroup:
    base, home = _base_and_home(config)
    cgroup = earlier or Cgroup(parent_cgroup_path(config, name))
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
    return ParentCgroup(cgroup, controllers, home)


def cgroup_support(config: Config, name: str) -> CgroupSupport:
    """As found by trying."""
    try:
        parent = make_parent_cgroup(config, name)
    except NoCgroup as error:
        return CgroupSupport(obstacle=str(error))
    parent.cgroup.remove()
    base, obstacle = _base_and_home(config)[0], ""
    if missing := {"memory", "cpu", "pids"} - parent.controllers:
        if missing & base.controllers():
            obstacle = f"other programs share the cgroup {base.path}"
        elif missing & own_cgroups().keys():
            obstacle = "this host gives its controllers to cgroup v1"
        else:
            obstacle = f"the cgroup {base.path} was not given {', '.join(sorted(missing))}"
    return CgroupSupport(True, parent.controllers, obstacle)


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
