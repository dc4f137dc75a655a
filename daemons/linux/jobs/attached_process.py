"""A process whose standard streams we hold, as pipes or a terminal: a shell, or a host command."""

import contextlib
import fcntl
import os
import shutil
import signal
import termios
from collections.abc import Sequence

import trio

from minicondor.model.accounts import Account
from minicondor.wire.job_access import TerminalSize
from minicondor.wire.runs import Exited

from ...host.process_families import (
    NOT_INSTALLED,
    TIMED_OUT,
    CannotStart,
    CommandResult,
    ProcessSpec,
)
from .child_process import Child, PreExecStep, spawn

_CLOSE_TIMEOUT = 1.0
_END_OF_INPUT = b"\x04"
_GONE = (trio.BrokenResourceError, trio.ClosedResourceError)
_MAX_OUTPUT_BYTES = 1 << 22
_DRAIN_TIMEOUT = 0.5


class RealAttachedProcess:
    child: Child

    def __init__(self, terminal: TerminalSize | None, user: Account) -> None:
        self._is_terminal = terminal is not None
        if terminal:
            master, slave = os.openpty()
            with contextlib.suppress(OSError):
                os.fchown(slave, user.uid, -1)
            ours, self.child_ends = [master, os.dup(master)], [slave] * 3
        else:
            stdin, stdout, stderr = os.pipe(), os.pipe(), os.pipe()
            ours = [stdin[1], stdout[0], stderr[0]]
            self.child_ends = [stdin[0], stdout[1], stderr[1]]
            with contextlib.suppress(OSError):
                for end in self.child_ends:
                    os.fchown(end, user.uid, -1)  # or it could not open /dev/stdout
        self._input, *self._outputs = map(trio.lowlevel.FdStream, ours)
        if terminal:
            self.resize(terminal)

    @property
    def last_steps(self) -> list[PreExecStep]:
        take = PreExecStep("take the terminal", lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0))
        return [take] if self._is_terminal else []

    def close_child_ends(self) -> None:
        for end in set(self.child_ends):
            os.close(end)

    async def write(self, data: bytes) -> None:
        with contextlib.suppress(*_GONE):
            if data or self._is_terminal:
                await self._input.send_all(data or _END_OF_INPUT)
            else:
                self._input.close()

    async def read(self, *, errors: bool) -> bytes:
        if not (errors and self._is_terminal):
            with contextlib.suppress(*_GONE):  # a terminal ends with EIO
                return await self._outputs[errors].receive_some()
        return b""

    def resize(self, size: TerminalSize) -> None:
        if self._is_terminal:
            rows, columns = (max(0, min(length, 0xFFFF)) for length in size)
            termios.tcsetwinsize(self._input.fileno(), (rows, columns))

    async def wait(self) -> Exited:
        return await self.child.wait()

    def close_streams(self) -> None:
        for stream in (self._input, *self._outputs):
            stream.close()

    async def close(self) -> None:
        self.close_streams()
        for number in (signal.SIGHUP, signal.SIGKILL):
            if not self.child.exited:
                self.child.signal(number, group=True)
                with trio.move_on_after(_CLOSE_TIMEOUT, shield=True):
                    await self.child.wait()


async def run_command(
    command: Sequence[str], user: Account, seconds: float, sessions: set[int]
) -> CommandResult:
    """Its session is listed in `sessions` meanwhile, so that no family takes it for a member."""
    if not (program := shutil.which(command[0])):
        return CommandResult(NOT_INSTALLED, errors=f"{command[0]} is not installed")
    is_own = user.uid == os.geteuid()
    environment = os.environ if is_own else {"PATH": os.environ.get("PATH", "")}
    spec = ProcessSpec(program, command[1:], environment, "/", user)
    attached = RealAttachedProcess(None, user)
    try:
        attached.child = Child(spawn(spec, attached.child_ends))
    except CannotStart as error:
        attached.close_streams()
        return CommandResult(126, errors=str(error))
    finally:
        attached.close_child_ends()
    sessions.add(attached.child.pid)
    try:
        with trio.move_on_after(seconds):
            return await _capture_output(attached)
        return CommandResult(TIMED_OUT, errors=f"{command[0]} did not answer in {seconds:g} s")
    finally:
        await attached.close()
        sessions.discard(attached.child.pid)


async def _capture_output(attached: RealAttachedProcess) -> CommandResult:
    captured = {False: bytearray(), True: bytearray()}

    async def listen(errors: bool) -> None:
        while data := await attached.read(errors=errors):
            captured[errors] += data[: _MAX_OUTPUT_BYTES - len(captured[errors])]

    await attached.write(b"")
    async with trio.open_nursery() as listeners:
        for errors in captured:
            listeners.start_soon(listen, errors)
        exited = await attached.wait()
        listeners.cancel_scope.relative_deadline = _DRAIN_TIMEOUT
    return CommandResult(
        exited.shell_status, *(text.decode(errors="replace") for text in captured.values())
    )
