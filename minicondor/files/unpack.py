"""Writing the batches that arrive.

Links in a path that the user wrote are followed. Links among the names below it, which the sender
chose, never are.
"""

import contextlib
import errno
import hashlib
import os
import stat
from collections.abc import Callable
from typing import NamedTuple

from minicondor.files.errors import TransferError, file_error
from minicondor.files.fsync import SYNCFS_THRESHOLD, sync, sync_all
from minicondor.files.plan import Target, is_safe
from minicondor.wire.files import Batch, Piece

_MAX_TEMP_FILES = 10_000
_NEW_FILE = os.O_WRONLY | os.O_CREAT | os.O_EXCL

Destinations = Callable[[str], Target | None]
"""Where a safe name goes, or None to drop it. Raises TransferError if it is not expected."""


class _Open(NamedTuple):
    name: str
    path: str
    descriptor: int


class Unpacker:
    """Writes in place, which is enough for a folder that nobody reads before it is complete."""

    def __init__(
        self, destinations: Destinations, on_done: Callable[[], None] | None = None
    ) -> None:
        """`on_done` follows the last batch, which saves its caller a trip to a thread."""
        self._destinations = destinations
        self._on_done = on_done
        self._file: _Open | None = None
        self._ready_folder = Target("")

    def write(self, batch: Batch, data: bytes) -> None:
        lengths = [piece.length for piece in batch.pieces]
        if sum(lengths) != len(data) or min(lengths, default=0) < 0:
            raise TransferError(errno.EPROTO, "the sender's bytes do not fit its list of files")
        view, start = memoryview(data), 0
        for piece in batch.pieces:
            self._write_piece(piece, view[start : start + piece.length])
            start += piece.length
        if batch.last:
            if self._file:
                raise TransferError(errno.EPROTO, f"the sender left {self._file.name} unfinished")
            self._finish()

    def abandon(self) -> None:
        """Clean up after a transfer that was interrupted."""
        if file := self._file:
            self._file = None
            with contextlib.suppress(OSError):
                os.close(file.descriptor)

    def salvage(self) -> None:
        """Clean up after a transfer that will not be tried again, keeping the whole files."""
        self.abandon()

    def _write_piece(self, piece: Piece, data: memoryview) -> None:
        if not is_safe(piece.name):
            raise TransferError(
                errno.EPERM, f"the name {piece.name!r} would leave the job's folder"
            )
        if self._file and self._file.name != piece.name:
            raise TransferError(errno.EPROTO, f"the sender left {self._file.name} unfinished")
        if not self._file:
            self._file = self._begin(piece)
        if file := self._file:
            try:
                while data:
                    data = data[os.write(file.descriptor, data) :]
                if not piece.more:
                    self._close(file)
            except OSError as error:
                raise file_error("write", file.path, error) from None

    def _begin(self, piece: Piece) -> _Open | None:
        target = self._destinations(piece.name)
        if target is None:
            return None
        (named, below), path, permissions = target, target.path, piece.mode & 0o777
        try:
            if stat.S_ISDIR(piece.mode):
                self._make_folders(target, permissions | stat.S_IRWXU)
                return None
            if below:
                self._make_folders(Target(named, os.path.dirname(below)))
            elif os.path.exists(path) and not os.path.isfile(path):
                return _Open(piece.name, path, os.open(path, os.O_WRONLY | os.O_NOCTTY))
            else:
                path = os.path.realpath(path) if os.path.islink(path) else path
                self._make_folders(Target(os.path.dirname(path)))
            return _Open(piece.name, path, self._create(path, permissions))
        except OSError as error:
            raise file_error("write", path, error) from None

    def _make_folders(self, target: Target, permissions: int = 0o777) -> None:
        if target == self._ready_folder:
            return
        path, parts = target.named, target.below.split("/") if target.below else []
        if not os.path.isdir(path):
            os.makedirs(path, 0o777 if parts else permissions, exist_ok=True)
            self._folder_created(path)
        for depth, part in enumerate(parts, 1):
            path = f"{path}/{part}"
            if os.path.islink(path):
                text = f"{path} is a link, and files go through only the links that the job names"
                raise TransferError(errno.ELOOP, text)
            if not os.path.isdir(path):
                os.makedirs(path, permissions if depth == len(parts) else 0o777, exist_ok=True)
                self._folder_created(path)
        self._ready_folder = target

    def _create(self, path: str, permissions: int) -> int:
        try:
            descriptor = os.open(path, _NEW_FILE, 0o600)
        except FileExistsError:
            os.unlink(path)
            descriptor = os.open(path, _NEW_FILE, 0o600)
        with contextlib.suppress(OSError):  # some file systems have no permissions
            os.fchmod(descriptor, permissions)
        return descriptor

    def _close(self, file: _Open) -> None:
        self._file = None
        os.close(file.descriptor)

    def _folder_created(self, folder: str) -> None:
        pass

    def _finish(self) -> None:
        if self._on_done:
            self._on_done()


