"""Chirp, the line protocol in which a job talks to its starter.

A request is one line of words; a backslash makes the next byte part of a word. A reply begins with
a number on a line of its own, which is negative for an error.
"""

import errno
import os
import re
from enum import IntEnum

from minicondor.errors import MinicondorError

MAX_LINE = 5120
_LINE = re.compile(rb"(?:\\.|[^\\\n])*\n", re.DOTALL)
_WORD = re.compile(rb"(?:\\.|[^\\ \t\r\n])+", re.DOTALL)
_ESCAPED = re.compile(rb"\\(.)", re.DOTALL)
_TO_ESCAPE = re.compile(rb"[\\ \t\r\n]")


class Code(IntEnum):
    NOT_AUTHENTICATED = -1
    NOT_ALLOWED = -2
    NO_SUCH_FILE = -3
    ALREADY_EXISTS = -4
    TOO_BIG = -5
    NO_SPACE = -6
    NO_MEMORY = -7
    INVALID_REQUEST = -8
    TOO_MANY_OPEN = -9
    BUSY = -10
    TRY_AGAIN = -11
    BAD_DESCRIPTOR = -12
    IS_A_FOLDER = -13
    NOT_A_FOLDER = -14
    NOT_EMPTY = -15
    UNKNOWN_ERROR = -127


_CODES = {
    errno.EACCES: Code.NOT_ALLOWED,
    errno.EPERM: Code.NOT_ALLOWED,
    errno.EROFS: Code.NOT_ALLOWED,
    errno.ENOENT: Code.NO_SUCH_FILE,
    errno.EEXIST: Code.ALREADY_EXISTS,
    errno.EFBIG: Code.TOO_BIG,
    errno.ENAMETOOLONG: Code.TOO_BIG,
    errno.ENOSPC: Code.NO_SPACE,
    errno.EDQUOT: Code.NO_SPACE,
    errno.ENOMEM: Code.NO_MEMORY,
    errno.EINVAL: Code.INVALID_REQUEST,
    errno.EMFILE: Code.TOO_MANY_OPEN,
    errno.EBUSY: Code.BUSY,
    errno.EAGAIN: Code.TRY_AGAIN,
    errno.EBADF: Code.BAD_DESCRIPTOR,
    errno.EISDIR: Code.IS_A_FOLDER,
    errno.ENOTDIR: Code.NOT_A_FOLDER,
    errno.ENOTEMPTY: Code.NOT_EMPTY,
}


class ChirpError(MinicondorError):
    def __init__(self, code: int) -> None:
        self.code = Code(code) if code in tuple(Code) else Code.UNKNOWN_ERROR
        super().__init__(self.code.name.lower().replace("_", " "))


def code_of(error: OSError) -> Code:
    return _CODES.get(error.errno or 0, Code.UNKNOWN_ERROR)


def write_request(*words: object) -> bytes:
    escaped = (_TO_ESCAPE.sub(rb"\\\g<0>", os.fsencode(str(word))) for word in words)
    return b" ".join(escaped) + b"\n"


def take_request(buffer: bytearray) -> list[str] | None:
    """Remove the first line and give its words, if all of it has come."""
    line = _LINE.match(bytes(buffer[:MAX_LINE]))
    if line:
        del buffer[: line.end()]
        return [os.fsdecode(_ESCAPED.sub(rb"\1", word)) for word in _WORD.findall(line[0])]
    if len(buffer) >= MAX_LINE:
        raise ChirpError(Code.TOO_BIG)
    return None


def count(word: str) -> int:
    """A length or a descriptor."""
    if not (word.isdecimal() and len(word) < 19):
        raise ChirpError(Code.INVALID_REQUEST)
    return int(word)
