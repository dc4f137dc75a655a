"""mc_chirp: from inside a job, use its ad, its log and the files on its access point."""

import os
import socket
import stat
import sys
from collections.abc import Callable
from typing import BinaryIO

from minicondor.errors import MinicondorError
from minicondor.tools.cli import Arguments, Command, Flag, UsageError, warn
from minicondor.wire.chirp import MAX_LINE, ChirpError, Code, write_request

_CHUNK_SIZE = 1 << 19
_STAT_FIELDS = "device inode mode nlink uid gid rdevice size blksize blocks atime mtime ctime"
_ACCESS = {"r": os.R_OK, "w": os.W_OK, "x": os.X_OK, "f": os.F_OK}


class ChirpClient:
    def __init__(self) -> None:
        fallback = os.path.join(os.getenv("_CONDOR_SCRATCH_DIR", ""), ".chirp.config")
        path = os.getenv("_CONDOR_CHIRP_CONFIG", fallback)
        try:
            with open(path) as file:
                host, port, cookie = file.read().split()
            self._socket = socket.create_connection((host, int(port)))
        except (OSError, ValueError) as error:
            raise MinicondorError(f"mc_chirp works only inside a running job ({error})") from None
        self._replies = self._socket.makefile("rb")
        self.call("cookie", cookie)

    def call(self, *words: object, data: bytes = b"") -> int:
        if len(request := write_request(*words)) > MAX_LINE:
            raise ChirpError(Code.TOO_BIG)
        self._socket.sendall(request + data)
        if (result := int(self.line())) < 0:
            raise ChirpError(result)
        return result

    def line(self) -> bytes:
        return _or_fail(self._replies.readline())

    def copy(self, length: int, target: BinaryIO) -> None:
        while length:
            length -= target.write(_or_fail(self._replies.read(min(length, _CHUNK_SIZE))))

    def open(self, path: str, flags: str, mode: int, args: Arguments) -> int:
        file = self.call("open", path, flags, mode)
        self.line()
        if offset := args.integer("offset", minimum=0):
            self.call("lseek", file, offset, os.SEEK_SET)
        return file


def _or_fail(data: bytes) -> bytes:
    if not data:
        raise MinicondorError("mc_chirp: the starter hung up")
    return data


def _show(starter: ChirpClient, *request: object, end: bytes = b"\n") -> None:
    starter.copy(starter.call(*request), sys.stdout.buffer)
    sys.stdout.buffer.write(end)


def _fetch(starter: ChirpClient, args: Arguments, remote: str, local: str) -> None:
    length = starter.call("getfile", remote)
    with open(sys.stdout.fileno() if local == "-" else local, "wb", closefd=local != "-") as file:
        starter.copy(length, file)


def _put(starter: ChirpClient, args: Arguments, local: str, remote: str, flags: str = "ct") -> None:
    with open(sys.stdin.fileno() if local == "-" else local, "rb") as source:
        own = 0o644 if local == "-" else stat.S_IMODE(os.fstat(source.fileno()).st_mode)
        mode = _octal(args.value("perm") or f"{own:o}")
        file = starter.open(remote, "w" + (args.value("mode") or flags), mode, args)
        while data := source.read(_CHUNK_SIZE):
            starter.call("write", file, len(data), data=data)
        starter.call("close", file)


def _read(starter: ChirpClient, args: Arguments, remote: str, length: str) -> None:
    if not length.isdecimal():
        raise UsageError(f"LENGTH must be a whole number, not {length!r}")
    file, left = starter.open(remote, "r", 0, args), int(length)
    while left and (size := starter.call("read", file, min(left, _CHUNK_SIZE))):
        starter.copy(size, sys.stdout.buffer)
        left -= size


def _set(starter: ChirpClient, args: Arguments, name: str, value: str) -> None:
    from minicondor.classad import ClassAdException, ExprTree

    if starter.call(args.words[0], name, value):
        raise MinicondorError(f"mc_chirp: {name} does not fit CHIRP_DELAYED_UPDATE_PREFIX (Chirp*)")
    try:
        ExprTree(value)
    except ClassAdException:
        warn(f"{name} was not set; to make text of it, write '\"{value}\"'")


