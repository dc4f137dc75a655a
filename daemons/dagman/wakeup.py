"""Sleeping until a job event is logged, a script ends or the DAG is removed."""

import os
import signal

from minicondor.eventlog.file_watch import FileWatch


class Waker:
    _log_watch: FileWatch

    def __init__(self) -> None:
        self.ever_removed = False
        self._removed = False
        self._signals, write_end = os.pipe()
        for end in (self._signals, write_end):
            os.set_blocking(end, False)
        signal.set_wakeup_fd(write_end, warn_on_full_buffer=False)
        signal.signal(signal.SIGUSR1, self._note_removal)
        signal.signal(
            signal.SIGCHLD, lambda *_: None
        )  # only a handled signal writes to the wakeup pipe
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    def watch(self, log: str) -> None:
        self._log_watch = FileWatch(log)

    def wait(self, seconds: float) -> None:
        self._log_watch.wait(max(0, seconds), self._signals)

    def take_removal(self) -> bool:
        if not self._removed:
            return False
        self._removed = False
        return True

    def _note_removal(self, *_: object) -> None:
        self._removed = self.ever_removed = True
