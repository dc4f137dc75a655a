"""Reading a file that a job is still writing."""

import errno
import os
import stat

from minicondor.files.errors import TransferError, file_error, read_error

CHUNK = 1 << 19


class GrowingFile:
    """It is opened at the first read, and stays readable if it is deleted after that."""

    def __init__(self, path: str, *, last_bytes: int | None = None) -> None:
        self.path = path
        self.offset = 0
        self._last_bytes = last_bytes
        self._descriptor: int | None = None

    def read(self, max_bytes: int = CHUNK) -> bytes:
        """The next bytes, if there are any yet. A file that has shrunk is read afresh."""
        try:
            if self._descriptor is None:
                self._descriptor = self._open()
            if os.fstat(self._descriptor).st_size < self.offset:
                self.offset = 0
            data = os.pread(self._descriptor, min(max_bytes, CHUNK), self.offset)
        except OSError as error:
            raise read_error(self.path, error) from None
        self.offset += len(data)
        return data

    def close(self) -> None:
        if self._descriptor is not None:
            os.close(self._descriptor)
            self._descriptor = None

    def _open(self) -> int:
        descriptor = os.open(self.path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY)
        status = os.fstat(descriptor)
        if not stat.S_ISREG(status.st_mode):
            os.close(descriptor)
            raise TransferError(errno.EINVAL, f"{self.path} is not a plain file")
        if self._last_bytes is not None:
            self.offset = max(0, status.st_size - self._last_bytes)
        return descriptor


def write_at(path: str, offset: int, data: bytes, *, last: bool) -> None:
    """Keep a copy of such a file. A piece that comes twice does no harm."""
    try:
        if not offset:
            os.makedirs(os.path.dirname(path), exist_ok=True)
        flags = os.O_WRONLY | os.O_CREAT | os.O_NOCTTY | (0 if offset else os.O_TRUNC)
        with open(os.open(path, flags, 0o644), "wb") as file:
            is_plain = stat.S_ISREG(os.fstat(file.fileno()).st_mode)
            if is_plain:
                file.seek(offset)
            file.write(data)
            if is_plain and last:
                file.flush()
                os.fsync(file)
    except OSError as error:
        raise file_error("write", path, error) from None
