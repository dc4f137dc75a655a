"""Disks that are full, or whose writes fail or are torn.

Simulated daemons use real files. While some disk has a fault, the system calls that write are
replaced. They fail only for the tasks of a process on that disk's machine.
"""

import builtins
import contextlib
import errno
import io
import os
import random
import sqlite3
from collections.abc import Callable
from contextvars import ContextVar
from enum import Enum
from typing import Any, TypeVar
from unittest import mock

from .process_state import ProcessDead, ProcessState

T = TypeVar("T")
WRITE_FAULT_RATE = 0.3


class DiskFault(Enum):
    FULL = "is full"
    FAILING = "fails some writes"
    TEARING = "tears some writes"
    """Half of the bytes land. Then the next write fails, or the process dies."""


class Disk:
    """One machine's disk."""

    def __init__(self, rng: random.Random, record: Callable[[str], None]) -> None:
        self.fault: DiskFault | None = None
        self.watchers: list[Callable[[], None]] = []
        """Each is called after any work on the disk, as inotify would."""
        self._rng = rng
        self._record = record
        self._worker: ProcessState | None = None
        """Set during blocking work, in the middle of which a process may die."""
        self._torn_file: int | None = None

    def set_fault(self, fault: DiskFault | None) -> None:
        self.fault, self._torn_file = fault, None
        if fault and not _faulty:
            _replace_system_calls()
        (_faulty.add if fault else _faulty.discard)(self)
        if not _faulty:
            _replacements.close()

    def do(self, work: Callable[[], T], worker: ProcessState) -> T:
        try:
            return self._do(work, worker)
        finally:
            for watcher in self.watchers:
                watcher()

    def _do(self, work: Callable[[], T], worker: ProcessState) -> T:
        if not self.fault:
            return work()
        # SQLite makes its own system calls, and its commits are all or nothing.
        if isinstance(getattr(work, "__self__", None), sqlite3.Connection):
            try:
                self.check()
            except OSError as error:
                raise sqlite3.OperationalError(error.strerror) from None
        self._worker = worker
        try:
            return work()
        finally:
            self._worker = None

    def check(self, path: object = None) -> None:
        """Raises OSError if this write, sync or new file is to fail."""
        if self.fault is DiskFault.FULL:
            raise _error(errno.ENOSPC, path)
        if self.fault is DiskFault.FAILING and self._rng.random() < WRITE_FAULT_RATE:
            raise _error(errno.EIO, path)

    def write(self, real_write: Callable[[int, Any], int], file: int, data: Any) -> int:
        self.check()
        if self._torn_file == file:
            self._torn_file = None
            raise _error(errno.EIO, None)
        if self.fault is not DiskFault.TEARING or self._rng.random() >= WRITE_FAULT_RATE:
            return real_write(file, data)
        written = real_write(file, data[: len(data) // 2])
        if self._worker and self._rng.random() < 0.5:
            self._record("kill a process in the middle of a write")
            self._worker.end()
            raise ProcessDead
        self._torn_file = file
        return written


current_disk: ContextVar[Disk | None] = ContextVar("current_disk", default=None)
"""The disk of the running task's machine."""
_faulty: set[Disk] = set()
_replacements = contextlib.ExitStack()


def _replace_system_calls() -> None:
    real_write = os.write

    def write(file: int, data: Any) -> int:
        disk = current_disk.get()
        return disk.write(real_write, file, data) if disk else real_write(file, data)

    def is_new(path: Any) -> bool:
        return not (isinstance(path, int) or os.path.lexists(path))

    def opens_to_write(file: Any, mode: str = "r", *_: Any, **__: Any) -> bool:
        return mode[0] != "r" and is_new(file)

    _replacements.enter_context(mock.patch.object(os, "write", write))
    _guard(os, "fsync", lambda file: True)
    _guard(os, "mkdir", lambda path, *_, **__: is_new(path))
    _guard(os, "open", lambda path, flags, *_, **__: flags & os.O_CREAT and is_new(path))
    _guard(io, "open", opens_to_write)
    _guard(builtins, "open", opens_to_write)


def _guard(module: object, name: str, needs_room: Callable[..., object]) -> None:
    real = getattr(module, name)

    def guarded(*arguments: Any, **options: Any) -> Any:
        if (disk := current_disk.get()) and disk.fault and needs_room(*arguments, **options):
            disk.check(arguments[0])
        return real(*arguments, **options)

    _replacements.enter_context(mock.patch.object(module, name, guarded))


def _error(number: int, path: object) -> OSError:
    name = os.fspath(path) if isinstance(path, str | os.PathLike) else None
    return OSError(number, os.strerror(number), name)
