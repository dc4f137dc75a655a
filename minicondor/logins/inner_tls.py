"""A TLS session inside a login's three messages.

A connection's own TLS has a self-signed certificate. In this second session OpenSSL checks the
site's certificates, and the client sends nothing secret until the server's has passed.
"""

import contextlib
import os
import ssl
from typing import Any, Literal, NoReturn

from minicondor.config import Config
from minicondor.logins.adapter import LoginFailed, SendChallenge, SendOpening, Server
from minicondor.security.capabilities import Secret

Side = Literal["CLIENT", "SERVER"]
_MAX_RECORD = 1 << 14


def client_context(config: Config) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    load_authorities(context, config, "CLIENT")
    return context


def load_certificate(context: ssl.SSLContext, config: Config, side: Side) -> None:
    """The knobs may list several files, of which the first pair that exists is used."""
    knob = f"AUTH_SSL_{side}_CERTFILE"
    if not (certificates := _paths(config, knob)):
        raise LoginFailed(f"the {side.lower()} has no certificate; set {knob}")
    keys = _paths(config, f"AUTH_SSL_{side}_KEYFILE") or certificates
    pairs = list(zip(certificates, keys, strict=False))
    certificate, key = next((pair for pair in pairs if all(map(os.path.exists, pair))), pairs[0])

    def refuse_passphrase() -> NoReturn:
        raise LoginFailed(f"{key} has a passphrase; make a copy without one with `openssl pkey`")

    try:
        context.load_cert_chain(certificate, key, refuse_passphrase)
    except OSError as error:
        why = _reason(error, "they are not a PEM certificate and its key")
        raise LoginFailed(f"{knob}: cannot use {certificate} with {key}: {why}") from None


def send_inside(context: ssl.SSLContext, host_name: str, data: Secret, send: SendOpening) -> bytes:
    context.minimum_version = ssl.TLSVersion.TLSv1_3  # whose handshake fits in three messages
    incoming, outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
    try:
        session = context.wrap_bio(incoming, outgoing, server_hostname=host_name)
        _begin(session)
        incoming.write(send(outgoing.read()))
        session.do_handshake()
        session.write(data.value)
    except ssl.SSLCertVerificationError as error:
        why = error.verify_message.rstrip(".")
        fix = "check the host's name and AUTH_SSL_CLIENT_CAFILE"
        raise LoginFailed(f"the server's certificate is not trusted: {why}; {fix}") from None
    except (ssl.SSLError, ValueError) as error:
        raise LoginFailed(f"no TLS session with {host_name!r}: {error}") from None
    return outgoing.read()


async def receive_inside(
    server: Server, opening: bytes, send: SendChallenge, *, needs_certificate: bool
) -> tuple[Secret, dict[str, Any]]:
    """What the client sent, and its certificate. Files are read anew, so a renewal counts."""
    incoming, outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()

    def begin() -> ssl.SSLObject:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.minimum_version, context.num_tickets = ssl.TLSVersion.TLSv1_3, 0
        load_certificate(context, server.config, "SERVER")
        if needs_certificate:
            context.verify_mode = ssl.CERT_REQUIRED
            load_authorities(context, server.config, "SERVER")
        incoming.write(opening)
        _begin(session := context.wrap_bio(incoming, outgoing, server_side=True))
        return session

    def finish() -> tuple[Secret, dict[str, Any]]:
        session.do_handshake()
        return Secret(session.read(_MAX_RECORD)), dict(session.getpeercert() or {})

    try:
        session = await server.run_blocking("TLS", begin)
        incoming.write(await send(outgoing.read()))
        return await server.run_blocking("TLS", finish)
    except ssl.SSLCertVerificationError as error:
        fix = "it must be valid now, and from an authority in the server's AUTH_SSL_SERVER_CAFILE"
        raise LoginFailed(f"the certificate is refused: {error.verify_message}; {fix}") from None
    except ssl.SSLError as error:
        raise LoginFailed(f"no TLS session with the client: {error.reason or error}") from None


def _begin(session: ssl.SSLObject) -> None:
    with contextlib.suppress(ssl.SSLWantReadError):
        session.do_handshake()


def load_authorities(context: ssl.SSLContext, config: Config, side: Side) -> None:
    if config.boolean(f"AUTH_SSL_{side}_USE_DEFAULT_CAS"):
        context.set_default_verify_paths()
    for folder in _paths(config, f"AUTH_SSL_{side}_CADIR"):
        context.load_verify_locations(capath=folder)
    files = _paths(config, knob := f"AUTH_SSL_{side}_CAFILE")
    # Sites list the places where different systems keep the file, so some may be missing.
    for file in [each for each in files if os.path.exists(each)] or files:
        try:
            context.load_verify_locations(file)
        except OSError as error:
            why = _reason(error, "it holds no PEM certificate")
            raise LoginFailed(f"{knob}: cannot use {file}: {why}") from None


def _paths(config: Config, knob: str) -> list[str]:
    return [os.path.expanduser(p.strip()) for p in config.text(knob).split(",") if p.strip()]


def _reason(error: OSError, if_content_is_wrong: str) -> str:
    return if_content_is_wrong if isinstance(error, ssl.SSLError) else str(error.strerror)
