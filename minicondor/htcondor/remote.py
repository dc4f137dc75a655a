"""Reaching a daemon over TLS, with a token from the user's folder or by a site's method."""

import base64
import contextlib
import hashlib
import os
import socket
import time
from collections.abc import Iterator
from typing import NamedTuple

from minicondor.config import Config, load_config
from minicondor.config.pool_folder import PoolFolder
from minicondor.errors import MinicondorError
from minicondor.htcondor.connection import (
    RESTART_TIMEOUT,
    Connection,
    connect_locally,
    program_name,
)
from minicondor.security.capabilities import Secret
from minicondor.security.tls import client_context
from minicondor.security.token_files import (
    matching_tokens,
    stored_tokens,
    users_folder,
    why_no_token_matches,
)
from minicondor.security.tokens import Token
from minicondor.wire.address import Address
from minicondor.wire.ccb import Knock
from minicondor.wire.credentials import FetchToken
from minicondor.wire.handshake import (
    Challenge,
    Credential,
    Greeting,
    Handshake,
    Login,
    Method,
    secret_for_deputy,
)
from minicondor.wire.message import Cause, ConnectionLost, Done, ProtocolError, Refused
from minicondor.wire.methods import client_methods

FETCHED_TOKEN_LIFETIME = 12 * 3600
STALL_TIME, STALL_MEMORY = 5.0, 300.0
"""A method that took the first seconds to fail is tried last for the second."""
_stalls: dict[Method, float] = {}


class PendingConnection(NamedTuple):
    """A connection that has received the Greeting, and is not authenticated yet."""

    connection: Connection
    greeting: Greeting
    certificate_hash: bytes

    def authenticate(self, credential: Credential) -> Connection:
        connection, greeting, certificate = self
        try:
            nonce = os.urandom(32)
            handshake = Handshake.start(greeting, certificate, credential, nonce, program_name())
            connection.introduce(handshake.proof)
            handshake.verify("server", connection.welcome.mac)
        except BaseException:
            connection.stream.close()
            raise
        return connection

    def authenticate_by(self, method: Method, config: Config, host_name: str) -> Connection:
        """Send a new secret by one of the site's methods, and go on as with any other secret."""
        from minicondor.logins.adapter import adapter_for, channel_hash

        def send_opening(opening: bytes) -> bytes:
            self.connection.send_message(Login(method, opening, program_name()))
            return self.connection.receive_message(Challenge).data

        secret = os.urandom(32)
        payload = Secret(channel_hash(method, self.certificate_hash, self.greeting) + secret)
        try:
            sealed = adapter_for(method).seal(config, host_name, payload, send_opening)
        except BaseException:
            self.connection.stream.close()
            raise
        public = base64.b64encode(sealed).decode()
        return self.authenticate(Credential(method, public, Secret(secret)))


def call(daemon: str, address: Address) -> PendingConnection:
    try:
        plain = socket.create_connection((address.host, address.port), RESTART_TIMEOUT)
        plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if address.route:
            with _secure(plain, "collector").connection as broker:
                broker.send_message(Knock(address.route))
                broker.receive_message(Done)
                plain = socket.socket(fileno=broker.stream.detach())
        return _secure(plain, daemon)
    except (OSError, UnicodeError, Refused) as error:
        raise ConnectionLost(f"cannot reach the {daemon} at {address}: {error}") from None


def _secure(plain: socket.socket, daemon: str) -> PendingConnection:
    with plain:
        plain.settimeout(RESTART_TIMEOUT)
        stream = client_context().wrap_socket(plain)
    try:
        seen = hashlib.sha256(stream.getpeercert(binary_form=True) or b"").digest()
        connection = Connection(stream, daemon)
        return PendingConnection(connection, connection.greeting(), seen)
    except BaseException:
        stream.close()
        raise


