"""Accepting connections and answering what comes over them."""

import contextlib
from collections.abc import Awaitable, Callable
from typing import NoReturn

import trio

from minicondor.errors import MinicondorError
from minicondor.wire.message import Cause, ConnectionLost, Refusal

from .channel import TRANSPORT_ERRORS, Channel
from .gate import Gate
from .host import Host, Link
from .session import Commands, Session
from .strangers import Strangers


async def serve(host: Host, gate: Gate, commands: Commands) -> NoReturn:
    strangers = Strangers()

    async def attend(secure: Callable[[], Awaitable[Link]]) -> None:
        session = None
        with strangers.one_more():
            session = await _greet(host, gate, secure)
        if session:
            async with session.running(commands):
                await session.closed.wait()

    async with trio.open_nursery() as nursery:
        while True:
            nursery.start_soon(attend, await host.network.accept())
    raise AssertionError("nothing cancels this nursery from within")


async def _greet(host: Host, gate: Gate, secure: Callable[[], Awaitable[Link]]) -> Session | None:
    channel = session = None
    try:
        channel = Channel(await secure())
        session = Session(host, channel, *await gate.admit(channel), dialled=False)
    except (MinicondorError, *TRANSPORT_ERRORS) as error:
        host.log.note(f"refused a connection: {error or 'it did not speak TLS'}")
        if channel:
            with contextlib.suppress(ConnectionLost):
                await channel.say(Refusal(Cause.AUTHENTICATION, str(error)[:1000]))
    except Exception as error:
        host.log.bug("greeting a caller", error)
    finally:
        if channel and not session:
            await channel.close()
    return session
