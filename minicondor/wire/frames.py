"""Frames, which let many exchanges share one connection.

A frame is its payload's length (4 bytes), a kind (1), an exchange's number (4) and the payload.
The client numbers its exchanges 1, 3, 5, ... and the server 2, 4, 6, ...; 0 is the handshake.
A sender may be only `WINDOW` bytes ahead of the receiver in each exchange, so a slow file
transfer fills nobody's memory and delays no other exchange.
"""

import struct
from enum import IntEnum
from typing import NamedTuple

from minicondor.wire.message import ProtocolError

MAX_PAYLOAD = 16 << 20
MAX_HANDSHAKE_PAYLOAD = 16 << 10
WINDOW = 4 << 20
_HEADER = struct.Struct(">IBI")


class Kind(IntEnum):
    OPEN = 1  # a request
    MESSAGE = 2
    DATA = 3  # raw bytes
    CREDIT = 4  # no payload: the receiver has consumed another half window
    CLOSE = 5  # the reply or, with no payload, the asker's loss of interest


_KINDS = {kind.value: kind for kind in Kind}


class Frame(NamedTuple):
    kind: Kind
    exchange: int
    payload: bytes = b""

    def header(self) -> bytes:
        return _HEADER.pack(len(self.payload), self.kind, self.exchange)

    def pack(self) -> bytes:
        return self.header() + self.payload

    @property
    def weight(self) -> int:
        """What it takes of the window. Even an empty frame takes memory."""
        return len(self.payload) + 64


class FrameReader:
    """Bytes in, frames out."""

    def __init__(self) -> None:
        self.limit = MAX_HANDSHAKE_PAYLOAD
        self._buffer = bytearray()

    def feed(self, data: bytes | bytearray) -> None:
        self._buffer += data

    def next_frame(self) -> Frame | None:
        if len(self._buffer) < _HEADER.size:
            return None
        length, kind, exchange = _HEADER.unpack_from(self._buffer)
        if length > self.limit:
            raise ProtocolError(f"a frame of {length} bytes is over the limit of {self.limit}")
        if kind not in _KINDS:
            raise ProtocolError(f"there is no frame of kind {kind}")
        end = _HEADER.size + length
        if len(self._buffer) < end:
            return None
        with memoryview(self._buffer) as view:
            payload = bytes(view[_HEADER.size : end])
        del self._buffer[:end]
        return Frame(_KINDS[kind], exchange, payload)


class Window:
    """The flow control of one exchange, for both directions."""

    def __init__(self) -> None:
        self._in_flight = 0
        self._waiting = 0
        self._consumed = 0

    @property
    def open(self) -> bool:
        return self._in_flight < WINDOW

    def sent(self, frame: Frame) -> None:
        self._in_flight += frame.weight

    def credited(self) -> None:
        self._in_flight -= WINDOW // 2

    def arrived(self, frame: Frame) -> None:
        if self._waiting >= WINDOW and frame.kind is not Kind.CLOSE:
            raise ProtocolError("the sender ran past its window")
        self._waiting += frame.weight

    def consumed(self, frame: Frame) -> int:
        """How many CREDIT frames are now due."""
        self._waiting -= frame.weight
        due, self._consumed = divmod(self._consumed + frame.weight, WINDOW // 2)
        return due
