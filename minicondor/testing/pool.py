"""A pool of real processes, in a folder of its own."""

import contextlib
import os
import shutil
import signal
import subprocess
import sysconfig
import tempfile
import time
import warnings
import weakref
from pathlib import Path

import psutil

from minicondor.config import PoolFolder, load_config
from minicondor.config.process_records import live_processes
from minicondor.errors import MinicondorError
from minicondor.htcondor.collector import Collector
from minicondor.htcondor.schedd import Schedd
from minicondor.testing.base_pool import DEFAULT_KNOBS, BasePool, policy_knobs
from minicondor.testing.jobs import OneJob, only_id
from minicondor.tools.lifecycle.environment import pool_environment, with_gateway
from minicondor.tools.lifecycle.log_reader import LogReader
from minicondor.tools.lifecycle.shutdown import stop_pool
from minicondor.tools.lifecycle.startup import start_pool
from minicondor.trace.line_format import Lines
from minicondor.trace.ring_buffer import RingBuffer
from minicondor.wire.trace import Sent


class Pool(BasePool):
    """Running from the moment it is made. Keywords in capitals are knobs.

    It ignores the user's own configuration, and offers 4 cores and 4 GiB on any machine. It leaves
    Docker alone unless DOCKER is given. With `cedar`, it also serves HTCondor's own tools and
    bindings. `policy` is a scheduling policy's name, file or class.
    """

    def __init__(
        self,
        folder: str | os.PathLike[str] | None = None,
        *,
        timeout: float = 60,
        cedar: bool = False,
        policy: object = None,
        **knobs: object,
    ) -> None:
        if policy:
            knobs = {**policy_knobs(policy), **knobs}
        top = Path(tempfile.mkdtemp(prefix="minicondor-"))
        top.chmod(0o755)
        self.directory = top / "pool"
        """The pool's own folder, as `--dir` and MINICONDOR_POOL would name it."""
        self.folder = Path(folder or top / "work").absolute()
        self.timeout = timeout
        self._home = PoolFolder(self.directory)
        self._cedar = cedar
        self._finalizer = weakref.finalize(self, _clean_up, self._home, os.getpid())
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            self.up(**{**DEFAULT_KNOBS, "DOCKER": "", **knobs})
        except BaseException:
            self.stop()
            raise
        self.schedd, self.collector = Schedd(pool=self._home), Collector(self._home)

    def stop(self) -> None:
        self._finalizer()

    def up(self, **knobs: object) -> None:
        """As `minicondor up`: start what is not running, and restart the rest on new settings."""
        settings = {name: str(value) for name, value in knobs.items()}
        if self._cedar:
            settings = with_gateway(self._home, settings)
        start_pool(self._home, settings, warnings.warn, environ=self._full_environment())

    def down(self) -> None:
        """As `minicondor down`: the queue is kept for the next `up`."""
        stop_pool(self._home)

    def restart(self) -> None:
        start_pool(self._home, {}, warnings.warn, restart=True, environ=self._full_environment())

    @property
    def environment(self) -> dict[str, str]:
        """The variables that point a program at this pool, as `minicondor env` prints them."""
        path = [sysconfig.get_path("scripts"), *os.get_exec_path()]
        return pool_environment(self._home, {"PATH": os.pathsep.join(path)})

    def run(
        self, *command: object, input: str = "", check: bool = True
    ) -> "subprocess.CompletedProcess[str]":
        """Run a command, such as `mc_q`, in `folder` and against this pool."""
        __tracebackhide__ = True
        words = [str(word) for word in command]
        result = subprocess.run(
            words,
            input=input,
            cwd=self.folder,
            env=self._full_environment(),
            capture_output=True,
            errors="surrogateescape",
            timeout=self.timeout,
        )
        if check and result.returncode:
            printed = result.stdout + result.stderr
            raise AssertionError(f"{' '.join(words)} exited with {result.returncode}:\n{printed}")
        return result

    def pids(self, daemon: str) -> list[int]:
        """`daemon` is a kind, such as `shadow`, or a name from `minicondor ps`."""
        return [p.pid for p in live_processes(self._home) if daemon in (p.daemon, p.name)]

    def kill(self, daemon: str) -> None:
        killed = self._signal(daemon, signal.SIGKILL)
        self.wait_until(lambda: not set(killed) & set(self.pids(daemon)))

    def freeze(self, daemon: str) -> None:
        self._signal(daemon, signal.SIGSTOP)

    def thaw(self, daemon: str) -> None:
        """Does nothing to a daemon that has been replaced meanwhile."""
        for pid in self.pids(daemon):
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGCONT)

    def logs(self, *daemons: str) -> str:
        return "".join(LogReader(self._log_folder(), list(daemons)).new_entries())

    def messages(self, job: OneJob | None = None) -> list[Sent]:
        id = None if job is None else only_id(self.schedd, job)
        ring = RingBuffer.of(load_config(self._home, environ={}))
        steps = Lines(ring.read({}).lines).all() if ring else []
        return [
            Sent(step.time, step.sender, step.receiver, step.name, step.job)
            for step in sorted(steps, key=lambda step: step.time)
            if step.crossed_the_wire and id in (None, step.job)
        ]

    def now(self) -> float:
        return time.time()

    def report(self) -> str:
        self.thaw("schedd")
        return super().report()

    def _pause(self, waited: float) -> None:
        time.sleep(min(0.002 + waited / 10, 0.1))

    def _can_ask_collector(self) -> bool:
        with contextlib.suppress(psutil.Error):
            states = [psutil.Process(pid).status() for pid in self.pids("collector")]
            return bool(states) and psutil.STATUS_STOPPED not in states
        return False

    def _signal(self, daemon: str, number: int) -> list[int]:
        if not (pids := self.pids(daemon)):
            running = ", ".join(sorted({each.daemon for each in live_processes(self._home)}))
            raise MinicondorError(f"no {daemon} is running; there are: {running}")
        for pid in pids:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, number)
        return pids

    def _log_folder(self) -> Path:
        return load_config(self._home, environ={}).path("LOG")

    def _full_environment(self) -> dict[str, str]:
        kept = {
            name: value
            for name, value in os.environ.items()
            if name != "MINICONDOR_CONFIG" and not name.upper().startswith("_CONDOR_")
        }
        return kept | self.environment


def _clean_up(home: PoolFolder, owner_pid: int) -> None:
    if os.getpid() == owner_pid:  # and not a child that it forked
        stop_pool(home, fast=True)
        shutil.rmtree(home.path.parent, ignore_errors=True)
