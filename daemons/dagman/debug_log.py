"""`X.dagman.out`, in which DAGMan tells its owner what it does."""

import time

from .log_file import LogFile

_MOST_WARNINGS = 200


class DebugLog:
    def __init__(self, path: str) -> None:
        self.file = LogFile(path)
        self._warned: set[str] = set()

    def note(self, text: str) -> None:
        stamp = time.strftime("%m/%d/%y %H:%M:%S")
        self.file.add("".join(f"{stamp} {line}\n" for line in text.split("\n")))

    def warn(self, text: str) -> None:
        """Once, though every node may share the submit file that causes it."""
        if text not in self._warned and len(self._warned) < _MOST_WARNINGS:
            self._warned.add(text)
            self.note(f"WARNING: {text}")
