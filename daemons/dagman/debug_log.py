"""`X.dagman.out`, and the LogFile under it, which buffers lines while they cannot be written."""

import contextlib
import os
import time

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


_MAX_WARNINGS = 200


class DebugLog:
    def __init__(self, path: str) -> None:
        self.file = LogFile(path)
        self._warned: set[str] = set()

    def note(self, text: str) -> None:
        stamp = time.strftime("%m/%d/%y %H:%M:%S")
        self.file.add("".join(f"{stamp} {line}\n" for line in text.split("\n")))

    def warn(self, text: str) -> None:
        """Once, though every node may share the submit file that causes it."""
        if text not in self._warned and len(self._warned) < _MAX_WARNINGS:
            self._warned.add(text)
            self.note(f"WARNING: {text}")
