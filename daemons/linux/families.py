"""Running other people's programs, each with all its descendants kept track of."""

import contextlib
import errno
import functools
import hashlib
import itertools
import os
import resource
import subprocess
from pathlib import Path
from typing import Any

import psutil

from minicondor.config import Config, PoolFolder
from minicondor.config.process_records import find_process, record_path
from minicondor.model.jobs import HoldCode
from minicondor.wire.runs import Exited

from ..core.families import CannotStart, Launch, Usage
from .accounts import file_rights_of
from .cgroups import Cgroup
from .disk import RealDisk
from .exits import wait_for_exit
from .tracking import MARKER, CgroupTracker, Tracker, TreeTracker, kill_strays

_HINTS = {
    errno.ENOEXEC: "; if it is a script, give it a first line such as #!/bin/sh",
    errno.EACCES: "; make it executable with chmod +x",
}


class RealFamily:
    def __init__(self, leader: "subprocess.Popen[bytes]", tracker: Tracker) -> None:
        self._leader = leader
        self._tracker = tracker
        self._exit: Exited | None = None
        self._usage = Usage()

    async def wait(self) -> Exited:
        await wait_for_exit(self._leader.pid, self._reap)
        assert self._exit
        return self._exit

    async def signal(self, number: int) -> None:
        if not self._exit:
            os.kill(self._leader.pid, number)

    async def freeze(self, frozen: bool) -> None:
        self._tracker.freeze(frozen)

    async def usage(self) -> Usage:
        members, resident = self._tracker.members(), 0
        for member in members:
            with contextlib.suppress(psutil.Error):
                resident += member.memory_info().rss >> 10
        self._note(Usage(*self._tracker.cpu_seconds(), resident))
        return self._usage._replace(processes=len(members))

    async def kill(self) -> None:
        self._tracker.kill()

    async def close(self) -> Usage:
        if not self._exit:
            self._tracker.kill()
            await self.wait()
        await self._tracker.empty()
        self._note(Usage(*self._tracker.cpu_seconds()))
        self._tracker.discard()
        return self._usage

    def _note(self, seen: Usage) -> None:
        self._usage = Usage._make(map(max, self._usage, seen))

    def _reap(self) -> bool:
        if self._exit:
            return True
        pid, status, used = os.wait4(self._leader.pid, os.WNOHANG)
        if pid:
            # A child starts with its parent's peak, so only a higher one is its own.
            inherited = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
            peak = used.ru_maxrss if used.ru_maxrss > inherited else 0
            self._note(Usage(used.ru_utime, used.ru_stime, peak))
            code = self._leader.returncode = os.waitstatus_to_exitcode(status)
            self._exit = Exited(code) if code >= 0 else Exited(None, -code, os.WCOREDUMP(status))
        return bool(pid)


class RealFamilies:
    """A process that starts families has a cgroup with one leaf for itself and one for each.

    A file in the pool's `run` folder names that cgroup, or is empty if there is none, so that
    whoever supervises the process can clear up after its death.
    """

    def __init__(self, pool: PoolFolder, name: str, config: Config, disk: RealDisk) -> None:
        self._pool = pool
        self._name = name
        self._config = config
        self._disk = disk
        self._numbers = itertools.count(1)
        self._sessions: set[int] = set()

    async def start(self, launch: Launch) -> RealFamily:
        with contextlib.ExitStack() as opened:
            streams = await self._disk.own_work(lambda: _open_streams(launch, opened))
            tracker = self._new_tracker()
            try:
                with tracker.starting():
                    leader = _spawn(launch, streams, self._marker(self._name))
            except BaseException:
                tracker.discard()
                raise
        if isinstance(tracker, TreeTracker):
            tracker.leader = leader.pid
            self._sessions.add(leader.pid)
        return RealFamily(leader, tracker)

    async def clear(self, process_name: str) -> None:
        note = self._note_path(process_name)
        with contextlib.suppress(FileNotFoundError):
            if path := note.read_text():
                await Cgroup(Path(path)).empty()
                Cgroup(Path(path)).remove()
            else:
                await kill_strays(self._marker(process_name))
        note.unlink(missing_ok=True)
        if "." in process_name and not find_process(self._pool, process_name):
            record_path(self._pool, process_name).unlink(missing_ok=True)

    def _new_tracker(self) -> Tracker:
        if not self._home:
            return TreeTracker(self._sessions)
        leaf = Cgroup(self._home.path.parent).make_child(f"family{next(self._numbers)}")
        return CgroupTracker(leaf, self._home)

    @functools.cached_property
    def _home(self) -> Cgroup | None:
        note = self._note_path(self._name)
        current = Cgroup.current() if self._config.text("BASE_CGROUP") else None
        if current and os.access(current.path, os.W_OK):
            name = f"{self._config.text('BASE_CGROUP')}.{self._marker(self._name)}"
            note.write_text(str(current.path / name))
            with contextlib.suppress(OSError):
                home = current.make_child(name).make_child("self")
                home.enter()
                return home
            with contextlib.suppress(OSError):
                Cgroup(current.path / name).remove()
        note.write_text("")
        return None

    def _note_path(self, process_name: str) -> Path:
        return self._pool.run / f"{process_name}.families"

    def _marker(self, process_name: str) -> str:
        return f"{hashlib.sha256(os.fsencode(self._pool.path)).hexdigest()[:8]}.{process_name}"