class AtomicUnpacker(Unpacker):
    """Gives a file its name only when it is whole and on disk.

    Until then it has a hidden name that depends on `tag`, so a second attempt with the same tag
    reuses whatever a killed one left behind.
    """

    def __init__(self, destinations: Destinations, tag: str) -> None:
        super().__init__(destinations)
        self._tag = tag
        self._temp_files: dict[str, tuple[str, int]] = {}
        self._unfinished: str | None = None
        self._changed_folders: set[str] = set()
        self._skipped = ""
        self._problem: TransferError | None = None

    def write(self, batch: Batch, data: bytes) -> None:
        """A file that cannot be created is reported at the end, so the others still arrive."""
        super().write(batch, data)
        if batch.last and self._problem:
            raise self._problem

    def salvage(self) -> None:
        self._drop_unfinished()
        with contextlib.suppress(TransferError):
            self._finish()
        self.abandon()

    def abandon(self) -> None:
        super().abandon()
        while self._temp_files:
            with contextlib.suppress(OSError):
                os.unlink(self._temp_files.popitem()[1][0])

    def _begin(self, piece: Piece) -> _Open | None:
        try:
            return None if piece.name == self._skipped else super()._begin(piece)
        except TransferError as problem:
            self._skipped, self._problem = piece.name, self._problem or problem
            self._drop_unfinished()
            return None

    def _drop_unfinished(self) -> None:
        if temp := self._temp_files.pop(self._unfinished or "", None):
            with contextlib.suppress(OSError):
                os.unlink(temp[0])
        self._unfinished = None

    def _create(self, path: str, permissions: int) -> int:
        folder, name = os.path.split(path)
        if os.path.isdir(path) and not os.path.islink(path):
            raise IsADirectoryError(errno.EISDIR, path)
        digest = hashlib.sha256(os.fsencode(name)).hexdigest()[:24]
        temp = f"{folder}/.partial.{self._tag}.{digest}"
        self._temp_files[path], self._unfinished = (temp, permissions), path
        return super()._create(temp, 0o600)

    def _close(self, file: _Open) -> None:
        if (
            file.path in self._temp_files
            and len(self._temp_files) < SYNCFS_THRESHOLD
            and hasattr(os, "posix_fadvise")
        ):
            # This starts the writing, so that syncing several files waits for the disk only once.
            os.posix_fadvise(file.descriptor, 0, 0, os.POSIX_FADV_DONTNEED)
        super()._close(file)
        self._unfinished = None
        if len(self._temp_files) >= _MAX_TEMP_FILES:
            self._finish()

    def _folder_created(self, folder: str) -> None:
        self._changed_folders.add(os.path.dirname(folder.rstrip("/")))

    def _finish(self) -> None:
        path = ""
        try:
            sync_all([temp for temp, _ in self._temp_files.values()])
            for path, (temp, permissions) in self._temp_files.items():
                with contextlib.suppress(OSError):
                    os.chmod(temp, permissions)
                os.replace(temp, path)
                self._changed_folders.add(os.path.dirname(path))
        except OSError as error:
            named = (name for name, (temp, _) in self._temp_files.items() if temp == error.filename)
            raise file_error("write", next(named, path), error) from None
        self._temp_files.clear()
        while self._changed_folders:
            with contextlib.suppress(OSError):  # not every folder can be read, or synced
                sync(self._changed_folders.pop())
