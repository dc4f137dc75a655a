"""A process whose standard streams lead to us, through pipes or a terminal."""

import contextlib
import fcntl
import os
import signal
import termios

import trio

from minicondor.model.accounts import Account
from minicondor.wire.job_access import TerminalSize
from minicondor.wire.runs import Exited

from .child_process import Child, Step

_PARTING = 1.0
_END_OF_INPUT = b"\x04"
_GONE = (trio.BrokenResourceError, trio.ClosedResourceError)


class RealAttachedProcess:
    child: Child

    def __init__(self, terminal: TerminalSize | None, user: Account) -> None:
        self._is_terminal = terminal is not None
        if terminal:
            master, slave = os.openpty()
            with contextlib.suppress(OSError):
                os.fchown(slave, user.uid, -1)
            ours, self.far_ends = [master, os.dup(master)], [slave] * 3
        else:
            stdin, stdout, stderr = os.pipe(), os.pipe(), os.pipe()
            ours, self.far_ends = [stdin[1], stdout[0], stderr[0]], [stdin[0], stdout[1], stderr[1]]
            with contextlib.suppress(OSError):
                for end in self.far_ends:
                    os.fchown(end, user.uid, -1)  # or it could not open /dev/stdout
        self._input, *self._outputs = map(trio.lowlevel.FdStream, ours)
        if terminal:
            self.resize(terminal)

    @property
    def last_steps(self) -> list[Step]:
        take = Step("take the terminal", lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0))
        return [take] if self._is_terminal else []

    def close_far_ends(self) -> None:
        for end in set(self.far_ends):
            os.close(end)

    async def write(self, keys: bytes) -> None:
        with contextlib.suppress(*_GONE):
            if keys or self._is_terminal:
                await self._input.send_all(keys or _END_OF_INPUT)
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
                with trio.move_on_after(_PARTING, shield=True):
                    await self.child.wait()
