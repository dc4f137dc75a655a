"""Frames, which let many exchanges share one connection.

A frame is its payload's length (4 bytes), a kind (1), an exchange's number (4) and the payload.
The client numbers its exchanges 1, 3, 5, ... and the server 2, 4, 6, ...; 0 is the handshake.
A sender may be only `WINDOW` bytes ahead of the receiver in each exchange, so a slow file
transfer uses bounded memory and delays no other exchange.

A connection begins with one *session*, number 0, and the client may add more, each with its own
capability and its own exchanges. A frame of another session follows a SESSION frame that names it.
"""

import struct
from enum import IntEnum
from typing import NamedTuple

from minicondor.wire.message import ProtocolError

MAX_PAYLOAD = 16 << 20
MAX_HANDSHAKE_PAYLOAD = 16 << 10
WINDOW = 4 << 20
HEADER = struct.Struct(">IBI")
"""A frame's length, kind and exchange."""


class Kind(IntEnum):
    OPEN = 1  # a request
    MESSAGE = 2
    DATA = 3  # raw bytes
    CREDIT = 4  # no payload: the receiver has consumed another half window
    CLOSE = 5  # the reply or, with no payload, a cancellation
    SESSION = 6  # no payload: the next frame belongs to the session with this number
    JOIN = 7  # the Proof that begins a session, and then the Welcome or Refusal
    LEAVE = 8  # no payload: the session is over


_KINDS = {kind.value: kind for kind in Kind}


class Frame(NamedTuple):
    kind: Kind
    exchange: int
    payload: bytes = b""

    def header(self) -> bytes:
        return HEADER.pack(len(self.payload), self.kind, self.exchange)

    def header_in(self, session: int) -> bytes:
        return HEADER.pack(0, Kind.SESSION, session) + self.header() if session else self.header()

    def pack(self) -> bytes:
        return self.header() + self.payload

    @property
    def weight(self) -> int:
        """Its cost in flow control. Even an empty frame takes memory."""
        return len(self.payload) + 64


class FrameReader:
    """Bytes in, frames out."""

    def __init__(self) -> None:
        self.limit = MAX_HANDSHAKE_PAYLOAD
        self._pieces: list[bytes | memoryview] = []
        self._size = 0

    def feed(self, data: bytes | bytearray) -> None:
        self._pieces.append(bytes(data))
        self._size += len(data)

    def next_frame(self) -> Frame | None:
        if self._size < HEADER.size:
            return None
        if len(self._pieces[0]) < HEADER.size:
            self._pieces = [b"".join(self._pieces)]
        length, kind, exchange = HEADER.unpack_from(first := self._pieces[0])
        if length > self.limit:
            raise ProtocolError(f"a frame of {length} bytes is over the limit of {self.limit}")
        if kind not in _KINDS:
            raise ProtocolError(f"there is no frame of kind {kind}")
        if self._size < (end := HEADER.size + length):
            return None
        if end <= len(first):  # the usual case, in fewer steps
            self._size -= end
            self._pieces[:1] = [memoryview(first)[end:]] if end < len(first) else []
            return Frame(_KINDS[kind], exchange, bytes(first[HEADER.size : end]))
        self._take(HEADER.size)
        return Frame(_KINDS[kind], exchange, b"".join(self._take(length)))

    def _take(self, size: int) -> list[bytes | memoryview]:
        """Avoids copying, since whole files pass through here."""
        self._size -= size
        count = 0
        while size > 0:
            size -= len(self._pieces[count])
            count += 1
        taken, self._pieces = self._pieces[:count], self._pieces[count:]
        if size:
            last = memoryview(taken[-1])
            taken[-1] = last[:size]
            self._pieces.insert(0, last[size:])
        return taken
