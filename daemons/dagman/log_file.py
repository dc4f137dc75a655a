"""A text log whose lines are kept in memory while they cannot be written."""

import contextlib
import os

MAX_BACKLOG = 64 << 20


class LogFile:
    def __init__(self, path: str) -> None:
        self.path = os.path.abspath(path)
        self._file: int | None = None
        self._backlog = bytearray()

    def add(self, text: str) -> None:
        """Never fails: a log is no reason to give up the run."""
        if len(self._backlog) < MAX_BACKLOG:
            self._backlog += text.encode(errors="surrogateescape")
        with contextlib.suppress(OSError):
            self.flush()

    def flush(self) -> None:
        if self._file is None:
            self._file = os.open(self.path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o644)
        while self._backlog:
            del self._backlog[: os.write(self._file, self._backlog)]
