"""CEDAR, HTCondor's wire format, without I/O.

A message is a run of packets, each a byte that says whether it is the last, a length (4 bytes) and
the data. The data are fields with no tags, so a reader must know what comes next: an integer of 8
bytes, a string that ends in NUL, or an ad. An ad is a count, that many `Name = value` strings in
old ClassAd syntax, and two strings that no longer mean anything.

Once a connection is encrypted, so is the data of each packet, and a string begins with its length.
"""

import hashlib
import math
import struct
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from minicondor.classad import ClassAd, ClassAdException, ExprTree, Value
from minicondor.classad.literals import from_old_syntax
from minicondor.classad.wire import from_wire
from minicondor.wire.message import ProtocolError

from .encryption import PacketCipher

MAX_HANDSHAKE_MESSAGE = 16 << 10
MAX_MESSAGE = 4 << 20
MAX_ATTRIBUTES = 10_000
PACKET = 64 << 10
_HEADER = struct.Struct(">BI")
_INTEGER = struct.Struct(">q")
NULL = "\udcad"
"""The string that stands for none, on an encrypted connection."""


class UntypedAd(NamedTuple):
    """An ad that is sent without the two strings at its end."""

    ad: ClassAd


Field = int | str | bytes | ClassAd | UntypedAd


class Fields:
    """One message, read from front to back."""

    def __init__(self, data: bytes, *, encrypted: bool = False) -> None:
        self._data = data
        self._encrypted = encrypted
        self._offset = 0

    def __len__(self) -> int:
        """The bytes that are left."""
        return len(self._data) - self._offset

    def byte(self) -> int:
        return self.take(1)[0]

    def integer(self) -> int:
        return int(_INTEGER.unpack(self.take(_INTEGER.size))[0])

    def real(self) -> float:
        fraction, exponent = self.integer() / (2**31 - 1), self.integer()
        if abs(fraction) > 1 or abs(exponent) > 1000:
            raise ProtocolError("a number is out of range")
        return float(f"{math.ldexp(fraction, exponent):.7g}")  # it was a C float

    def text(self) -> str:
        if self._encrypted:
            return self.take(self.integer()).partition(b"\0")[0].decode(errors="surrogateescape")
        end = self._data.find(b"\0", self._offset)
        if end < 0:
            raise ProtocolError("a message ends in the middle of a string")
        return self.take(end + 1 - self._offset)[:-1].decode(errors="surrogateescape")

    def expression(self) -> str:
        """The text of one, in new syntax. It has not been parsed."""
        return from_old_syntax(self.text().strip())

    def ad(self) -> ClassAd:
        return ad_of((name, from_old_syntax(value)) for name, value in self.attributes())

    def attributes(self) -> list[tuple[str, str]]:
        """An ad as it was sent: the name and the text of each."""
        if not 0 <= (count := self.integer()) <= MAX_ATTRIBUTES:
            raise ProtocolError(f"an ad may have {MAX_ATTRIBUTES} attributes, not {count}")
        rows = [self.text().partition("=") for _ in range(count)]
        if not all(name.strip() and equals for name, equals, _ in rows):
            raise ProtocolError("an ad has a line that is not Name = value")
        self.text(), self.text()
        return [(name.strip(), value.strip()) for name, _, value in rows]

    def take(self, size: int) -> bytes:
        if not 0 <= size <= len(self):
            raise ProtocolError("a message ends before its last field")
        self._offset += size
        return self._data[self._offset - size : self._offset]


class MessageReader:
    """Bytes in, whole messages out. One that is too long is refused before it has arrived."""

    def __init__(self) -> None:
        self.limit = MAX_HANDSHAKE_MESSAGE
        self.cipher: PacketCipher | None = None
        self.digest = hashlib.sha256()
        """Of the packets that came in clear."""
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
            header, data = bytes(self._buffer[: _HEADER.size]), self._buffer[_HEADER.size : end]
            if self.cipher:
                self._message += self.cipher.decrypt(header, bytes(data))
            else:
                self.digest.update(header + data)
                self._message += data
            del self._buffer[:end]
            if is_last:
                whole, self._message = bytes(self._message), bytearray()
                return Fields(whole, encrypted=bool(self.cipher))
        return None


class MessageWriter:
    """Fields in, bytes out."""

    def __init__(self) -> None:
        self.cipher: PacketCipher | None = None
        self.digest = hashlib.sha256()
        """Of the packets that went in clear."""

    def pack(self, fields: Iterable[Field], *, ends_message: bool = True) -> bytes:
        data = b"".join(map(self._encode, fields))
        parts = [data[start : start + PACKET] for start in range(0, len(data), PACKET)]
        last = parts.pop() if parts and ends_message else b""
        packets = [self._packet(part, is_last=False) for part in parts]
        return b"".join([*packets, self._packet(last, is_last=True)] if ends_message else packets)

    def _packet(self, data: bytes, *, is_last: bool) -> bytes:
        if self.cipher:
            header = _HEADER.pack(is_last, len(data) + self.cipher.overhead)
            return header + self.cipher.encrypt(header, data)
        self.digest.update(packet := _HEADER.pack(is_last, len(data)) + data)
        return packet

    def _encode(self, field: Field) -> bytes:
        if isinstance(field, bytes):
            return field
        if isinstance(field, int):
            return _INTEGER.pack(field)
        if isinstance(field, str):
            data = _bytes_of(field.replace("\0", "")) + b"\0"
            return _INTEGER.pack(len(data)) + data if self.cipher else data
        ad, types = (field.ad, []) if isinstance(field, UntypedAd) else (field, ["", ""])
        return self._encode(len(ad)) + b"".join(map(self._encode, [*_lines(ad), *types]))


def pack(fields: Iterable[Field], *, ends_message: bool = True) -> bytes:
    """In clear."""
    return MessageWriter().pack(fields, ends_message=ends_message)


def start_encrypting(reader: MessageReader, writer: MessageWriter, key: bytes, iv: bytes) -> None:
    received, sent = reader.digest.digest(), writer.digest.digest()
    reader.cipher = PacketCipher(key, received + sent)
    writer.cipher = PacketCipher(key, sent + received, iv)


def ad_of(expressions: Iterable[tuple[str, str]]) -> ClassAd:
    """Whoever evaluates or keeps these attributes is the one to parse them."""
    return from_wire({name: {"expr": text} for name, text in expressions})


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
