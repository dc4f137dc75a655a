"""Starting one process as its user, and saying why if that fails."""

import abc
import contextlib
import errno
import os
import resource
import socket
import subprocess
import sys
from collections.abc import Callable, Sequence
from typing import NamedTuple

from minicondor.model.jobs import HoldCode
from minicondor.wire.runs import Exited

from ...host.process_families import CannotPrepare, CannotStart, ProcessSpec
from ..accounts import become, file_rights_of
from ..process_exit import wait_for_exit

_PEEK = os.WEXITED | os.WNOHANG | os.WNOWAIT
_DUMPED_CORE = 0x80
_HINTS = {
    errno.ENOEXEC: "; if it is a script, give it a first line such as #!/bin/sh",
    errno.EACCES: "; make it executable with chmod +x",
    errno.ENOENT: "; the execute host lacks it, or its #! line names an invalid interpreter",
}


class PreExecStep(NamedTuple):
    """Something that a child does between fork and exec."""

    purpose: str
    """Completes the words "cannot ..."."""
    do: Callable[[], object]


class Leader(abc.ABC):
    """The first process of a family."""

    def __init__(self, pid: int) -> None:
        self.pid = pid
        self.exited: Exited | None = None

    @abc.abstractmethod
    async def wait(self) -> Exited: ...

    def signal(self, number: int, *, group: bool = False) -> None:
        if not self.exited:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.kill(-self.pid if group else self.pid, number)

    def handles(self, number: int) -> bool:
        """Whether it catches or ignores this signal. Only Linux tells."""
        with contextlib.suppress(OSError), open(f"/proc/{self.pid}/status", "rb") as status:
            masks = (line.split()[1] for line in status if line.startswith((b"SigCgt", b"SigIgn")))
            return not self.exited and any(int(mask, 16) >> (number - 1) & 1 for mask in masks)
        return False


class Child(Leader):
    def __init__(
        self,
        process: "subprocess.Popen[bytes]",
        on_exit: Callable[[resource.struct_rusage], None] = lambda used: None,
        before_reaping: Callable[[int], None] | None = None,
    ) -> None:
        """`before_reaping` gets the exit status while the kernel still keeps it too."""
        super().__init__(process.pid)
        self._process = process
        self._on_exit = on_exit
        self._before_reaping = before_reaping if sys.platform == "linux" else None

    async def wait(self) -> Exited:
        if not self.exited:
            await wait_for_exit(self.pid, self._reap)
        assert self.exited
        return self.exited

    def _reap(self) -> bool:
        if not self.exited:
            if self._before_reaping:
                if not (ended := os.waitid(os.P_PID, self.pid, _PEEK)):
                    return False
                self._before_reaping(status_of(ended))
            pid, status, used = os.wait4(self.pid, os.WNOHANG)
            if pid:
                self._on_exit(used)
                self._process.returncode = os.waitstatus_to_exitcode(status)
                self.exited = exited_with(status)
        return self.exited is not None


def status_of(ended: "os.waitid_result") -> int:
    """In the form that `wait` gives."""
    if ended.si_code == os.CLD_EXITED:
        return ended.si_status << 8
    return ended.si_status | (_DUMPED_CORE if ended.si_code == os.CLD_DUMPED else 0)


def exited_with(status: int) -> Exited:
    code = os.waitstatus_to_exitcode(status)
    return Exited(code) if code >= 0 else Exited(None, -code, os.WCOREDUMP(status))


def touch_program(spec: ProcessSpec) -> None:
    """Blocks for as long as a file server that starting the process needs does."""
    with file_rights_of(spec.user):
        for path in (spec.folder, spec.executable):
            with contextlib.suppress(OSError, ValueError):
                os.statvfs(path)  # unlike `stat`, it is not answered from a cache


def own_peak_kib(used: resource.struct_rusage) -> int:
    """A child starts with its parent's peak, so only a higher one is its own."""
    if used.ru_maxrss <= resource.getrusage(resource.RUSAGE_SELF).ru_maxrss:
        return 0
    return used.ru_maxrss >> 10 if sys.platform == "darwin" else used.ru_maxrss


def open_streams(spec: ProcessSpec, opened: contextlib.ExitStack) -> list[int]:
    def open_one(path: str, flags: int, code: HoldCode, role: str) -> int:
        try:
            stream = os.open(path, flags | os.O_NOCTTY, 0o644)
        except OSError as error:
            reason = f"Failed to open '{path}' as {role}: {error.strerror} (errno {error.errno})"
            raise CannotStart(code, error.errno or 0, reason) from None
        opened.callback(os.close, stream)
        return stream

    writing = os.O_WRONLY | os.O_CREAT | (0 if spec.appends else os.O_TRUNC)
    no_output = HoldCode.UNABLE_TO_OPEN_OUTPUT
    with file_rights_of(spec.streams_owner or spec.user):
        stdin = open_one(spec.stdin, os.O_RDONLY, HoldCode.UNABLE_TO_OPEN_INPUT, "standard input")
        stdout = open_one(spec.stdout, writing | os.O_APPEND, no_output, "standard output")
        if spec.stderr == spec.stdout:
            return [stdin, stdout, stdout]
        stderr = open_one(spec.stderr, writing | os.O_APPEND, no_output, "standard error")
        return [stdin, stdout, stderr]


def spawn(
    spec: ProcessSpec,
    streams: Sequence[int],
    before: Sequence[PreExecStep] = (),
    after: Sequence[PreExecStep] = (),
) -> "subprocess.Popen[bytes]":
    """The steps come before and after the child becomes the user. With none it is a quick vfork."""
    if not (before or after or spec.user.uid != os.geteuid()):
        return _popen(spec, streams, None)
    becoming = PreExecStep(f"become {spec.user.name}", lambda: become(spec.user))
    steps = [*before, becoming, *after, PreExecStep("", lambda: os.chdir(spec.folder))]
    ours, theirs = socket.socketpair()

    def take_steps() -> None:
        for place, step in enumerate(steps):
            try:
                step.do()
            except OSError as error:
                theirs.send(b"%d %d" % (place, error.errno or errno.EINVAL))
                raise

    with ours, theirs:
        try:
            return _popen(spec, streams, take_steps)
        except subprocess.SubprocessError:
            theirs.close()
            place, number = map(int, ours.recv(64).split() or (0, errno.EINVAL))
    if purpose := steps[place].purpose:
        raise CannotPrepare(number, f"cannot {purpose}: {os.strerror(number)}")
    raise _no_folder(spec, number)


def _popen(
    spec: ProcessSpec, streams: Sequence[int], prepare: Callable[[], None] | None
) -> "subprocess.Popen[bytes]":
    try:
        return subprocess.Popen(
            [spec.executable, *spec.arguments],
            env=spec.environment,
            stdin=streams[0],
            stdout=streams[1],
            stderr=streams[2],
            start_new_session=True,
            cwd=None if prepare else spec.folder,  # or it would be entered while still root
            preexec_fn=prepare,
        )
    except (OSError, ValueError) as error:
        number = getattr(error, "errno", None) or errno.EINVAL
        if spec.folder == getattr(error, "filename", None):
            raise _no_folder(spec, number) from None
        why = f"{getattr(error, 'strerror', error)} (errno {number}){_HINTS.get(number, '')}"
        reason = f"Failed to execute '{spec.executable}': {why}"
        raise CannotStart(HoldCode.FAILED_TO_CREATE_PROCESS, number, reason) from None


def _no_folder(spec: ProcessSpec, number: int) -> CannotStart:
    return CannotStart(HoldCode.IWD_ERROR, number, f"Cannot enter the folder {spec.folder}")
