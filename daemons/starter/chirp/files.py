"""Chirp requests about files. The shadow carries them out; long ones are sent in chunks."""

import contextlib
import itertools
import stat
from typing import Any

import trio

from minicondor.wire.chirp import ChirpError, Code, count
from minicondor.wire.files import FileAnswer, FileCall, UseFiles
from minicondor.wire.message import ConnectionLost, Refused

from ...rpc.session import Exchange, Session
from ..run import Run
from ..shadow_connection import ShadowConnection
from .connection import ChirpConnection

CHUNK = 1 << 19
_MODE, _SIZE = 2, 7
"""Their places in a line of `stat`."""


class RemoteFiles:
    def __init__(self, run: Run, shadow: ShadowConnection, connection: ChirpConnection) -> None:
        self._run = run
        self._shadow = shadow
        self._connection = connection
        self._numbers = itertools.count(3)
        self._exchange: Exchange[Any] | None = None
        self._opened = contextlib.ExitStack()

    def close(self) -> None:
        self._opened.close()

    async def answer(self, verb: str, arguments: list[str]) -> None:
        match verb, *arguments:
            case "open", path, flags, mode:
                await self._connection.reply(*await self._open(path, flags, mode))
            case "write", file, length:
                await self._connection.reply(await self._write(count(file), count(length)))
            case "pwrite", file, length, at:
                written = await self._write(count(file), count(length), count(at))
                await self._connection.reply(written)
            case "getfile", path:
                await self._get(path)
            case "putfile", path, mode, length:
                await self._put(path, mode, count(length))
            case _:
                answer = await self._call(verb, *arguments)
                await self._connection.reply(answer.result, answer.data)

    async def _open(self, path: str, flags: str, mode: str) -> tuple[int, bytes]:
        file = next(self._numbers)
        return file, (await self._call("open", file, path, flags, mode)).data

    async def _write(self, file: int, length: int, at: int | None = None) -> int:
        """The bytes are on their way, and must be taken even if they cannot be written."""
        failure = None
        for start in range(0, length, CHUNK):
            data = await self._connection.data(min(CHUNK, length - start))
            try:
                if not failure:
                    call = ("write", file) if at is None else ("pwrite", file, at + start)
                    if (await self._call(*call, data=data)).result < len(data):
                        raise ChirpError(Code.NO_SPACE)
            except ChirpError as error:
                failure = error
        if failure:
            raise failure
        return length

    async def _put(self, path: str, mode: str, length: int) -> None:
        file, _ = await self._open(path, "wct", mode)
        await self._connection.reply(0)
        try:
            await self._write(file, length)
        finally:
            await self._close(file)
        await self._connection.reply(length)

    async def _get(self, path: str) -> None:
        file, line = await self._open(path, "r", "0")
        status = [int(word) for word in line.split()]
        if stat.S_ISDIR(status[_MODE]):
            await self._close(file)
            raise ChirpError(Code.IS_A_FOLDER)
        await self._connection.reply(left := status[_SIZE])
        with contextlib.suppress(ChirpError):
            while left and (data := (await self._call("read", file, min(left, CHUNK))).data):
                await self._connection.send(data)
                left -= len(data)
        if left:  # the length was already sent, so only closing the connection can signal a failure
            raise trio.BrokenResourceError
        await self._close(file)

    async def _close(self, file: int) -> None:
        with contextlib.suppress(ChirpError):
            await self._call("close", file)

    async def _call(self, verb: str, *arguments: object, data: bytes = b"") -> FileAnswer:
        if not self._run.ad.boolean("WantIOProxy"):
            raise ChirpError(Code.INVALID_REQUEST)
        try:
            if not self._exchange or self._exchange.ended:
                self._exchange = await self._shadow.with_reconnect(self._connect)
            await self._exchange.send(FileCall(verb, list(map(str, arguments)), data))
            answer = await self._exchange.receive(FileAnswer)
        except ConnectionLost:
            raise ChirpError(Code.TRY_AGAIN) from None
        except Refused:
            raise ChirpError(Code.NOT_ALLOWED) from None
        if answer.result < 0:
            raise ChirpError(answer.result)
        return answer

    async def _connect(self, shadow: Session) -> Exchange[Any]:
        self._opened.close()
        return self._opened.enter_context(shadow.open(UseFiles(self._run.id)))
