"""One file for each process of a pool on this host, which that process keeps locked.

The kernel drops the lock when the process dies and tells anyone which pid holds it, so a record
is never stale and never names another process that was given the same pid. The file holds the
process's address. Its modification time is when, on the monotonic clock, its keep-alive runs out.
"""

import fcntl
import os
import sys
import time
from pathlib import Path
from typing import NamedTuple

from minicondor.atomic import locked_folder, replace_locked
from minicondor.config.pool_folder import PoolFolder, write_lock_holder

_SUFFIX = ".process"


class LiveProcess(NamedTuple):
    name: str
    pid: int
    address: str

    @property
    def daemon(self) -> str:
        return self.name.partition(".")[0]


def daemons_command(*arguments: object) -> list[str]:
    """How to run the program that knows the daemons, which no tool may import."""
    return [sys.executable, "-P", "-m", "minicondor.daemons.main", *map(str, arguments)]


def record_path(pool: PoolFolder, name: str) -> Path:
    return pool.run / (name + _SUFFIX)


def find_process(pool: PoolFolder, name: str) -> LiveProcess | None:
    """Never ask for your own name: closing the file would drop your lock."""
    try:
        with record_path(pool, name).open("rb") as file:
            pid = write_lock_holder(file)
            # A shadow's file is its user's, who may write anything there. No shadow listens.
            text = b"" if name.startswith("shadow.") else file.read()
    except (FileNotFoundError, NotADirectoryError):
        return None
    # A pid of 0 is out of our reach, and as a signal's target would mean our group.
    return LiveProcess(name, pid, text.decode().strip()) if pid else None


def recorded_names(pool: PoolFolder) -> list[str]:
    return sorted(path.name.removesuffix(_SUFFIX) for path in pool.run.glob("*" + _SUFFIX))


def live_processes(pool: PoolFolder) -> list[LiveProcess]:
    return [found for name in recorded_names(pool) if (found := find_process(pool, name))]


class ProcessRecord:
    """Raises BlockingIOError or PermissionError if a live process has the name."""

    def __init__(self, pool: PoolFolder, name: str) -> None:
        path = record_path(pool, name)
        self._file = os.open(path, os.O_RDWR | os.O_CREAT, 0o644)
        self.earlier_address = os.read(self._file, 256).decode(errors="replace").strip()
        try:
            _lock(self._file)
        except (BlockingIOError, PermissionError):
            # If a read lock can be had, only readers are in the way, and any user can be one.
            fcntl.lockf(old := self._file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            with locked_folder(pool.run):
                _check_not_replaced(old, path)
                self._file = replace_locked(path, _lock)
            os.close(old)
        _check_not_replaced(self._file, path)

    def publish(self, address: str) -> None:
        if os.pread(self._file, 256, 0).strip() != address.encode():
            os.pwrite(self._file, f"{address:255}\n".encode(), 0)

    def is_deleted(self) -> bool:
        return os.fstat(self._file).st_nlink == 0

    def give_to(self, uid: int) -> None:
        """Only a file's owner may set its times."""
        os.fchown(self._file, uid, -1)

    def promise(self, seconds: float) -> None:
        os.utime(self._file, (0, time.monotonic() + seconds))


def _lock(file: int) -> None:
    fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB)


def _check_not_replaced(file: int, path: Path) -> None:
    if not os.path.samestat(os.fstat(file), path.stat()):
        raise BlockingIOError(f"another process has just taken {path}")
