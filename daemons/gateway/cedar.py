"""CEDAR, HTCondor's wire format, without I/O.

A message is a run of packets, each a byte that says whether it is the last, a length (4 bytes) and
the data. The data are fields with no tags, so a reader must know what comes next: an integer of 8
bytes, a string that ends in NUL, or an ad. An ad is a count, that many `Name = value` strings in
old ClassAd syntax, and two strings that no longer mean anything.
"""

import struct
from collections.abc import Iterable, Iterator

from minicondor.classad import ClassAd, ClassAdException, ExprTree, Value
from minicondor.classad.literals import from_old_syntax
from minicondor.classad.wire import from_wire
from minicondor.wire.message import ProtocolError

MAX_HANDSHAKE_MESSAGE = 16 << 10
MAX_MESSAGE = 4 << 20
MAX_ATTRIBUTES = 10_000
PACKET = 64 << 10
_HEADER = struct.Struct(">BI")
_INTEGER = struct.Struct(">q")

Field = int | str | ClassAd


class Fields:
    """One message, read from front to back."""

    def __init__(self, data: bytes) -> None:
        self._data = data
        self._offset = 0

    def __len__(self) -> int:
        """The bytes that are left."""
        return len(self._data) - self._offset

    def byte(self) -> int:
        return self._take(1)[0]

    def integer(self) -> int:
        return int(_INTEGER.unpack(self._take(_INTEGER.size))[0])

    def text(self) -> str:
        end = self._data.find(b"\0", self._offset)
        if end < 0:
            raise ProtocolError("a message ends in the middle of a string")
        return self._take(end + 1 - self._offset)[:-1].decode(errors="surrogateescape")

    def expression(self) -> str:
        """The text of one, in new syntax. It has not been parsed."""
        return from_old_syntax(self.text().strip())

    def ad(self) -> ClassAd:
        if not 0 <= (count := self.integer()) <= MAX_ATTRIBUTES:
            raise ProtocolError(f"an ad may have {MAX_ATTRIBUTES} attributes, not {count}")
        rows = [self.text().partition("=") for _ in range(count)]
        if not all(name.strip() and equals for name, equals, _ in rows):
            raise ProtocolError("an ad has a line that is not Name = value")
        self.text(), self.text()
        return ad_of((name.strip(), from_old_syntax(value.strip())) for name, _, value in rows)

    def _take(self, size: int) -> bytes:
        if size > len(self):
            raise ProtocolError("a message ends before its last field")
        self._offset += size
        return self._data[self._offset - size : self._offset]


class MessageReader:
    """Bytes in, whole messages out. One that is too long is refused before it has arrived."""

    def __init__(self) -> None:
        self.limit = MAX_HANDSHAKE_MESSAGE
        self._buffer = bytearray()
        self._message = bytearray()

    def feed(self, data: bytes | bytearray) -> None:
        self._buffer += data

    def next_message(self) -> Fields | None:
        while len(self._buffer) >= _HEADER.size:
            is_last, size = _HEADER.unpack_from(self._buffer)
            if is_last > 1:
                raise ProtocolError("this is not HTCondor's protocol")
            if len(self._message) + size > self.limit:
                raise ProtocolError(f"a message is over the limit of {self.limit >> 10} KiB")
            if len(self._buffer) < (end := _HEADER.size + size):
                break
            self._message += self._buffer[_HEADER.size : end]
            del self._buffer[:end]
            if is_last:
                whole, self._message = bytes(self._message), bytearray()
                return Fields(whole)
        return None


def pack(fields: Iterable[Field], *, ends_message: bool = True) -> bytes:
    data = b"".join(map(_encode, fields))
    parts = [data[start : start + PACKET] for start in range(0, len(data), PACKET)]
    last = parts.pop() if parts and ends_message else b""
    packets = [_HEADER.pack(False, len(part)) + part for part in parts]
    return b"".join([*packets, _HEADER.pack(True, len(last)), last] if ends_message else packets)


def ad_of(expressions: Iterable[tuple[str, str]]) -> ClassAd:
    """Whoever evaluates or keeps these attributes is the one to parse them."""
    return from_wire({name: {"expr": text} for name, text in expressions})


def _encode(field: Field) -> bytes:
    if isinstance(field, int):
        return _INTEGER.pack(field)
    if isinstance(field, str):
        return _bytes_of(field.replace("\0", "")) + b"\0"
    return _encode(len(field)) + b"".join(map(_encode, [*_lines(field), "", ""]))


def _bytes_of(text: str) -> bytes:
    try:
        return text.encode(errors="surrogateescape")
    except UnicodeEncodeError:
        return text.encode(errors="replace")


def _lines(ad: ClassAd) -> Iterator[str]:
    for name, line in zip(ad, ad.printOld().split("\n"), strict=False):
        yield _with_backslashes_checked(ad, name, line) if "\\" in line else line


def _with_backslashes_checked(ad: ClassAd, name: str, line: str) -> str:
    """A client drops a whole answer for one line that it cannot parse."""
    value = ad[name]
    # A file cannot hold a line break in a string, but the wire can, except after a quote.
    if isinstance(value, str) and '"\n' not in value and '"\r' not in value:
        return f'{name} = "' + value.replace('"', '\\"') + '"'
    try:
        ExprTree(from_old_syntax(line.partition("=")[2].replace("\r", "\\r")))
    except ClassAdException:  # such as {"C:\\", ""}, which old syntax has no way to write
        return ClassAd({name: Value.Error}).printOld().rstrip()
    return line.replace("\r", "\\r")
