"""What DAGMan needs besides files: a clock, the schedd, scripts and wake-ups.

It is to DAGMan what a Host is to a daemon, and the simulation has one of its own.
"""

import contextlib
import os
import signal
import subprocess
import time
from collections.abc import Sequence
from typing import Protocol

from minicondor.eventlog.file_watch import FileWatch
from minicondor.htcondor.schedd import Schedd


class ScriptProcess(Protocol):
    def poll(self) -> int | None:
        """Its exit code or negated signal, once it has ended."""

    def kill(self) -> None:
        """End it, and whatever it has started."""


class Runtime(Protocol):
    poll_interval: float
    """Seconds between looks at DAGMan's own ad while nothing happens."""

    @property
    def removals(self) -> int:
        """How often the signal has come that `mc_rm` sends."""

    def now(self) -> float:
        """For intervals."""

    def time(self) -> float:
        """Since 1970."""

    def sleep(self, seconds: float) -> None: ...

    def schedd(self) -> Schedd: ...

    def watch(self, log: str) -> None: ...

    def wait(self, seconds: float) -> None:
        """Return early if the watched log grows, a script ends or the DAG is removed."""

    def start_script(
        self, command: Sequence[str], folder: str, stdout: int, stderr: int
    ) -> ScriptProcess: ...


class LocalRuntime:
    poll_interval = 3.0
    _log_watch: FileWatch

    def __init__(self) -> None:
        self.removals = 0
        self._signals, write_end = os.pipe()
        for end in (self._signals, write_end):
            os.set_blocking(end, False)
        signal.set_wakeup_fd(write_end, warn_on_full_buffer=False)
        signal.signal(signal.SIGUSR1, self._note_removal)
        # Only a handled signal writes to the wakeup pipe.
        signal.signal(signal.SIGCHLD, lambda *_: None)
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    def now(self) -> float:
        return time.monotonic()

    def time(self) -> float:
        return time.time()

    def sleep(self, seconds: float) -> None:
        time.sleep(seconds)

    def schedd(self) -> Schedd:
        return Schedd()

    def watch(self, log: str) -> None:
        self._log_watch = FileWatch(log)

    def wait(self, seconds: float) -> None:
        self._log_watch.wait(max(0, seconds), self._signals)

    def start_script(
        self, command: Sequence[str], folder: str, stdout: int, stderr: int
    ) -> ScriptProcess:
        return _ProcessGroup(
            command,
            cwd=folder or None,
            stdin=subprocess.DEVNULL,
            stdout=stdout,
            stderr=stderr,
            process_group=0,
        )

    def _note_removal(self, *_: object) -> None:
        self.removals += 1


class _ProcessGroup(subprocess.Popen[bytes]):
    def kill(self) -> None:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self.pid, signal.SIGKILL)
        self.wait()
