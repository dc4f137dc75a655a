"""A connection with one of HTCondor's clients."""

import contextlib
from collections.abc import Iterable, Iterator

import trio

from minicondor.wire.message import ConnectionLost

from ..rpc.channel import TRANSPORT_ERRORS
from .cedar import Field, Fields, MessageReader, pack

IDLE_TIMEOUT = 600.0
"""Seconds. `condor_submit` may wait for a slow command's items with its connection open."""


class CedarConnection:
    def __init__(self, stream: trio.abc.Stream) -> None:
        self.reader = MessageReader()
        self._stream = stream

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
        await self._write(pack(fields))

    async def send_part(self, fields: Iterable[Field]) -> None:
        await self._write(pack(fields, ends_message=False))

    async def send_each(self, messages: Iterable[Field]) -> None:
        await self._write(b"".join(pack([field]) for field in messages))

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
