"""What a submission needs to know about files. Many jobs name the same ones, so it asks once."""

import contextlib
import functools
import os
import stat

from minicondor.words import did_you_mean

_MAX_NEIGHBOURS = 5000


class FileSystem:
    def __init__(self) -> None:
        self.is_folder = functools.cache(os.path.isdir)
        self.size = functools.cache(_size)
        self.first_line = functools.cache(_first_line)


def may_appear(path: str) -> bool:
    """Whether a path that cannot be used now is just not made yet."""
    try:
        os.stat(path)
    except FileNotFoundError:
        return not _has_shell_syntax(path)
    except (OSError, ValueError):
        pass
    return False


def _has_shell_syntax(path: str) -> bool:
    return "/~/" in f"{path}/" or "/$" in path


def why_missing(path: str) -> str:
    """The end of a sentence about a path that cannot be used."""
    try:
        os.stat(path)
    except FileNotFoundError:
        folder, name = os.path.split(path.rstrip("/"))
        if _has_shell_syntax(path):
            return "does not exist; `~` and $NAME mean nothing here, but $ENV(HOME) does"
        with contextlib.suppress(OSError):
            return "does not exist" + did_you_mean(name, os.listdir(folder)[:_MAX_NEIGHBOURS])
        return "does not exist"
    except OSError as error:
        return f"cannot be reached: {error.strerror}"
    except ValueError:
        return "is not a valid name"
    return "is not a folder"


def _size(path: str) -> int | None:
    """The bytes in a file or under a folder, or None if there is no such thing."""
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return None
    if not stat.S_ISDIR(status.st_mode):
        return status.st_size
    total = 0
    for folder, _, names in os.walk(path):
        for name in names:
            with contextlib.suppress(OSError):
                total += os.stat(os.path.join(folder, name)).st_size
    return total


def _first_line(path: str) -> bytes:
    if os.path.isfile(path):
        with contextlib.suppress(OSError), open(path, "rb") as file:
            return file.readline(256)
    return b""
