"""Accepting connections and answering what comes over them."""

import contextlib
import functools
from collections.abc import Awaitable, Callable, Mapping
from typing import Any, NamedTuple, NoReturn, Protocol

import trio

from minicondor.errors import MinicondorError
from minicondor.security.levels import Principal
from minicondor.wire.handshake import Greeting, Proof, Welcome
from minicondor.wire.message import Cause, ConnectionLost, Message, Refusal

from ..host.interface import Host, Link
from .channel import TRANSPORT_ERRORS, Channel
from .handshake_limiter import HandshakeLimiter
from .session import Commands, Session

ConnectionHandler = Callable[[], Awaitable[None]]
"""What becomes of a connection once its caller is no longer a stranger."""
UnauthenticatedHandlers = Mapping[
    type[Message], Callable[[Any, Channel], Awaitable[ConnectionHandler | None]]
]
"""What a caller may say in place of a Proof. It is answered within the limits on strangers."""


class AuthenticatedPeer(NamedTuple):
    peer: Principal
    watch: Callable[[], Awaitable[object]] = trio.sleep_forever
    """Raises when the credential expires or is revoked."""


class PeerAuthenticator(Protocol):
    """The server's half of the handshake. `auth.authenticator` implements it."""

    def add_commands(self, commands: Commands) -> None: ...

    def greeting(self, link: Link) -> Greeting: ...

    async def admit(
        self, link: Link, greeting: Greeting, proof: Proof
    ) -> tuple[AuthenticatedPeer, Welcome]: ...


async def serve(
    host: Host,
    gate: PeerAuthenticator,
    commands: Commands,
    lobby: UnauthenticatedHandlers | None = None,
) -> NoReturn:
    strangers, lobby = HandshakeLimiter(), lobby or {}
    gate.add_commands(commands)

    async def attend(secure: Callable[[], Awaitable[Link]]) -> None:
        channel = stay = None
        try:
            with strangers.one_more(), contextlib.suppress(*TRANSPORT_ERRORS):
                stay = await receive(channel := Channel(await secure()))
            if stay:
                await stay()
        finally:
            if channel:
                await channel.close()

    async def receive(channel: Channel) -> ConnectionHandler | None:
        try:
            await channel.send_message(greeting := gate.greeting(channel.link))
            opening = await channel.receive_message(Proof, *lobby)
            if not isinstance(opening, Proof):
                return await lobby[type(opening)](opening, channel)
            admission, welcome = await gate.admit(channel.link, greeting, opening)
            await channel.send_message(welcome)
        except MinicondorError as error:
            if not isinstance(error, ConnectionLost):
                host.log.info(f"refused {channel.link.origin or 'a caller'}: {str(error)[:1000]}")
            await _refuse(channel, str(error)[:1000])
        except Exception as error:
            host.log.bug("greeting a caller", error)
        else:
            session = Session(host, channel, admission.peer, opening.caller[:64], dialled=False)
            return functools.partial(_converse, host, session, admission, commands)
        return None

    async with trio.open_nursery() as nursery:
        while True:
            nursery.start_soon(attend, await host.network.accept())
    raise AssertionError("nothing cancels this nursery from within")


async def _refuse(channel: Channel, text: str) -> None:
    with contextlib.suppress(ConnectionLost):
        await channel.send_message(Refusal(Cause.AUTHENTICATION, text))


async def _converse(
    host: Host, session: Session, admission: AuthenticatedPeer, commands: Commands
) -> None:
    async def expel_when_void() -> None:
        try:
            await admission.watch()
        except MinicondorError as error:
            host.log.info(f"dropped {session.peer_process}: {error}")
            session.close(str(error))

    async with session.running(commands), trio.open_nursery() as nursery:
        nursery.start_soon(expel_when_void)
        await session.closed.wait()
        nursery.cancel_scope.cancel()
