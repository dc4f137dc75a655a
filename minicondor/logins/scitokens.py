"""SCITOKENS: a bearer token, in the SciTokens or the WLCG profile. Its name is `ISSUER,SUBJECT`."""

import os
import re
from pathlib import Path

import msgspec
from jwt.utils import base64url_decode

from minicondor.config import Config
from minicondor.logins.adapter import (
    PAYLOAD_SIZE,
    LoginFailed,
    SendChallenge,
    SendOpening,
    Server,
    Verified,
)
from minicondor.logins.inner_tls import client_context, receive_inside, send_inside
from minicondor.logins.map_file import trusted_issuers
from minicondor.security.capabilities import Secret
from minicondor.security.levels import IMPLIED, Level, with_implied

MAX_TOKEN_SIZE = 10_000
CLOCK_SKEW = 60
"""Seconds by which an issuer's clock may be ahead."""
_ANY_AUDIENCE = {"ANY", "https://wlcg.cern.ch/jwt/v1/any"}
_WLCG_WRITE = {"compute.create", "compute.modify", "compute.cancel"}
_JWT = re.compile(rb"([\w-]+)\.([\w-]+)\.([\w-]+)")


class _Header(msgspec.Struct):
    alg: str
    kid: str | None = None
    crit: list[str] | None = None


class _Claims(msgspec.Struct):
    iss: str
    sub: str
    aud: str | list[str]
    exp: float
    nbf: float = 0
    scope: str = ""


def seal(config: Config, host_name: str, payload: Secret, send: SendOpening) -> bytes:
    data = Secret(payload.value + _find_token(config).value)
    return send_inside(client_context(config), host_name, data, send)


def _find_token(config: Config) -> Secret:
    """SCITOKENS_FILE, or else the first that WLCG's bearer token discovery finds."""
    if config.text("SCITOKENS_FILE"):
        path = config.path("SCITOKENS_FILE")
        return _checked(_read(path), f"SCITOKENS_FILE, {path},")
    if text := os.environb.get(b"BEARER_TOKEN", b"").strip():
        return _checked(text, "BEARER_TOKEN")
    if (file := os.environ.get("BEARER_TOKEN_FILE")) and (text := _read(Path(file))):
        return _checked(text, file)
    name = f"bt_u{os.geteuid()}"
    for folder in filter(None, (os.environ.get("XDG_RUNTIME_DIR"), "/tmp")):
        if os.path.lexists(path := Path(folder, name)):
            if path.lstat().st_uid != os.geteuid():
                raise LoginFailed(f"{path} belongs to another user; set BEARER_TOKEN_FILE")
            if text := _read(path):
                return _checked(text, str(path))
    raise LoginFailed(f"there is no bearer token; set BEARER_TOKEN_FILE, or put one in /tmp/{name}")


def _read(path: Path) -> bytes:
    try:
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            return file.read(2 * MAX_TOKEN_SIZE).strip().encode()
    except OSError as error:
        raise LoginFailed(f"cannot read {path}: {error.strerror}") from None


def _checked(text: bytes, source: str) -> Secret:
    if len(text) > MAX_TOKEN_SIZE or not _JWT.fullmatch(text):
        wanted = f"one JSON web token, of at most {MAX_TOKEN_SIZE:,} characters, and nothing else"
        raise LoginFailed(f"{source} must hold {wanted}")
    return Secret(text)


async def unseal(server: Server, opening: bytes, send: SendChallenge) -> Verified:
    from minicondor.logins.issuer_keys import public_key  # a client needs no HTTP or cryptography

    data, _ = await receive_inside(server, opening, send, needs_certificate=False)
    signed, _, signature = data.value[PAYLOAD_SIZE:].rpartition(b".")
    try:
        first, second = map(base64url_decode, signed.split(b"."))
        header = msgspec.json.decode(first, type=_Header)
        claims = msgspec.json.decode(second, type=_Claims)
        signature = base64url_decode(signature)
    except (msgspec.MsgspecError, ValueError, RecursionError) as error:
        raise LoginFailed(f"the token is not a SciToken: {error}") from None
    if header.alg not in ("RS256", "ES256") or header.crit:
        raise LoginFailed("the token is not a SciToken: it must be signed with RS256 or ES256")
    # Nothing is proved yet, so only an issuer that the pool's owner named is ever called.
    if claims.iss not in await server.run_blocking("map", lambda: trusted_issuers(server.config)):
        where = "the server's CERTIFICATE_MAPFILE or SCITOKENS_ISSUERS"
        raise LoginFailed(f"the issuer {claims.iss[:200]!r} is not named in {where}")
    if not (await public_key(server, claims.iss, header.kid)).made(signature, signed, header.alg):
        raise LoginFailed("the token's signature is wrong; get a new token")
    _check_claims(claims, server.config, server.now())
    payload = Secret(data.value[:PAYLOAD_SIZE])
    return Verified(f"{claims.iss},{claims.sub}", payload, claims.exp, _levels(claims.scope))


def _check_claims(claims: _Claims, config: Config, now: float) -> None:
    if claims.exp <= now:
        raise LoginFailed(f"the token expired {now - claims.exp:.0f} s ago; get a new one")
    if claims.nbf > now + CLOCK_SKEW:
        raise LoginFailed(f"the token is not valid for another {claims.nbf - now:.0f} s")
    ours = config.words("SCITOKENS_SERVER_AUDIENCE")
    theirs = [claims.aud] if isinstance(claims.aud, str) else claims.aud
    if _ANY_AUDIENCE.union(ours).isdisjoint(theirs):
        wanted = " or ".join(ours) or "not set"
        text = f"the token's audience is {claims.aud!r}, and SCITOKENS_SERVER_AUDIENCE is {wanted}"
        raise LoginFailed(text)


def _levels(scope: str) -> frozenset[Level]:
    scopes = set(scope.split())
    levels = [level for level in IMPLIED if f"condor:/{level}" in scopes]
    levels += [Level.READ] * ("compute.read" in scopes) + [Level.WRITE] * (scopes >= _WLCG_WRITE)
    if not levels:
        raise LoginFailed("the token has no scope for a pool, such as condor:/WRITE; get one")
    return with_implied(levels)
