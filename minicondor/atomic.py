"""Replacing a file so that a reader, or a crash, finds either the old text or the new."""

import contextlib
import fcntl
import functools
import os
from collections.abc import Callable, Iterator


def replace_file(
    path: str | os.PathLike[str], text: str, *, sync: bool = False, mode: int | None = None
) -> None:
    """Not for secrets, for which there is `security.private_files`."""
    temporary = f"{os.fspath(path)}.new"
    opener = functools.partial(os.open, mode=0o666 if mode is None else mode)
    try:
        with open(
            temporary, "w", encoding="utf-8", errors="surrogateescape", opener=opener
        ) as file:
            if mode is not None:
                os.fchmod(file.fileno(), mode)
            file.write(text)
            if sync:
                file.flush()
                os.fsync(file.fileno())
        os.replace(temporary, path)
    except BaseException:
        with contextlib.suppress(OSError):
            os.unlink(temporary)
        raise


@contextlib.contextmanager
def locked_folder(folder: os.PathLike[str]) -> Iterator[None]:
    """Lock the folder while a file in it is read and replaced, then sync the folder."""
    with locked(os.path.join(folder, ".lock")):
        yield
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


@contextlib.contextmanager
def locked(path: str | os.PathLike[str]) -> Iterator[None]:
    """Hold a lock file. It is private, since anybody who can open a file can lock it."""
    # NFS gives an exclusive lock only on a file that is open for writing.
    with open(os.open(path, os.O_WRONLY | os.O_CREAT, 0o600), "wb") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX)
        except OSError as error:
            problem = f"this file system gives no locks ({error.strerror})"
            raise OSError(error.errno, problem, os.fspath(path)) from None
        yield


def replace_locked(path: str | os.PathLike[str], lock: Callable[[int], object]) -> int:
    """Put an empty file there that all may read, locked before any of them could lock it."""
    temporary = f"{os.fspath(path)}.new"
    with contextlib.suppress(FileNotFoundError):
        os.unlink(temporary)
    descriptor = os.open(temporary, os.O_RDWR | os.O_CREAT | os.O_EXCL, 0o600)
    lock(descriptor)
    os.fchmod(descriptor, 0o644)
    os.replace(temporary, path)
    return descriptor
