"""Opening a session with another daemon."""

import contextlib
from collections.abc import AsyncIterator, Iterator
from typing import NamedTuple

import trio

from minicondor.config import Config
from minicondor.security.capabilities import Capability
from minicondor.security.levels import Level, Principal, with_implied
from minicondor.security.token_files import matching_tokens, stored_tokens, why_no_token_matches
from minicondor.security.tokens import Token
from minicondor.wire.address import Address
from minicondor.wire.ccb import Knock
from minicondor.wire.handshake import Credential, Greeting, Handshake, Welcome
from minicondor.wire.message import Cause, ConnectionLost, Done, Refused

from ..host.interface import Host, Link, kind_of
from .channel import TRANSPORT_ERRORS, Channel
from .connection import Connection
from .session import Commands, Session

CONNECT_TIMEOUT = 20.0
ClientSecret = Capability | Token | Config


class Authenticated(NamedTuple):
    connection: Connection
    greeting: Greeting
    peer: Principal


@contextlib.asynccontextmanager
async def dial(
    host: Host, address: Address, secret: ClientSecret, commands: Commands | None = None
) -> AsyncIterator[Session]:
    """Authenticate with a capability, a token, or a token from the folder that a Config names.

    The server proves that it knows the same secret, so it may send requests from `commands` too.
    """
    with connect_timeout(address):
        connection, _, peer = await open_connection(host, address, secret)
    async with connection.running():
        yield Session(connection, 0, peer, commands or Commands())


@contextlib.contextmanager
def connect_timeout(address: Address) -> Iterator[None]:
    try:
        with trio.fail_after(CONNECT_TIMEOUT):
            yield
    except (*TRANSPORT_ERRORS, trio.TooSlowError) as error:
        raise ConnectionLost(f"cannot reach {address}: {str(error) or 'no answer'}") from None


async def open_connection(host: Host, address: Address, secret: ClientSecret) -> Authenticated:
    """Tries each matching token: two pools may share a name, and a token may be revoked."""
    if not isinstance(secret, Config):
        async with _connected(host, address) as channel:
            return await _authenticate(
                host, channel, await channel.receive_message(Greeting), secret
            )
    async with _connected(host, address) as channel:
        greeting = await channel.receive_message(Greeting)
        first, *others = _tokens_for(host, secret, greeting)
        try:
            return await _authenticate(host, channel, greeting, first)
        except Refused as refusal:
            await channel.close()
            reason = refusal
    for token in others:
        with contextlib.suppress(Refused):
            return await open_connection(host, address, token)
    raise reason


@contextlib.asynccontextmanager
async def _connected(host: Host, address: Address) -> AsyncIterator[Channel]:
    """The channel stays open unless the block fails."""
    network = host.network
    channel = Channel(await network.secure(await network.connect(address)))
    try:
        if address.route:
            await _request_ccb_route(channel, address)
            channel = Channel(await network.secure(network.unwrap_tls(channel.link)))
        yield channel
    except BaseException:
        await channel.close()
        raise


async def _request_ccb_route(broker: Channel, address: Address) -> None:
    """The CCB server is not authenticated, so its refusal must not be taken for the daemon's."""
    try:
        await broker.receive_message(Greeting)
        await broker.send_message(Knock(address.route))
        await broker.receive_message(Done)
    except Refused as refusal:
        raise ConnectionLost(f"cannot reach {address}: {refusal}") from None


async def _authenticate(
    host: Host, channel: Channel, greeting: Greeting, secret: Capability | Token
) -> Authenticated:
    handshake = start_handshake(host, channel.link, greeting, secret)
    await channel.send_message(handshake.proof)
    with authentication_errors():
        welcome = await channel.receive_message(Welcome)
    handshake.verify("server", welcome.mac)
    if isinstance(secret, Capability):
        peer = secret.principal
    else:
        peer = Principal(f"condor@{greeting.issuer}", with_implied([Level.DAEMON]))
    return Authenticated(Connection(host, channel, greeting.daemon, is_client=True), greeting, peer)


def start_handshake(
    host: Host, link: Link, greeting: Greeting, secret: Capability | Token
) -> Handshake:
    nonce = host.random.randbytes(32)
    return Handshake.start(greeting, link.certificate_hash, Credential.of(secret), nonce, host.name)


@contextlib.contextmanager
def authentication_errors() -> Iterator[None]:
    """A server that is not authenticated yet must not be able to end a claim by refusing."""
    try:
        yield
    except Refused as refusal:
        raise Refused(Cause.AUTHENTICATION, str(refusal)) from None


def _tokens_for(host: Host, config: Config, greeting: Greeting) -> list[Token]:
    folder = config.path("SEC_TOKEN_DIRECTORY")
    held = list(stored_tokens(folder, kind_of(host.name)))
    if tokens := matching_tokens(held, greeting.issuer, greeting.key_names, host.now()):
        return tokens
    raise Refused(Cause.AUTHENTICATION, why_no_token_matches(folder, held, greeting.issuer))
