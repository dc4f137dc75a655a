"""Replacing a file so that a reader, or a crash, finds either the old text or the new."""

import contextlib
import fcntl
import os
from collections.abc import Iterator


def replace_file(
    path: str | os.PathLike[str], text: str, *, sync: bool = False, mode: int | None = None
) -> None:
    """Not for secrets, which `security.private_files` keeps from others all the while."""
    draft = f"{os.fspath(path)}.new"
    with open(draft, "w", encoding="utf-8", errors="surrogateescape") as file:
        file.write(text)
        if mode is not None:
            os.fchmod(file.fileno(), mode)
        if sync:
            file.flush()
            os.fsync(file.fileno())
    os.replace(draft, path)


@contextlib.contextmanager
def changing(folder: os.PathLike[str]) -> Iterator[None]:
    """One process at a time reads and replaces a file in the folder, and the new name lasts."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
