"""Opening a session with another daemon."""

import contextlib
from collections.abc import AsyncIterator

import trio

from minicondor.config import Config
from minicondor.security.capabilities import Capability
from minicondor.security.levels import Level, Principal, with_implied
from minicondor.security.tokens import Token, choose_token, stored_tokens
from minicondor.wire import handshake
from minicondor.wire.address import Address
from minicondor.wire.handshake import Credential, Greeting, Method, Welcome
from minicondor.wire.message import Cause, ConnectionLost, Refused

from .channel import TRANSPORT_ERRORS, Channel
from .host import Host, kind_of
from .session import Commands, Session

CONNECT_TIMEOUT = 20.0
Proving = Capability | Token | Config


@contextlib.asynccontextmanager
async def dial(
    host: Host, address: Address, secret: Proving, commands: Commands | None = None
) -> AsyncIterator[Session]:
    """Authenticate with a capability, a token, or a token from the folder that a Config names.

    The other end may ask for `commands` in turn, having proved that it knows the same secret.
    """
    channel = None
    try:
        with trio.fail_after(CONNECT_TIMEOUT):
            channel = Channel(await host.network.connect(address))
            session = await _authenticate(host, channel, secret)
    except BaseException as error:
        if channel:
            await channel.close()
        if isinstance(error, (*TRANSPORT_ERRORS, trio.TooSlowError)):
            why = str(error) or "no answer"
            raise ConnectionLost(f"cannot reach {address}: {why}") from None
        raise
    async with session.running(commands or Commands()):
        yield session


async def _authenticate(host: Host, channel: Channel, secret: Proving) -> Session:
    greeting = await channel.hear(Greeting)
    if isinstance(secret, Capability):
        credential, peer = Credential.of(secret), secret.principal
    else:
        token = secret if isinstance(secret, Token) else _token_for(host, secret, greeting)
        credential = Credential(Method.TOKEN, token.claims.text, token.signature)
        peer = Principal(f"condor@{greeting.issuer}", with_implied([Level.DAEMON]))
    seen = channel.link.certificate_hash
    proof = handshake.prove(credential, greeting, host.random.randbytes(32), seen, host.name)
    await channel.say(proof)
    welcome = await channel.hear(Welcome)
    handshake.verify("server", welcome.mac, credential.secret, greeting, proof, seen)
    return Session(host, channel, peer, greeting.daemon, dialled=True)


def _token_for(host: Host, config: Config, greeting: Greeting) -> Token:
    folder = config.path("SEC_TOKEN_DIRECTORY")
    tokens = stored_tokens(folder, kind_of(host.name))
    if token := choose_token(tokens, greeting.issuer, greeting.key_names, host.now()):
        return token
    raise Refused(Cause.AUTHENTICATION, f"{folder} has no token from {greeting.issuer!r}")
