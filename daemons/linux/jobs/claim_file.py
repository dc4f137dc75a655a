"""A claim's journal on disk: `run/STARTER.claims/CLAIM`.

A header, which is rewritten in place, is followed by one line for each entry and an empty line.
Nothing is synced: the file must outlast a process, and is void after a reboot.
"""

import contextlib
import functools
import math
import os
import struct
import time
import zlib
from pathlib import Path
from typing import NamedTuple

import trio

from minicondor.config import PoolFolder

from ...host.process_families import SavedClaim
from .procfs import boot_id

_LEASE = struct.Struct("=dI")
"""When the lease expires on the monotonic clock, and a checksum of this boot's id."""
_JOB = struct.Struct("=qqqq")
_HEADER_SIZE = _LEASE.size + _JOB.size
NO_STATUS = -1


class JobRecord(NamedTuple):
    """The first process of the claim's job. Each field is written as soon as it is known."""

    tag: int = 0
    pid: int = 0
    started: int = 0
    status: int = NO_STATUS
    """As `wait` gives it."""


def claims_folder(pool: PoolFolder, starter: str) -> Path:
    return pool.run / f"{starter}.claims"


def claims_in(folder: Path) -> list[str]:
    try:
        return sorted(filter(str.isalnum, os.listdir(folder)))
    except OSError:
        return []


@functools.cache
def _this_boot() -> int:
    return zlib.crc32(boot_id())


class ClaimFile:
    def __init__(self, folder: Path, claim: str) -> None:
        self.folder = folder
        self.claim = claim
        self._path = f"{folder}/{claim}"
        self._file: int | None = None
        self._second_entry = self._end = 0

    def create(self, entry: bytes, deadline: float) -> None:
        self.folder.mkdir(mode=0o700, exist_ok=True)
        data = _lease_bytes(deadline) + _JOB.pack(*JobRecord()) + _line(entry) + b"\n"
        with open(draft := f"{self._path}.new", "wb") as file:
            file.write(data)
        os.rename(draft, self._path)

    def exists(self) -> bool:
        return os.path.exists(self._path)

    def expiry(self) -> float:
        """On the monotonic clock. Infinite if there is nothing left to guard."""
        with contextlib.suppress(OSError, struct.error), open(self._path, "rb", 0) as file:
            monotonic, boot = _LEASE.unpack(file.read(_LEASE.size))
            return float(monotonic) if boot == _this_boot() else math.inf
        return math.inf

    def is_valid(self) -> bool:
        return time.monotonic() < self.expiry() < math.inf

    def open(self) -> SavedClaim | None:
        if not self.is_valid():
            return None
        with contextlib.suppress(OSError), open(self._path, "r+b", 0) as file:
            data, entries, self._end = file.read(), [], _HEADER_SIZE
            for line in data[_HEADER_SIZE:].split(b"\n"):
                if _line(entry := line[8:]) != line + b"\n":  # the end, or a torn write
                    break
                entries.append(entry)
                self._end += len(line) + 1
            if entries:
                self._second_entry = _HEADER_SIZE + len(_line(entries[0]))
                self._file = os.dup(file.fileno())
                left = _LEASE.unpack_from(data)[0] - time.monotonic()
                return SavedClaim(trio.current_time() + left, entries)
        return None

    def append(self, entry: bytes, *, restart: bool = False) -> None:
        if self._second_entry:  # or it has been invalidated
            offset, line = self._second_entry if restart else self._end, _line(entry)
            self._write(line + b"\n", offset)
            self._end = offset + len(line)

    async def set_deadline(self, deadline: float) -> None:
        self._write(_lease_bytes(deadline), 0)

    def job(self) -> JobRecord:
        assert self._file is not None
        return JobRecord._make(_JOB.unpack(os.pread(self._file, _JOB.size, _LEASE.size)))

    def set_job(self, job: JobRecord) -> None:
        self._write(_JOB.pack(*job), _LEASE.size)

    def forget_job(self) -> None:
        self.set_job(JobRecord())

    def invalidate(self) -> None:
        self._second_entry = 0
        with contextlib.suppress(OSError):
            os.truncate(self._path, _HEADER_SIZE)

    def has_entries(self) -> bool:
        with contextlib.suppress(OSError):
            return os.path.getsize(self._path) > _HEADER_SIZE
        return False

    def is_unused(self) -> bool:
        """Whether it holds its first entry and no other, so that no job can have started."""
        with contextlib.suppress(OSError), open(self._path, "rb") as file:
            file.seek(_HEADER_SIZE)
            return bool(file.readline()) and file.readline() == b"\n"
        return False

    def can_resume(self) -> bool:
        return self.has_entries() and self.is_valid()

    def remove(self) -> None:
        with contextlib.suppress(OSError):
            os.unlink(self._path)
        if self._file is not None:
            os.close(self._file)
            self._file = None

    def _write(self, data: bytes, offset: int) -> None:
        """A journal that misses a write would mislead the next starter, so it is emptied."""
        if self._file is None:
            return
        with contextlib.suppress(OSError):
            if os.pwrite(self._file, data, offset) == len(data):
                return
        self.invalidate()


def _line(entry: bytes) -> bytes:
    return b"%08x%s\n" % (zlib.crc32(entry), entry)


def _lease_bytes(deadline: float) -> bytes:
    # In this order, a pause between the two readings can only bring the deadline forward.
    return _LEASE.pack(time.monotonic() + deadline - trio.current_time(), _this_boot())
