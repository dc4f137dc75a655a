"""The web server's whole life: answer GET and HEAD for the copies that shadows have published.

It serves one request on each connection, lists nothing, and opens a copy with its owner's rights.
"""

import contextlib
import functools
import os
import re
from collections.abc import Awaitable, Callable
from email.utils import formatdate
from http import HTTPStatus
from typing import BinaryIO, NoReturn

import h11
import trio

from minicondor.config import Config
from minicondor.files.public import FOLDER_PREFIX, open_copy, root_folder
from minicondor.wire.codec import from_json
from minicondor.wire.spawn_args import ScheddChildSpawnArgs

from ..host.interface import Host, Link
from ..rpc.client import dial
from ..service.supervision import keep_alive
from ..tasks import background_tasks

MAX_CONNECTIONS = 400
"""Further ones wait to be accepted."""
REQUEST_TIMEOUT, SEND_TIMEOUT = 10.0, 120.0
CHUNK_SIZE = 1 << 18
_TARGET = re.compile(rf"/({re.escape(FOLDER_PREFIX)}[\w.-]{{1,64}})/([0-9a-f]{{64}})", re.ASCII)
_RANGE = re.compile(rb"bytes=(\d{1,19})-")
_CACHE_FOREVER = "public, max-age=31536000, immutable"
"""Safe, because other content has another name."""


async def main(host: Host, config: Config, spawn_args: bytes) -> None:
    args = from_json(spawn_args, ScheddChildSpawnArgs)

    async def end_with_schedd() -> None:
        async with dial(host, args.schedd, args.capability) as schedd:
            await schedd.fail_when_closed()

    server = Server(host, config)
    async with background_tasks(lambda: keep_alive(host, config), end_with_schedd, server.run):
        await host.processes.stop_requested()


class Server:
    def __init__(self, host: Host, config: Config) -> None:
        self._host = host
        self._root = root_folder(config)
        self._places = trio.Semaphore(MAX_CONNECTIONS)

    async def run(self) -> NoReturn:
        async with trio.open_nursery() as connections:
            while True:
                await self._places.acquire()
                connections.start_soon(self._serve, await self._host.network.accept())

    async def _serve(self, linking: Callable[[], Awaitable[Link]]) -> None:
        try:
            with contextlib.suppress(OSError, trio.BrokenResourceError, trio.TooSlowError):
                link = await linking()
                async with link.stream:
                    await self._answer(Client(link.stream, self._host.now()), link.origin)
        except Exception as error:
            self._host.log.bug("answering a request", error)
        finally:
            self._places.release()

    async def _answer(self, client: "Client", origin: str) -> None:
        request = await client.request()
        if not request or request.method not in (b"GET", b"HEAD"):
            await client.refuse(HTTPStatus.NOT_IMPLEMENTED if request else HTTPStatus.BAD_REQUEST)
            return
        target = _TARGET.fullmatch(request.target.decode("latin-1"))
        if not (target and (copy := await self._open(target[1], target[2]))):
            await client.refuse(HTTPStatus.NOT_FOUND)
            return
        with copy:
            size, status = os.fstat(copy.fileno()).st_size, HTTPStatus.OK
            headers = {"Cache-Control": _CACHE_FOREVER, "ETag": f'"{target[2]}"'}
            asked = _RANGE.fullmatch(dict(request.headers).get(b"range", b""))
            if asked and int(asked[1]) < size:  # any other range may be answered with the whole
                status = HTTPStatus.PARTIAL_CONTENT
                headers["Content-Range"] = f"bytes {copy.seek(int(asked[1]))}-{size - 1}/{size}"
            left = size - copy.tell()
            await client.begin(status, left, headers)
            if request.method == b"GET":
                self._host.log.info(f"sending {left} bytes of {target[0]} to {origin}")
                while data := await self._read(copy, min(left, CHUNK_SIZE)):
                    await client.send(h11.Data(data))
                    left -= len(data)

    async def _open(self, folder: str, name: str) -> BinaryIO | None:
        host, path = self._host, self._root / folder / name
        # Looking at the folder first keeps strangers' text out of the account database.
        is_known = await host.disk.run_blocking(path.parent.is_dir)
        if is_known and (owner := host.accounts.find(folder.removeprefix(FOLDER_PREFIX))):
            with contextlib.suppress(OSError):
                return await host.disk.run_as_user(owner, lambda: open_copy(path))
        return None

    async def _read(self, copy: BinaryIO, count: int) -> bytes:
        return await self._host.disk.run_blocking(functools.partial(copy.read, count))


class Client:
    def __init__(self, stream: trio.abc.Stream, now: float) -> None:
        self._stream = stream
        self._date = formatdate(now, usegmt=True)
        self._http = h11.Connection(h11.SERVER)

    async def request(self) -> h11.Request | None:
        with trio.fail_after(REQUEST_TIMEOUT), contextlib.suppress(h11.RemoteProtocolError):
            while (event := self._http.next_event()) is h11.NEED_DATA:
                self._http.receive_data(bytes(await self._stream.receive_some()))
            if isinstance(event, h11.Request):
                return event
        return None

    async def refuse(self, status: HTTPStatus) -> None:
        await self.begin(status, 0, {"Cache-Control": "no-store"})

    async def begin(self, status: HTTPStatus, length: int, headers: dict[str, str]) -> None:
        common = {"Date": self._date, "Content-Length": str(length), "Connection": "close"}
        fields = list((common | headers).items())
        await self.send(h11.Response(status_code=status, reason=status.phrase, headers=fields))

    async def send(self, event: h11.Event) -> None:
        with trio.fail_after(SEND_TIMEOUT):
            await self._stream.send_all(self._http.send(event) or b"")
