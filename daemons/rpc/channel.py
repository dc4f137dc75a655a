"""Frames over a link, with every failure of the transport turned into ConnectionLost."""

from typing import TypeVar

import trio

from minicondor.wire import codec
from minicondor.wire.frames import Frame, FrameReader
from minicondor.wire.message import ConnectionLost, Message

from ..host.interface import Link

M = TypeVar("M", bound=Message)
TRANSPORT_ERRORS = (OSError, trio.BrokenResourceError, trio.ClosedResourceError)


class Channel:
    def __init__(self, link: Link) -> None:
        self.link = link
        self.reader = FrameReader()

    async def send(self, data: bytes) -> None:
        try:
            await self.link.stream.send_all(data)
        except TRANSPORT_ERRORS as error:
            raise ConnectionLost("the connection broke") from error

    async def receive(self) -> Frame:
        while (frame := self.reader.next_frame()) is None:
            try:
                data = await self.link.stream.receive_some()
            except TRANSPORT_ERRORS as error:
                raise ConnectionLost("the connection broke") from error
            if not data:
                raise ConnectionLost("the other end hung up")
            self.reader.feed(data)
        return frame

    async def send_message(self, message: Message) -> None:
        """For the handshake only."""
        await self.send(codec.handshake_frame(message))

    async def receive_message(self, *kinds: type[M]) -> M:
        return codec.decode((await self.receive()).payload, kinds)

    async def close(self) -> None:
        await trio.aclose_forcefully(self.link.stream)
