"""Waiting for space when a write finds the disk full or the quota used up."""

import errno
from collections.abc import Callable
from typing import TypeVar

from .runtime import Runtime

T = TypeVar("T")
FIRST_PAUSE, MAX_PAUSE = 0.05, 2.0


def is_disk_full(error: Exception | None) -> bool:
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)


class SpaceWaiter:
    def __init__(self, report: Callable[[str], None], runtime: Runtime) -> None:
        """`report` gets the reason when a wait begins, and "" when it ends."""
        self._report = report
        self._runtime = runtime

    def retry(self, path: str, write: Callable[[], T]) -> T:
        """Repeat `write` until it fits, or the DAG is removed. It must be safe to repeat."""
        pause, waiting = FIRST_PAUSE, False
        while True:
            try:
                result = write()
                break
            except OSError as error:
                error.filename = error.filename or path
                if not is_disk_full(error) or self._runtime.removals:
                    raise
                if not waiting:
                    self._report(f"cannot write {path}: {error.strerror}; waiting for space")
            self._runtime.sleep(pause)
            pause, waiting = min(2 * pause, MAX_PAUSE), True
        if waiting:
            self._report("")
        return result
