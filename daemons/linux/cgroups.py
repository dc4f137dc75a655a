"""cgroup v2, as far as it is needed to keep a family together."""

import contextlib
import os
import signal
from pathlib import Path

import trio

from ..core.tasks import backoff


class Cgroup:
    def __init__(self, path: Path) -> None:
        self.path = path

    @classmethod
    def current(cls) -> "Cgroup | None":
        try:
            lines = Path("/proc/self/cgroup").read_text().splitlines()
            mounts = [
                line.split() for line in Path("/proc/self/mountinfo").read_text().splitlines()
            ]
        except OSError:
            return None
        own = next((Path(line[3:]) for line in lines if line.startswith("0::")), None)
        for mount in mounts:
            if own and mount[mount.index("-") + 1] == "cgroup2" and own.is_relative_to(mount[3]):
                return cls(mount[4] / own.relative_to(mount[3]))
        return None

    def make_child(self, name: str) -> "Cgroup":
        (self.path / name).mkdir(exist_ok=True)
        return Cgroup(self.path / name)

    def write(self, name: str, text: str) -> None:
        file = os.open(f"{self.path}/{name}", os.O_WRONLY)
        try:
            os.write(file, text.encode())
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

    def enter(self) -> None:
        self.write("cgroup.procs", "0")

    def pids(self) -> list[int]:
        return [int(pid) for pid in self.read("cgroup.procs").split()]

    def kill(self) -> None:
        try:
            self.write("cgroup.kill", "1")
        except FileNotFoundError:  # before Linux 5.14
            for folder, _, _ in os.walk(self.path):
                for pid in Cgroup(Path(folder)).pids():
                    with contextlib.suppress(ProcessLookupError):
                        os.kill(pid, signal.SIGKILL)

    async def empty(self) -> None:
        pauses = backoff(0.001, 0.5)
        while self.counters("cgroup.events")["populated"]:
            self.kill()
            await trio.sleep(next(pauses))

    def remove(self) -> None:
        try:
            self.path.rmdir()
        except OSError:
            for folder, _, _ in os.walk(self.path, topdown=False):
                os.rmdir(folder)