def _stat(starter: ChirpClient, args: Arguments, path: str) -> None:
    starter.call(args.words[0], path)
    for name, value in zip(_STAT_FIELDS.split(), starter.line().split(), strict=False):
        print(f"{name}: {value.decode()}")


def _access(starter: ChirpClient, args: Arguments, path: str, letters: str) -> None:
    if not set(letters) <= set(_ACCESS):
        raise UsageError(f"the rights are letters out of rwxf, not {letters!r}")
    starter.call("access", path, sum(_ACCESS[letter] for letter in set(letters)))


def _octal(text: str) -> int:
    try:
        return int(text, 8)
    except ValueError:
        raise UsageError(f"permissions are octal, as in 644, not {text!r}") from None


def _pass_through(starter: ChirpClient, args: Arguments, *words: str) -> None:
    starter.call(args.words[0], *words)


def _get(starter: ChirpClient, args: Arguments, *words: str) -> None:
    _show(starter, args.words[0], *words)


_VERBS: dict[str, tuple[str, Callable[..., object]]] = {
    "get_job_attr": ("NAME", _get),
    "set_job_attr": ("NAME EXPR", _set),
    "get_job_attr_delayed": ("NAME", _get),
    "set_job_attr_delayed": ("NAME EXPR", _set),
    "ulog": ("TEXT", _pass_through),
    "fetch": ("REMOTE LOCAL", _fetch),
    "put": ("LOCAL REMOTE", _put),
    "read": ("REMOTE LENGTH", _read),
    "write": ("REMOTE LOCAL", lambda starter, args, to, local: _put(starter, args, local, to, "")),
    "remove": ("REMOTE", lambda starter, args, path: starter.call("unlink", path)),
    "rename": ("OLD NEW", _pass_through),
    "mkdir": ("REMOTE", lambda starter, args, path: starter.call("mkdir", path, 0o777)),
    "rmdir": ("REMOTE", lambda s, args, path: s.call("rmall" if "r" in args else "rmdir", path)),
    "getdir": (
        "REMOTE",
        lambda s, args, path: _show(s, "getlongdir" if "l" in args else "getdir", path, end=b""),
    ),
    "link": ("OLD NEW", lambda s, args, *two: s.call("symlink" if "s" in args else "link", *two)),
    "readlink": ("REMOTE LENGTH", _get),
    "stat": ("REMOTE", _stat),
    "lstat": ("REMOTE", _stat),
    "access": ("REMOTE RWXF", _access),
    "chmod": ("REMOTE MODE", lambda s, args, path, mode: s.call("chmod", path, _octal(mode))),
    "truncate": ("REMOTE LENGTH", _pass_through),
    "utime": ("REMOTE ATIME MTIME", _pass_through),
}

COMMAND = Command(
    "mc_chirp",
    usage="VERB [FLAG ...] WORD ...",
    summary="From inside a job, use its ad, its log and the files on its access point.",
    flags=[
        Flag("mode", "put: create, append, truncate or (x) insist on a new file", takes="CATX"),
        Flag("perm", "put: the permissions of a new file", takes="OCTAL"),
        Flag("offset", "read, write: where to begin", takes="N"),
        Flag("r", "rmdir: with all that it holds"),
        Flag("l", "getdir: with a line of `stat` for each name"),
        Flag("s", "link: a symbolic one"),
    ],
    unsupported="stride",
    epilogue="\n".join(f"  {verb} {words}" for verb, (words, _) in _VERBS.items())
    + "\n\nAll but the delayed pair need `want_io_proxy = true`. LOCAL may be -, for a pipe.",
)


@COMMAND.main
def main(args: Arguments) -> None:
    verb, *words = args.words or [""]
    if verb not in _VERBS:
        raise UsageError(f"the verb must be one of {', '.join(_VERBS)}")
    wanted, work = _VERBS[verb]
    if len(words) != len(wanted.split()):
        raise UsageError(f"{verb} takes {wanted}; quote whatever has blanks in it")
    try:
        work(ChirpClient(), args, *words)
    except ChirpError as error:
        hint = "; has the job `want_io_proxy = true`?" * (error.code is Code.INVALID_REQUEST)
        raise MinicondorError(f"mc_chirp: {verb} {' '.join(words)[:200]}: {error}{hint}") from None
