"""A job's first process after its starter has died.

The dead starter's watchdog inherits it. Before the watchdog reaps it, it writes the exit status
to a file, so at every moment either the process or that file exists.
"""

import contextlib
from collections.abc import Callable, Sequence
from pathlib import Path

import trio

from minicondor.wire.runs import Exited

from ...host.process_families import ExitStatusLost
from ...tasks import backoff
from ..process_exit import wait_for_exit
from .child_process import Leader, exited_with
from .claim_file import NO_STATUS, JobRecord
from .procfs import children_of, stat_of, tag_of


def save_exit(folder: Path, job: JobRecord) -> None:
    """The name holds it all, so that the file is whole or absent."""
    with contextlib.suppress(OSError):
        (folder / f"exit.{job.tag}.{job.pid}.{job.started}.{job.status}").touch()


def _saved_exits(folder: Path) -> dict[JobRecord, Path]:
    return {
        JobRecord._make(map(int, path.name.split(".")[1:])): path for path in folder.glob("exit.*")
    }


def find_leader(folder: Path, tag: int, watchdogs: Sequence[int]) -> JobRecord | None:
    """For a starter that died while starting the job: it is the oldest process with its tag."""
    found = [
        JobRecord(tag, pid, stat.started)
        for watchdog in watchdogs
        for pid in children_of(watchdog)
        if tag_of(pid) == tag and (stat := stat_of(pid))
    ]
    found += (job for job in _saved_exits(folder) if job.tag == tag)
    return min(found, key=lambda job: (job.started, job.pid), default=None)


class AdoptedChild(Leader):
    def __init__(
        self, job: JobRecord, folder: Path, watchdogs: Sequence[int], on_exit: Callable[[int], None]
    ) -> None:
        super().__init__(job.pid)
        self.exited = None if job.status == NO_STATUS else exited_with(job.status)
        self._job = job
        self._folder = folder
        self._watchdogs = watchdogs
        self._on_exit = on_exit

    async def wait(self) -> Exited:
        pauses = backoff(0.001, 0.5)
        if self._is_running():
            await wait_for_exit(self.pid, lambda: not self._is_running())
        while not self.exited:
            is_unreaped = self._is_child_of_watchdog()  # first, since its file precedes the reaping
            for job, path in _saved_exits(self._folder).items():
                if (job.pid, job.started) == (self.pid, self._job.started):
                    self._on_exit(job.status)
                    self.exited = exited_with(job.status)
                    path.unlink(missing_ok=True)
                    return self.exited
            if not is_unreaped:
                raise ExitStatusLost
            await trio.sleep(next(pauses))
        return self.exited

    def signal(self, number: int, *, group: bool = False) -> None:
        if self._is_running():  # it is not our child, so its pid may have been reused
            super().signal(number, group=group)

    def _is_child_of_watchdog(self) -> bool:
        stat = stat_of(self.pid)
        return bool(stat and stat.started == self._job.started and stat.parent in self._watchdogs)

    def _is_running(self) -> bool:
        stat = None if self.exited else stat_of(self.pid)
        return bool(stat and self._is_child_of_watchdog() and not stat.is_exiting)
