"""Accepting connections and answering what comes over them."""

import contextlib
import functools
from collections.abc import Awaitable, Callable, Iterator, Mapping
from typing import Any, NamedTuple, NoReturn, Protocol

import trio

from minicondor.errors import MinicondorError
from minicondor.security.levels import Principal
from minicondor.wire.handshake import Greeting, Proof, Welcome
from minicondor.wire.message import Cause, ConnectionLost, Message, Refusal

from ..host.interface import Host, Link
from .channel import TRANSPORT_ERRORS, Channel
from .session import Commands, Session

ConnectionHandler = Callable[[], Awaitable[None]]
"""Serves a connection after its first message has been accepted."""
UnauthenticatedHandlers = Mapping[
    type[Message], Callable[[Any, Channel], Awaitable[ConnectionHandler | None]]
]
"""Messages that a client may send instead of a Proof. The limits on handshakes apply to them."""
HANDSHAKE_TIMEOUT = 20.0
MAX_PENDING_HANDSHAKES = 256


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
    authenticator: PeerAuthenticator,
    commands: Commands,
    unauthenticated: UnauthenticatedHandlers | None = None,
) -> NoReturn:
    limiter, unauthenticated = HandshakeLimiter(), unauthenticated or {}
    authenticator.add_commands(commands)

    async def serve_connection(secure: Callable[[], Awaitable[Link]]) -> None:
        channel = handler = None
        try:
            with limiter.handshake_slot(), contextlib.suppress(*TRANSPORT_ERRORS):
                handler = await authenticate(channel := Channel(await secure()))
            if handler:
                await handler()
        finally:
            if channel:
                await channel.close()

    async def authenticate(channel: Channel) -> ConnectionHandler | None:
        try:
            await channel.send_message(greeting := authenticator.greeting(channel.link))
            first = await channel.receive_message(Proof, *unauthenticated)
            if not isinstance(first, Proof):
                return await unauthenticated[type(first)](first, channel)
            authenticated, welcome = await authenticator.admit(channel.link, greeting, first)
            await channel.send_message(welcome)
        except MinicondorError as error:
            if not isinstance(error, ConnectionLost):
                host.log.info(f"refused {channel.link.origin or 'a caller'}: {str(error)[:1000]}")
            await _refuse(channel, str(error)[:1000])
        except Exception as error:
            host.log.bug("authenticating a client", error)
        else:
            session = Session(host, channel, authenticated.peer, first.caller[:64], is_client=False)
            return functools.partial(_run_session, host, session, authenticated, commands)
        return None

    async with trio.open_nursery() as nursery:
        while True:
            nursery.start_soon(serve_connection, await host.network.accept())
    raise AssertionError("nothing cancels this nursery from within")


async def _refuse(channel: Channel, text: str) -> None:
    with contextlib.suppress(ConnectionLost):
        await channel.send_message(Refusal(Cause.AUTHENTICATION, text))


async def _run_session(
    host: Host, session: Session, authenticated: AuthenticatedPeer, commands: Commands
) -> None:
    async def close_when_credential_ends() -> None:
        try:
            await authenticated.watch()
        except MinicondorError as error:
            host.log.info(f"dropped {session.peer_process}: {error}")
            session.close(str(error))

    async with session.running(commands), trio.open_nursery() as nursery:
        nursery.start_soon(close_when_credential_ends)
        await session.closed.wait()
        nursery.cancel_scope.cancel()


class HandshakeLimiter:
    """Limits the connections that have not authenticated yet, in number and in time."""

    def __init__(self) -> None:
        self._waiting: list[trio.CancelScope] = []

    @contextlib.contextmanager
    def handshake_slot(self) -> Iterator[None]:
        """Wraps one handshake. The block is cancelled, without an error, on a timeout."""
        # The oldest is dropped, so that idle sockets cannot lock out real clients.
        if len(self._waiting) >= MAX_PENDING_HANDSHAKES:
            self._waiting.pop(0).cancel()
        with trio.move_on_after(HANDSHAKE_TIMEOUT) as scope:
            self._waiting.append(scope)
            try:
                yield
            finally:
                if scope in self._waiting:
                    self._waiting.remove(scope)
