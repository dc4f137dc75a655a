"""A connection with one of HTCondor's clients."""

import contextlib
from collections.abc import Iterable, Iterator

import trio

from minicondor.wire.message import ConnectionLost

from ..rpc.channel import TRANSPORT_ERRORS
from .cedar import Field, Fields, MessageReader, MessageWriter, start_encrypting

IDLE_TIMEOUT = 600.0
"""Seconds. `condor_submit` may wait for a slow command's items with its connection open."""


class CedarConnection:
    def __init__(self, stream: trio.abc.Stream) -> None:
        self.reader = MessageReader()
        self._writer = MessageWriter()
        self._stream = stream

    @property
    def is_encrypted(self) -> bool:
        return self._writer.cipher is not None

    def encrypt(self, key: bytes, iv: bytes) -> None:
        """From now on, in both directions."""
        start_encrypting(self.reader, self._writer, key, iv)

    async def receive(self) -> Fields:
        while (message := self.reader.next_message()) is None:
            with _errors_as_lost_connection():
                data = await self._stream.receive_some()
            if not data:
                raise ConnectionLost("the client hung up")
            self.reader.feed(data)
        return message

    async def send(self, *fields: Field) -> None:
        """Send a message, or the end of one."""
        await self._write(self._writer.pack(fields))

    async def send_part(self, fields: Iterable[Field]) -> None:
        await self._write(self._writer.pack(fields, ends_message=False))

    async def send_each(self, messages: Iterable[Field]) -> None:
        await self._write(b"".join(self._writer.pack([field]) for field in messages))

    async def _write(self, data: bytes) -> None:
        with _errors_as_lost_connection():
            await self._stream.send_all(data)


@contextlib.contextmanager
def _errors_as_lost_connection() -> Iterator[None]:
    try:
        with trio.fail_after(IDLE_TIMEOUT):
            yield
    except (*TRANSPORT_ERRORS, trio.TooSlowError):
        raise ConnectionLost("the client has gone") from None
