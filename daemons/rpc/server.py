"""Accepting connections and answering what comes over them."""

import contextlib
import functools
from collections.abc import Awaitable, Callable, Iterator, Mapping
from typing import Any, NamedTuple, NoReturn, Protocol

import trio

from minicondor.errors import MinicondorError
from minicondor.security.levels import Principal
from minicondor.wire import codec
from minicondor.wire.frames import MAX_HANDSHAKE_PAYLOAD, Frame, Kind
from minicondor.wire.handshake import Greeting, Login, Method, Proof, Welcome
from minicondor.wire.message import Cause, ConnectionLost, Message, ProtocolError, Refusal

from ..host.interface import Host, Link
from ..tasks import background_tasks
from .channel import TRANSPORT_ERRORS, Channel
from .connection import Connection
from .session import Commands, Session

ConnectionHandler = Callable[[], Awaitable[None]]
"""Serves a connection after its first message has been accepted."""
UnauthenticatedHandlers = Mapping[
    type[Message], Callable[[Any, Channel], Awaitable[ConnectionHandler | None]]
]
"""Messages that a client may send instead of a Proof. The limits on handshakes apply to them."""
HANDSHAKE_TIMEOUT = 20.0
MAX_PENDING_HANDSHAKES = 256
MAX_SESSIONS = 100_000
IDLE_TIMEOUT = 60.0
"""Seconds for which a connection with no session is kept. Its client gives up sooner."""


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

    async def admit_by_site_method(
        self, channel: Channel, greeting: Greeting, login: Login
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
            first = await channel.receive_message(Proof, Login, *unauthenticated)
            if isinstance(first, Proof):
                admission = authenticator.admit(channel.link, greeting, first)
            elif isinstance(first, Login):
                admission = authenticator.admit_by_site_method(channel, greeting, first)
            else:
                return await unauthenticated[type(first)](first, channel)
            authenticated, welcome = await admission
            await channel.send_message(welcome)
        except MinicondorError as error:
            if not isinstance(error, ConnectionLost):
                host.log.info(f"refused {channel.link.origin or 'a caller'}: {str(error)[:1000]}")
            await _refuse(channel, str(error)[:1000])
        except Exception as error:
            host.log.bug("authenticating a client", error)
        else:
            connection = Connection(host, channel, first.caller[:64], is_client=False)
            return functools.partial(
                _run_connection, connection, greeting, authenticated, authenticator, commands
            )
        return None

    async with trio.open_nursery() as nursery:
        while True:
            nursery.start_soon(serve_connection, await host.network.accept())
    raise AssertionError("nothing cancels this nursery from within")


async def _refuse(channel: Channel, text: str) -> None:
    with contextlib.suppress(ConnectionLost):
        await channel.send_message(Refusal(Cause.AUTHENTICATION, text))


async def _run_connection(
    connection: Connection,
    greeting: Greeting,
    first: AuthenticatedPeer,
    authenticator: PeerAuthenticator,
    commands: Commands,
) -> None:
    async def close_when_credential_ends() -> None:
        try:
            await first.watch()
        except MinicondorError as error:
            connection.host.log.info(f"dropped {connection.peer_process}: {error}")
            connection.close(str(error))

    async def join(frame: Frame) -> None:
        if frame.exchange in connection.sessions or len(connection.sessions) >= MAX_SESSIONS:
            raise ProtocolError(f"session {frame.exchange} cannot begin")
        proof = codec.decode(frame.payload[:MAX_HANDSHAKE_PAYLOAD], [Proof])
        if proof.method is not Method.CAPABILITY:  # a token would have to be watched
            raise ProtocolError("only a capability may begin a further session")
        answer: Message
        try:
            authenticated, answer = await authenticator.admit(connection.link, greeting, proof)
            Session(connection, frame.exchange, authenticated.peer, commands)
        except MinicondorError as error:
            connection.host.log.info(f"refused {connection.peer_process}: {str(error)[:1000]}")
            answer = Refusal(Cause.AUTHENTICATION, str(error)[:1000])
        connection.post(frame.exchange, Frame(Kind.JOIN, 0, codec.encode(answer)))

    Session(connection, 0, first.peer, commands)
    async with connection.running(join), background_tasks(close_when_credential_ends):
        await connection.wait_until_unused(IDLE_TIMEOUT)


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
