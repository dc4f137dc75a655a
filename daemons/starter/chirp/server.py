"""The chirp port, which is open to whoever knows the current run's cookie."""

import contextlib
import hmac
import os
from collections.abc import Awaitable, Callable
from typing import NoReturn

import trio

from minicondor.config import Config
from minicondor.wire.address import Address
from minicondor.wire.chirp import ChirpError, Code

from ...host.interface import Host
from ..run import Run
from ..shadow_connection import ShadowConnection
from . import attributes
from .connection import Caller
from .files import RemoteFiles

GREETING_TIMEOUT = 20.0
MOST_CALLERS = 48
"""Any more wait their turn."""


class ChirpServer:
    def __init__(self, host: Host, config: Config, shadow: ShadowConnection) -> None:
        self._host = host
        self._config = config
        self._shadow = shadow
        self._address = Address("", 0)
        self._run: Run | None = None
        self._cookie = ""

    def invite(self, run: Run) -> str:
        """The text of the run's `.chirp.config`. Earlier cookies are void."""
        self._run, self._cookie = run, self._host.random.randbytes(16).hex()[:31]
        return f"{self._address.host} {self._address.port} {self._cookie}\n"

    async def start(self, tasks: trio.Nursery) -> None:
        self._address, accept = await self._host.network.listen_for_jobs()
        tasks.start_soon(self._serve, accept, tasks)

    async def _serve(
        self, accept: Callable[[], Awaitable[trio.abc.Stream]], tasks: trio.Nursery
    ) -> NoReturn:
        room = trio.Semaphore(MOST_CALLERS)
        while True:
            await room.acquire()
            tasks.start_soon(self._attend, await accept(), room)

    async def _attend(self, stream: trio.abc.Stream, room: trio.Semaphore) -> None:
        caller = Caller(stream)
        try:
            async with stream:
                try:
                    await self._converse(caller, await self._greet(caller))
                except ChirpError as error:
                    await caller.reply(error.code)
        except (trio.BrokenResourceError, trio.TooSlowError):
            pass
        except Exception as error:
            self._host.log.bug("answering chirp", error)
        finally:
            room.release()

    async def _greet(self, caller: Caller) -> Run:
        with trio.fail_after(GREETING_TIMEOUT):
            shown = os.fsencode(" ".join(await caller.request()))
        if not (self._run and hmac.compare_digest(shown, f"cookie {self._cookie}".encode())):
            raise ChirpError(Code.NOT_AUTHENTICATED)
        run = self._run
        await caller.reply(0)
        return run

    async def _converse(self, caller: Caller, run: Run) -> NoReturn:
        with contextlib.closing(RemoteFiles(run, self._shadow, caller)) as files:
            while True:
                verb, *arguments = await caller.request() or [""]
                if run.report:
                    raise ChirpError(Code.NOT_AUTHENTICATED)
                try:
                    if verb in attributes.VERBS:
                        answer = attributes.answer(
                            run, verb, arguments, self._config, self._host.log
                        )
                        await caller.reply(*answer)
                        await run.catch_up()
                    else:
                        await files.answer(verb, arguments)
                except ChirpError as error:
                    await caller.reply(error.code)
