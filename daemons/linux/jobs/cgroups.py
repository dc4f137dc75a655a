"""One cgroup v2 folder."""

import contextlib
import os
import signal

import trio

from ...tasks import backoff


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
