"""Appending events to a log that others read, and may be writing too."""

import contextlib
import fcntl
import os
import re
import stat
import struct
import sys
import time
from collections.abc import Sequence

from minicondor.model.safe_open import safe_open

_END = b"\n...\n"
_LOCK_TIMEOUT = 2.0
_MAX_TORN_EVENT_BYTES = 1 << 16
_EVENT_START = re.compile(rb"\d{3} \(\d*(\.|\Z)")


def append(
    path: str | os.PathLike[str],
    texts: Sequence[str],
    *,
    maybe_written_after: int | None = None,
    sync: bool = True,
) -> int:
    """Add rendered events to a log and return the offset of its new end. Faults are OSErrors.

    After a crash or a fault, pass the same leading texts again with the last offset that was
    returned (or 0) as `maybe_written_after`: each event then stands in the log exactly once.
    """
    events = [text.encode(errors="surrogateescape") for text in texts]
    log = _open(path)
    try:
        if not stat.S_ISREG(os.fstat(log).st_mode):
            with contextlib.suppress(BlockingIOError):  # a pipe that nobody empties
                for event in events:
                    os.write(log, event)
            return 0
        is_locked = _lock(log)
        size = os.fstat(log).st_size
        torn = 0
        if maybe_written_after is not None:
            start = maybe_written_after if maybe_written_after <= size else 0
            whole, torn = _already_written(_read_from(log, start), events)
            events = events[whole:]
        data = b"".join(events)[torn:]
        if data and not torn and (terminator := _terminator(log, size)):
            data = data if is_locked and _drop_torn_event(log, size) else terminator + data
        while data:
            data = data[os.write(log, data) :]
        if sync:
            os.fsync(log)
        return os.lseek(log, 0, os.SEEK_END)
    finally:
        os.close(log)


def _open(path: str | os.PathLike[str]) -> int:
    flags = os.O_RDWR | os.O_APPEND | os.O_NONBLOCK | os.O_NOCTTY
    try:
        return safe_open(path, flags)
    except FileNotFoundError:
        log = safe_open(path, flags | os.O_CREAT, 0o644)
        with contextlib.suppress(OSError):  # some file systems have no modes
            os.fchmod(log, 0o644)  # whatever the daemon's umask
        return log


def _lock(log: int) -> bool:
    """Take the record lock that HTCondor uses, until the file is closed.

    Anyone who can read a log can hold a lock on it, and some file systems have none. Neither may
    stop the queue, so in the end we write without it: one append is whole on a local disk anyway.
    """
    deadline = time.monotonic() + _LOCK_TIMEOUT
    while time.monotonic() < deadline:
        try:
            if sys.platform == "linux":
                # This kind belongs to the open file, so it also keeps our own threads apart.
                whole_file = struct.pack("hhqqi0q", fcntl.F_WRLCK, os.SEEK_SET, 0, 0, 0)
                fcntl.fcntl(log, fcntl.F_OFD_SETLK, whole_file)
            else:
                fcntl.lockf(log, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except (BlockingIOError, PermissionError):
            time.sleep(0.002)
        except OSError:
            return False
        else:
            return True
    return False


def _read_from(log: int, start: int) -> bytes:
    with open(log, "rb", closefd=False) as file:
        file.seek(start)
        return file.read()


def _already_written(present: bytes, events: list[bytes]) -> tuple[int, int]:
    """How many leading events are there, maybe among others, and how many bytes of the next."""
    present = _END + present
    position = len(_END) - 1
    for count, event in enumerate(events):
        found = present.find(b"\n" + event, position)
        if found < 0:
            tail = present.rpartition(_END)[2]
            return count, len(tail) if event.startswith(tail) else 0
        position = found + len(event)
    return len(events), 0


def _drop_torn_event(log: int, size: int) -> bool:
    """Truncate a half-written event. If kept, it would read as damage, or appear twice."""
    start = max(0, size - _MAX_TORN_EVENT_BYTES)
    _, end, tail = os.pread(log, size - start, start).rpartition(_END)
    is_event = _EVENT_START.match(tail) or (end and re.fullmatch(rb"\d{1,3} ?", tail))
    if (end or not start) and is_event and not re.search(rb"\n\.\.\..*\n", tail):
        with contextlib.suppress(OSError):
            os.ftruncate(log, size - len(tail))
            return True
    return False


def _terminator(log: int, size: int) -> bytes:
    """What closes someone else's unfinished text, which would otherwise swallow our first event."""
    tail = os.pread(log, len(_END), max(0, size - len(_END)))
    if tail in (b"", _END):
        return b""
    return _END[1:] if tail.endswith(b"\n") else _END
