"""File transfer errors, with hints such as similar names."""

import contextlib
import difflib
import errno
import itertools
import os

from minicondor.errors import MinicondorError

_MAX_NEIGHBOURS = 2000


class TransferError(MinicondorError):
    """`subcode` is an errno, unless a plugin failed."""

    def __init__(self, subcode: int, text: str) -> None:
        super().__init__(text)
        self.subcode = subcode


def file_error(verb: str, path: str, error: OSError) -> TransferError:
    number = error.errno or errno.EIO
    return TransferError(number, f"cannot {verb} {path}: {os.strerror(number)} (errno {number})")


def read_error(path: str, error: OSError) -> TransferError:
    problem = file_error("read", path, error)
    if error.errno != errno.ENOENT:
        return problem
    with contextlib.suppress(OSError):
        return TransferError(errno.ENOENT, f"{problem}; it is a link to {os.readlink(path)}")
    near = _close_matches(path)
    return TransferError(errno.ENOENT, f"{problem}; did you mean {near}?") if near else problem


def _close_matches(path: str) -> str:
    """Names like the first missing part of the path, and the same name one folder down."""
    folder, name = os.path.split(path.rstrip("/"))
    while folder and not os.path.lexists(folder):
        folder, name = os.path.split(folder)
    try:
        with os.scandir(folder) as listing:
            neighbours = sorted(each.name for each in itertools.islice(listing, _MAX_NEIGHBOURS))
    except OSError:
        return ""
    spellings = {each.lower(): each for each in neighbours}
    alike = difflib.get_close_matches(name.lower(), spellings, 3, cutoff=0.7)
    below = [f"{each}/{name}" for each in neighbours if os.path.exists(f"{folder}/{each}/{name}")]
    return " or ".join([*below, *(spellings[each] for each in alike)][:3])
