"""One connection from a job."""

import trio

from minicondor.wire.chirp import take_request


class ChirpConnection:
    """Raises trio.BrokenResourceError once the job has hung up."""

    def __init__(self, stream: trio.abc.Stream) -> None:
        self.send = stream.send_all
        self._stream = stream
        self._buffer = bytearray()

    async def request(self) -> list[str]:
        while (words := take_request(self._buffer)) is None:
            await self._take_more()
        return words

    async def data(self, length: int) -> bytes:
        while len(self._buffer) < length:
            await self._take_more()
        data = bytes(self._buffer[:length])
        del self._buffer[:length]
        return data

    async def reply(self, result: int, data: bytes = b"") -> None:
        await self.send(b"%d\n%s" % (result, data))

    async def _take_more(self) -> None:
        if not (more := await self._stream.receive_some()):
            raise trio.BrokenResourceError
        self._buffer += more
