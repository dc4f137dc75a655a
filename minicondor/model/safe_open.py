"""Opening a user's path in a process that also has other users' files open."""

import errno
import os


def safe_open(path: str | os.PathLike[str], flags: int, mode: int = 0o777) -> int:
    """As `os.open`. But a root thread that acts as a user cannot use `/proc/self/fd`.

    Those links bypass folder permissions, so the file must also be reachable by its real path.
    """
    file = os.open(path, flags, mode)
    if os.getuid() == 0 != os.geteuid():
        try:
            if not os.path.samestat(os.fstat(file), os.stat(os.readlink(f"/proc/self/fd/{file}"))):
                raise FileNotFoundError
        except OSError:
            os.close(file)
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), path) from None
    return file


def safe_open_nonblocking(path: str, flags: int) -> int:
    """An `opener` for a file that its owner may have turned into a pipe."""
    return safe_open(path, flags | os.O_NONBLOCK)
