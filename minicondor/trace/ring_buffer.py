"""Two files that all the processes of a host append lines to, and fill in turn.

They are emptied in place and never renamed, so a shadow that has become its job's owner can go on
using what it opened as root. A line is one write, so it outlasts a process killed just after.
"""

import contextlib
import fcntl
import os
import weakref
from pathlib import Path
from typing import NamedTuple

from minicondor.config import Config
from minicondor.config.log_files import TRACE_FILES
from minicondor.wire.trace import Marks

_NAME_LENGTH = 40
"""A file's current contents are identified by its first bytes, which hold a time of day."""


class Reading(NamedTuple):
    lines: bytes
    marks: Marks
    more: bool
    gap: bool


class RingBuffer:
    def __init__(self, folder: Path, limit: int) -> None:
        flags = os.O_RDWR | os.O_APPEND | os.O_CREAT
        self._files = [os.open(folder / name, flags, 0o600) for name in TRACE_FILES]
        for file in self._files:
            weakref.finalize(self, os.close, file)
        self._half = limit // 2
        first, second = map(_size, self._files)
        if first > self._half or 0 < second < first:
            self._files.reverse()

    @classmethod
    def of(cls, config: Config) -> "RingBuffer | None":
        limit = config.integer("MAX_TRACE_LOG")
        return cls(config.path("LOG"), limit) if limit > 0 else None

    def append(self, line: bytes) -> None:
        file = self._files[0]
        try:
            os.write(file, line)
            if os.lseek(file, 0, os.SEEK_CUR) > self._half:
                self._switch_files()
        except OSError:
            pass  # a full disk must not stop the daemon

    def read(self, marks: Marks, limit: int | None = None) -> Reading:
        """The whole lines after the marks, the older file's first, up to about `limit` bytes."""
        generations, lines, reached, more = self._generations(), b"", {}, False
        for name, file in generations:
            start = marks.get(name, 0)
            left = max(0, _size(file) - start)
            wanted = left if limit is None else 0 if more else min(left, limit - len(lines))
            data = os.pread(file, wanted, start)
            data = data[: data.rfind(b"\n") + 1]
            lines += data
            reached[name] = start + len(data)
            more |= wanted < left
        return Reading(lines, reached, more, gap=bool(marks) and not marks.keys() & reached.keys())

    def end(self) -> Marks:
        return {name: _size(file) for name, file in self._generations()}

    def _generations(self) -> list[tuple[str, int]]:
        named = ((os.pread(file, _NAME_LENGTH, 0).hex(), file) for file in self._files)
        return sorted((name, file) for name, file in named if name)

    def _switch_files(self) -> None:
        full, other = self._files
        # Whoever cannot have the lock is late: another process is emptying a file already.
        with contextlib.suppress(BlockingIOError):
            fcntl.flock(min(self._files), fcntl.LOCK_EX | fcntl.LOCK_NB)
            if min(_size(full), _size(other)) > self._half:
                os.ftruncate(other, 0)
            fcntl.flock(min(self._files), fcntl.LOCK_UN)
        self._files.reverse()


def _size(file: int) -> int:
    return os.fstat(file).st_size