async def clear_all(pool: PoolFolder) -> None:
    """Kill what was left by starters whose supervisors are dead too."""
    families = RealFamilies(pool, "sweep", Config(), RealDisk())
    for note in pool.run.glob("*.families"):
        if not find_process(pool, note.stem):
            await families.clear(note.stem)


def _open_streams(launch: Launch, opened: contextlib.ExitStack) -> list[int]:
    def open_one(path: str, flags: int, code: HoldCode, role: str) -> int:
        try:
            stream = os.open(path, flags | os.O_NOCTTY, 0o644)
        except OSError as error:
            reason = f"Failed to open '{path}' as {role}: {error.strerror} (errno {error.errno})"
            raise CannotStart(code, error.errno or 0, reason) from None
        opened.callback(os.close, stream)
        return stream

    writing = os.O_WRONLY | os.O_CREAT | (0 if launch.appends else os.O_TRUNC)
    no_output = HoldCode.UNABLE_TO_OPEN_OUTPUT
    with file_rights_of(launch.user):
        stdin = open_one(launch.stdin, os.O_RDONLY, HoldCode.UNABLE_TO_OPEN_INPUT, "standard input")
        stdout = open_one(launch.stdout, writing | os.O_APPEND, no_output, "standard output")
        if launch.stderr == launch.stdout:
            return [stdin, stdout, stdout]
        stderr = open_one(launch.stderr, writing | os.O_APPEND, no_output, "standard error")
        return [stdin, stdout, stderr]


def _spawn(launch: Launch, streams: list[int], marker: str) -> "subprocess.Popen[bytes]":
    user = launch.user
    identity: dict[str, Any] = {"cwd": launch.folder}
    if user.uid != os.geteuid():
        # `cwd` would be entered while still root.
        identity = {"user": user.uid, "group": user.gid, "extra_groups": user.groups}
        identity["preexec_fn"] = lambda: os.chdir(launch.folder)
    try:
        return subprocess.Popen(
            [launch.executable, *launch.arguments],
            env={**launch.environment, MARKER: marker},
            stdin=streams[0],
            stdout=streams[1],
            stderr=streams[2],
            start_new_session=True,
            **identity,
        )
    except (OSError, subprocess.SubprocessError, ValueError) as error:
        raise _explain(launch, error) from None


def _explain(launch: Launch, error: Exception) -> CannotStart:
    number = getattr(error, "errno", None) or errno.EINVAL
    if isinstance(error, subprocess.SubprocessError) or launch.folder == getattr(
        error, "filename", None
    ):
        return CannotStart(HoldCode.IWD_ERROR, number, f"Cannot enter the folder {launch.folder}")
    hint = _HINTS.get(number, "")
    if number == errno.ENOENT:
        hint = "; either it or the interpreter on its #! line is missing on the execute host"
    why = getattr(error, "strerror", None) or error
    reason = f"Failed to execute '{launch.executable}': {why} (errno {number}){hint}"
    return CannotStart(HoldCode.FAILED_TO_CREATE_PROCESS, number, reason)
