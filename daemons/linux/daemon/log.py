"""The daemons' logs, which many processes append to and any of them may rotate."""

import contextlib
import os
import time
import traceback
from pathlib import Path

from minicondor.config import Config
from minicondor.config.log_files import log_file
from minicondor.model.jobs import JobId
from minicondor.trace.ring_buffer import RingBuffer
from minicondor.wire.message import Message

from ...host.interface import kind_of


class RotatingFile:
    def __init__(self, path: Path, limit: int) -> None:
        self._path = path
        self._limit = limit
        self._file = self._open()

    def append(self, line: bytes) -> None:
        with contextlib.suppress(OSError):  # a full disk must not stop the daemon
            os.write(self._file, line)
            if os.lseek(self._file, 0, os.SEEK_CUR) > self._limit:
                self._rotate()

    def _open(self) -> int:
        """Logs name users' jobs and files, so only the pool's owner may read them."""
        for existing in (self._path, Path(f"{self._path}.old")):
            with contextlib.suppress(OSError):
                if existing.is_file() and existing.stat().st_mode & 0o077:
                    existing.chmod(0o600)
        return os.open(self._path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)

    def _rotate(self) -> None:
        with contextlib.suppress(FileNotFoundError):
            if os.path.samestat(os.fstat(self._file), self._path.stat()):
                self._path.replace(f"{self._path}.old")
        full, self._file = self._file, self._open()
        os.close(full)


class RealLog:
    def __init__(self, name: str, config: Config) -> None:
        folder, limit = config.path("LOG"), config.integer("MAX_DEFAULT_LOG")
        self._name = name
        self._file = RotatingFile(folder / log_file(kind_of(name)), limit)
        self.trace = RingBuffer.of(config)

    def info(self, text: str) -> None:
        now = time.time()
        stamp = f"{time.strftime('%Y-%m-%d %H:%M:%S', time.localtime(now))}.{now % 1 * 999:03.0f}"
        text = text.rstrip().replace("\n", "\n    ")  # so that no text can pose as another entry
        self._file.append(f"{stamp} {self._name}: {text}\n".encode(errors="backslashreplace"))

    def bug(self, text: str, error: BaseException) -> None:
        self.info(f"BUG while {text}:\n{''.join(traceback.format_exception(error))}")

    def message(self, sender: str, receiver: str, message: Message, job: JobId | None) -> None:
        pass
