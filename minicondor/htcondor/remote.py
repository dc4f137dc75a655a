"""Reaching a daemon over TLS, with a token from the user's folder."""

import hashlib
import os
import socket
import sys
import time

from minicondor.config import load_config
from minicondor.config.pool_folder import PoolFolder
from minicondor.htcondor.connection import PATIENCE, Connection
from minicondor.security.tls import client_context
from minicondor.security.tokens import choose_token, stored_tokens
from minicondor.wire import handshake
from minicondor.wire.address import Address
from minicondor.wire.message import Cause, ConnectionLost, Refused


def connect_with_token(daemon: str, address: Address, pool: PoolFolder) -> Connection:
    try:
        with socket.create_connection((address.host, address.port), PATIENCE) as plain:
            plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            stream = client_context().wrap_socket(plain)
    except OSError as error:
        raise ConnectionLost(f"cannot reach the {daemon} at {address}: {error}") from None
    connection = Connection(stream, daemon)
    try:
        seen = hashlib.sha256(stream.getpeercert(binary_form=True) or b"").digest()
        _authenticate(connection, seen, pool)
    except BaseException:
        stream.close()
        raise
    return connection


def _authenticate(connection: Connection, certificate_hash: bytes, pool: PoolFolder) -> None:
    greeting = connection.greeting()
    folder = load_config(pool).path("SEC_TOKEN_DIRECTORY")
    token = choose_token(stored_tokens(folder), greeting.issuer, greeting.key_names, time.time())
    if token is None:
        raise Refused(
            Cause.AUTHENTICATION,
            f"{folder} has no token from {greeting.issuer!r}; ask that pool's owner for one",
        )
    credential = handshake.Credential(handshake.Method.TOKEN, token.claims.text, token.signature)
    caller = os.path.basename(sys.argv[0])
    proof = handshake.prove(credential, greeting, os.urandom(32), certificate_hash, caller)
    connection.introduce(proof)
    shown = connection.welcome.mac
    handshake.verify("server", shown, token.signature, greeting, proof, certificate_hash)
