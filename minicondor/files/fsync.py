"""Making sure that files are on disk."""

import os
from collections.abc import Collection

SYNCFS_THRESHOLD = 200
"""From this many files on, waiting for all that their file system holds is likely the quicker."""


def sync(path: str) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    except OSError as error:
        raise OSError(error.errno, error.strerror, path) from None
    finally:
        os.close(descriptor)


def sync_all(paths: Collection[str]) -> None:
    if len(paths) >= SYNCFS_THRESHOLD:
        one_in_each_folder = {os.path.dirname(path): path for path in paths}.values()
        one_on_each_device = {os.stat(path).st_dev: path for path in one_in_each_folder}.values()
        if all(map(_sync_file_system, one_on_each_device)):
            return
    for path in paths:
        sync(path)


def _sync_file_system(path: str) -> bool:
    """False if this system cannot, or if some file, which need not be ours, failed."""
    import ctypes

    syncfs = getattr(ctypes.CDLL(None), "syncfs", None)
    descriptor = os.open(path, os.O_RDONLY)
    try:
        return syncfs is not None and syncfs(descriptor) == 0
    finally:
        os.close(descriptor)
