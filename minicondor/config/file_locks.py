"""Asking the kernel who holds a POSIX lock on a file."""

import fcntl
import struct
import sys
from typing import BinaryIO

# struct flock, and where its type and its pid stand
_FLOCK, _TYPE, _PID = ("qqihh", 3, 2) if sys.platform == "darwin" else ("hhqqi0q", 0, 4)


def write_lock_holder(file: BinaryIO) -> int | None:
    """The pid, which is 0 for a process on another host or in another pid namespace.

    Read locks do not count, since anybody who can read the file can take one.
    """
    question = [0] * 5
    question[_TYPE] = fcntl.F_RDLCK
    answer = struct.unpack(_FLOCK, fcntl.fcntl(file, fcntl.F_GETLK, struct.pack(_FLOCK, *question)))
    return None if answer[_TYPE] == fcntl.F_UNLCK else max(0, answer[_PID])