def log_in(
    daemon: str, address: Address, pool: PoolFolder, host_name: str | None = ""
) -> Connection:
    """Try each method in turn. A site's method makes the daemon prove that it is `host_name`.

    That is by default the address's host. With None, only tokens are tried.
    """
    config, failures = load_config(pool), dict[Method, MinicondorError]()
    unused = [_call_for_login(daemon, address)]
    offered = unused[0].greeting.methods
    try:
        for method in sorted(client_methods(config, offered), key=_has_stalled):
            began = time.monotonic()
            try:
                if method is not Method.TOKEN and method not in offered:
                    accepted = ", ".join([*offered, Method.TOKEN])
                    raise MinicondorError(f"the {daemon} accepts only {accepted}")
                if method is not Method.TOKEN and host_name is None:
                    raise MinicondorError("it only flocks to this pool; ask its own collector")
                attempt = unused.pop() if unused else call(daemon, address)
                if method is Method.TOKEN:
                    return _try_tokens(attempt, daemon, address, config, pool)
                return attempt.authenticate_by(method, config, host_name or address.host)
            except ProtocolError:
                raise
            except MinicondorError as error:
                failures[method] = error
                if method is not Method.TOKEN and time.monotonic() - began > STALL_TIME:
                    _stalls[method] = time.monotonic()
    finally:
        for attempt in unused:
            attempt.connection.stream.close()
    text = f"cannot log in to the {daemon} at {address}"
    text += "".join(f"\n  {method}: {error}" for method, error in failures.items())
    if any(isinstance(error, ConnectionLost) for error in failures.values()):
        raise ConnectionLost(text)  # the daemon may be restarting
    raise Refused(Cause.AUTHENTICATION, text)


def _has_stalled(method: Method) -> bool:
    """A tool makes many connections, and should wait for a KDC that hangs only once."""
    return method in _stalls and time.monotonic() - _stalls[method] < STALL_MEMORY


def connect_with_token(
    daemon: str, address: Address, pool: PoolFolder, only: Token | None = None
) -> Connection:
    config = load_config(pool)
    return _try_tokens(_call_for_login(daemon, address), daemon, address, config, pool, only)


def _call_for_login(daemon: str, address: Address) -> PendingConnection:
    attempt = call(daemon, address)
    if not attempt.greeting.issuer:
        attempt.connection.stream.close()
        text = f"{address} is a {attempt.greeting.daemon}, which takes no tokens"
        raise Refused(Cause.INVALID, f"{text}; name a {daemon}")
    return attempt


def _try_tokens(
    attempt: PendingConnection,
    daemon: str,
    address: Address,
    config: Config,
    pool: PoolFolder,
    only: Token | None = None,
) -> Connection:
    """Every token that fits is tried. If none works, the first refusal says why."""
    refusals = list[Refused]()
    with contextlib.ExitStack() as unused:
        unused.enter_context(attempt.connection)
        for token in [only] if only else _tokens_for(attempt.greeting, config, pool, refusals):
            attempt = call(daemon, address) if refusals else attempt
            if (deputy := attempt.greeting.deputy) and daemon == "schedd":
                token = token._replace(signature=secret_for_deputy(token.signature, deputy))
            try:
                accepted = attempt.authenticate(Credential.of(token))
            except Refused as refusal:
                refusals.append(refusal)
            else:
                unused.pop_all()
                return accepted
    raise refusals[0]


def _tokens_for(
    greeting: Greeting, config: Config, pool: PoolFolder, refusals: list[Refused]
) -> Iterator[Token]:
    """The user's tokens. For this host's pool, then one fetched from its schedd, or the host's."""
    keys = None if greeting.deputy else greeting.key_names
    folder = users_folder(config)
    held = list(stored_tokens(folder))
    yield from matching_tokens(held, greeting.issuer, keys, time.time())
    if greeting.issuer == config.text("TRUST_DOMAIN"):
        if pool.socket("schedd").exists() and pool.is_running():
            with contextlib.suppress(MinicondorError):
                with connect_locally("schedd", pool) as schedd:
                    fetched = schedd.call(FetchToken(lifetime=FETCHED_TOKEN_LIFETIME)).token
                yield Token.parse(fetched.value.decode())
        elif not pool.socket("collector").exists():
            of_host = [token for token in stored_tokens(folder, "master") if token not in held]
            yield from matching_tokens(of_host, greeting.issuer, keys, time.time())
    if not refusals:
        refusals.append(
            Refused(Cause.AUTHENTICATION, why_no_token_matches(folder, held, greeting.issuer))
        )
