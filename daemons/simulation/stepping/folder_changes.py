"""Noticing what a test writes into its pool's folder, so that a replay can write it too."""

import contextlib
import os
import stat
from collections.abc import Iterator
from pathlib import Path

from .actions import RemoveFile, WriteFile

MAX_FILES = 5000
MAX_BYTES = 32 << 20
FEW_FILES = 100
"""In a larger folder, a change to a file that the simulation made is not looked for."""
_Listing = dict[str, tuple[int, int, int] | None]


class TooMuchToRecord(Exception):
    pass


class FolderChanges:
    def __init__(self, folder: Path) -> None:
        self._folder = str(folder)
        self._listing: _Listing = {}
        self._written: set[str] = set()
        self._bytes = 0

    def ignore(self) -> None:
        """Call this after the simulation has had its turn."""
        self._listing = self._list()

    def take(self) -> Iterator[WriteFile | RemoveFile]:
        """Call this before. It gives what has changed since."""
        old, new = self._listing, self._list()
        self._listing = new
        if new == old:
            return
        yield from map(RemoveFile, sorted(old.keys() - new.keys(), reverse=True))
        for path in sorted(new):
            if path not in old or (old[path] and new[path] and old[path] != new[path]):
                with contextlib.suppress(OSError):
                    yield from self._write(path)

    def _write(self, path: str) -> Iterator[WriteFile]:
        status = os.stat(path)
        self._written.add(path)
        self._listing[path] = _signature(path)
        if stat.S_ISDIR(status.st_mode):
            yield WriteFile(path, None, stat.S_IMODE(status.st_mode))
        elif stat.S_ISREG(status.st_mode):
            self._bytes += status.st_size
            if self._bytes > MAX_BYTES:
                raise TooMuchToRecord(f"over {MAX_BYTES >> 20} MiB were put into {self._folder}")
            text = Path(path).read_bytes().decode(errors="surrogateescape")
            yield WriteFile(path, text, stat.S_IMODE(status.st_mode))

    def _list(self) -> _Listing:
        paths: list[str] = []
        unopened = [self._folder]
        while unopened:
            with contextlib.suppress(OSError), os.scandir(unopened.pop()) as entries:
                for entry in entries:
                    paths.append(entry.path)
                    if entry.is_dir(follow_symlinks=False):
                        unopened.append(entry.path)
                    if len(paths) > MAX_FILES:
                        raise TooMuchToRecord(f"{self._folder} holds over {MAX_FILES} files")
        watched = paths if len(paths) <= FEW_FILES else self._written.intersection(paths)
        return dict.fromkeys(paths) | {path: _signature(path) for path in watched}


def _signature(path: str) -> tuple[int, int, int] | None:
    try:
        status = os.stat(path)
    except OSError:
        return None
    if stat.S_ISDIR(status.st_mode):
        return status.st_mode, 0, 0
    return status.st_mode, status.st_size, status.st_mtime_ns
