"""Sleeping until a job has news, a script ends or the DAG is removed."""

import os
import signal

from minicondor.eventlog.file_watch import FileWatch


class Waker:
    _growth: FileWatch

    def __init__(self) -> None:
        self.ever_removed = False
        self._removed = False
        self._signals, bell = os.pipe()
        for end in (self._signals, bell):
            os.set_blocking(end, False)
        signal.set_wakeup_fd(bell, warn_on_full_buffer=False)
        signal.signal(signal.SIGUSR1, self._note_removal)
        signal.signal(signal.SIGCHLD, lambda *_: None)  # only a handled signal rings the bell
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    def watch(self, log: str) -> None:
        self._growth = FileWatch(log)

    def wait(self, seconds: float) -> None:
        self._growth.wait(max(0, seconds), self._signals)

    def take_removal(self) -> bool:
        if not self._removed:
            return False
        self._removed = False
        return True

    def _note_removal(self, *_: object) -> None:
        self._removed = self.ever_removed = True
