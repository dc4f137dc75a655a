"""A job's chirp requests for files on its access point."""

import contextlib
import errno
import functools
import operator
import os
import shutil
from collections.abc import Callable
from typing import Any, NoReturn

from minicondor.wire.chirp import Code, code_of
from minicondor.wire.files import FileAnswer, FileCall

from ..rpc.session import Exchange
from ..transfer.user_files import UserFiles

MAX_OPEN_FILES = 16
MAX_ANSWER_BYTES = 8 << 20
_FLAGS = {"r": 0, "w": 0, "a": os.O_APPEND, "t": os.O_TRUNC, "c": os.O_CREAT, "x": os.O_EXCL}


async def answer_file_calls(files: UserFiles, home: str, starter: Exchange[Any]) -> NoReturn:
    with contextlib.closing(FileCalls(home)) as calls:
        while True:
            await starter.send(await files.do(calls.answer, await starter.receive(FileCall)))


class FileCalls:
    """The starter numbers the open files, so that no number is used twice in one connection."""

    def __init__(self, home: str) -> None:
        self._home = home
        self._open: dict[int, int] = {}

    def answer(self, call: FileCall) -> FileAnswer:
        readers: dict[str, Callable[[str], object]] = {
            "p": functools.partial(os.path.join, self._home),
            "f": self._descriptor,
            "n": int,
            "w": str,
        }
        try:
            kinds, work = self._calls(call.data)[call.verb]
            arguments = zip(kinds, call.arguments, strict=True)
            answer = work(*(readers[kind](word) for kind, word in arguments))
        except OSError as error:
            return FileAnswer(code_of(error))
        except (KeyError, ValueError, OverflowError):
            return FileAnswer(Code.INVALID_REQUEST)
        if isinstance(answer, bytes):
            fits = len(answer) <= MAX_ANSWER_BYTES
            return FileAnswer(len(answer), answer) if fits else FileAnswer(Code.TOO_BIG)
        if isinstance(answer, str):
            return FileAnswer(0, answer.encode())
        return FileAnswer(answer or 0)

    def close(self) -> None:
        while self._open:
            with contextlib.suppress(OSError):
                os.close(self._open.popitem()[1])

    def _calls(self, data: bytes) -> dict[str, tuple[str, Callable[..., bytes | str | int | None]]]:
        """Each argument is a path, an open file, a number or a plain word.

        Bytes are answered after their length, and a line of text after a zero.
        """
        return {
            "open": ("npwn", self._open_file),
            "close": ("n", self._close_file),
            "read": ("fn", lambda file, size: os.read(file, min(size, MAX_ANSWER_BYTES))),
            "pread": ("fnn", lambda file, n, at: os.pread(file, min(n, MAX_ANSWER_BYTES), at)),
            "write": ("f", lambda file: os.write(file, data)),
            "pwrite": ("fn", lambda file, at: os.pwrite(file, data, at)),
            "lseek": ("fnn", os.lseek),
            "fsync": ("f", os.fsync),
            "fstat": ("f", lambda file: _stat_line(os.fstat(file))),
            "ftruncate": ("fn", os.ftruncate),
            "stat": ("p", lambda path: _stat_line(os.stat(path))),
            "lstat": ("p", lambda path: _stat_line(os.lstat(path))),
            "getdir": ("p", functools.partial(_listing, long=False)),
            "getlongdir": ("p", functools.partial(_listing, long=True)),
            "unlink": ("p", os.unlink),
            "rename": ("pp", os.rename),
            "mkdir": ("pn", os.mkdir),
            "rmdir": ("p", os.rmdir),
            "rmall": ("p", _remove_all),
            "link": ("pp", os.link),
            "symlink": ("wp", os.symlink),
            "readlink": ("pn", lambda path, size: os.fsencode(os.readlink(path))[:size]),
            "access": ("pn", _check_access),
            "chmod": ("pn", os.chmod),
            "truncate": ("pn", os.truncate),
            "utime": ("pnn", lambda path, read, written: os.utime(path, (read, written))),
        }

    def _open_file(self, number: int, path: str, letters: str, mode: int) -> str:
        if len(self._open) >= MAX_OPEN_FILES or number in self._open:
            raise OSError(errno.EMFILE, path)
        flags = functools.reduce(operator.or_, (_FLAGS[letter] for letter in letters))
        if "w" in letters:
            flags |= os.O_RDWR if "r" in letters else os.O_WRONLY
        self._open[number] = os.open(path, flags | os.O_NONBLOCK | os.O_NOCTTY, mode & 0o777)
        return _stat_line(os.fstat(self._open[number]))

    def _close_file(self, number: int) -> None:
        descriptor = self._descriptor(number)
        del self._open[number]
        os.close(descriptor)

    def _descriptor(self, number: int | str) -> int:
        if int(number) not in self._open:
            raise OSError(errno.EBADF, number)
        return self._open[int(number)]


def _stat_line(status: os.stat_result) -> str:
    names = "dev ino mode nlink uid gid rdev size blksize blocks atime mtime ctime"
    return " ".join(str(int(getattr(status, f"st_{name}"))) for name in names.split()) + "\n"


def _listing(folder: str, *, long: bool) -> bytes:
    lines = (
        f"{name}\n{_stat_line(os.lstat(f'{folder}/{name}')) if long else ''}"
        for name in (".", "..", *sorted(os.listdir(folder)))
    )
    return os.fsencode("".join(lines))


def _remove_all(path: str) -> None:
    if os.path.isdir(path) and not os.path.islink(path):
        shutil.rmtree(path)
    else:
        os.unlink(path)


def _check_access(path: str, mode: int) -> None:
    os.stat(path)
    if not os.access(path, mode):
        raise OSError(errno.EACCES, path)
