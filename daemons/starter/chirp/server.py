"""The chirp port, which is open to whoever knows the current run's cookie."""

import contextlib
import hmac
import os
from collections.abc import Awaitable, Callable
from typing import NoReturn

import trio

from minicondor.config import Config
from minicondor.wire.chirp import ChirpError, Code

from ...host.interface import Host, JobListener
from ..journal import ChirpAccess
from ..run import Run
from ..shadow_connection import ShadowConnection
from . import attributes
from .connection import ChirpConnection
from .files import RemoteFiles

COOKIE_TIMEOUT = 20.0
MAX_CONNECTIONS = 48
"""Further connections wait."""


class ChirpServer:
    def __init__(self, host: Host, config: Config, shadow: ShadowConnection) -> None:
        self._host = host
        self._config = config
        self._shadow = shadow
        self._listener: JobListener | None = None
        self._run: Run | None = None
        self._cookie = ""

    def new_access(self) -> ChirpAccess:
        assert self._listener
        address, cookie = self._listener.address, self._host.random.randbytes(16).hex()[:31]
        return ChirpAccess(address.host, address.port, cookie)

    def set_run(self, run: Run, access: ChirpAccess) -> None:
        """Earlier cookies stop working."""
        self._run, self._cookie = run, access.cookie

    async def start(self, tasks: trio.Nursery, port: int) -> None:
        self._listener = await self._host.network.listen_for_jobs(port)
        tasks.start_soon(self._serve, self._listener.accept, tasks)

    def close(self) -> None:
        if self._listener:
            self._listener.close()

    async def _serve(
        self, accept: Callable[[], Awaitable[trio.abc.Stream]], tasks: trio.Nursery
    ) -> NoReturn:
        limit = trio.Semaphore(MAX_CONNECTIONS)
        while True:
            await limit.acquire()
            tasks.start_soon(self._serve_connection, await accept(), limit)

    async def _serve_connection(self, stream: trio.abc.Stream, limit: trio.Semaphore) -> None:
        connection = ChirpConnection(stream)
        try:
            async with stream:
                try:
                    await self._serve_requests(connection, await self._authenticate(connection))
                except ChirpError as error:
                    await connection.reply(error.code)
        except (trio.BrokenResourceError, trio.TooSlowError):
            pass
        except Exception as error:
            self._host.log.bug("answering chirp", error)
        finally:
            limit.release()

    async def _authenticate(self, connection: ChirpConnection) -> Run:
        with trio.fail_after(COOKIE_TIMEOUT):
            shown = os.fsencode(" ".join(await connection.request()))
        if not (self._run and hmac.compare_digest(shown, f"cookie {self._cookie}".encode())):
            raise ChirpError(Code.NOT_AUTHENTICATED)
        run = self._run
        await connection.reply(0)
        return run

    async def _serve_requests(self, connection: ChirpConnection, run: Run) -> NoReturn:
        with contextlib.closing(RemoteFiles(run, self._shadow, connection)) as files:
            while True:
                verb, *arguments = await connection.request() or [""]
                if run.report:
                    raise ChirpError(Code.NOT_AUTHENTICATED)
                try:
                    if verb in attributes.VERBS:
                        answer = attributes.answer(
                            run, verb, arguments, self._config, self._host.log
                        )
                        await connection.reply(*answer)
                        await run.reporter.wait_for_room()
                    else:
                        await files.answer(verb, arguments)
                except ChirpError as error:
                    await connection.reply(error.code)
