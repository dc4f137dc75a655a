"""`X.dagman.out`, in which DAGMan tells its owner what it does."""

import contextlib
import os
import time

_MOST_WARNINGS = 200


class Diary:
    def __init__(self, path: str) -> None:
        self._file = os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o644)
        self._warned: set[str] = set()

    def note(self, text: str) -> None:
        stamp = time.strftime("%m/%d/%y %H:%M:%S")
        lines = "".join(f"{stamp} {line}\n" for line in text.split("\n"))
        with contextlib.suppress(OSError):  # no reason to give up the run
            os.write(self._file, lines.encode(errors="surrogateescape"))

    def warn(self, text: str) -> None:
        """Once, though every node may share the submit file that causes it."""
        if text not in self._warned and len(self._warned) < _MOST_WARNINGS:
            self._warned.add(text)
            self.note(f"WARNING: {text}")
