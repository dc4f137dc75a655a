"""IDTOKENS: JSON web tokens whose signature is the secret, and so is never sent."""

import contextlib
import hmac
import os
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import jwt
from jwt.utils import base64url_decode, base64url_encode

from minicondor.errors import MinicondorError
from minicondor.security.capabilities import Secret
from minicondor.security.levels import IMPLIED, Level, with_implied
from minicondor.security.private_files import read_private

_DIGESTS = {"HS256": "sha256", "HS384": "sha384", "HS512": "sha512"}
_SCOPE_PREFIX = "condor:/"


class BadToken(MinicondorError):
    pass


class Claims(NamedTuple):
    """The public part of a token. It proves nothing until the signature has been shown."""

    text: str
    """Header and payload, exactly as they were signed."""
    algorithm: str
    key_name: str
    payload: dict[str, Any]

    @classmethod
    def parse(cls, text: str) -> "Claims":
        try:
            decoded = jwt.decode_complete(text + ".", options={"verify_signature": False})
        except (jwt.PyJWTError, ValueError) as error:
            raise BadToken(f"the token is damaged ({error}); get a new one") from None
        header, payload = decoded["header"], decoded["payload"]
        for name in ("iss", "sub", "jti"):
            if not (isinstance(payload.get(name), str) and payload[name]):
                raise BadToken(f"the token lacks the claim {name!r}; get a new one")
        if not isinstance(payload.get("exp", 0), int | float):
            raise BadToken("the token's expiry is not a time; get a new one")
        if str(header.get("alg")) not in _DIGESTS:
            raise BadToken("the token is not signed with HS256; get a new one")
        return cls(text, header["alg"], header.get("kid", "POOL"), payload)

    @property
    def issuer(self) -> str:
        return str(self.payload["iss"])

    @property
    def identity(self) -> str:
        return str(self.payload["sub"])

    @property
    def levels(self) -> frozenset[Level]:
        """The most that the token allows. One with no `condor:/` scope has no limit."""
        scopes = str(self.payload.get("scope", "")).split()
        named = {s.removeprefix(_SCOPE_PREFIX).upper() for s in scopes if s.startswith("condor:/")}
        return with_implied(level for level in IMPLIED if level in named or not named)

    def expired(self, now: float) -> bool:
        return bool(self.payload.get("exp", now) < now)

    def signature(self, key: Secret) -> Secret:
        return Secret(hmac.digest(key.value, self.text.encode(), _DIGESTS[self.algorithm]))


class Token(NamedTuple):
    claims: Claims
    signature: Secret

    @classmethod
    def parse(cls, text: str) -> "Token":
        public, _, signature = text.strip().rpartition(".")
        try:
            return cls(Claims.parse(public), Secret(base64url_decode(signature)))
        except ValueError:
            raise BadToken("the token's signature is damaged; get a new one") from None

    def reveal(self) -> str:
        return f"{self.claims.text}.{base64url_encode(self.signature.value).decode()}"


def issue_token(
    key_name: str,
    key: Secret,
    *,
    issuer: str,
    identity: str,
    now: float,
    levels: Iterable[Level] = (),
    lifetime: int | None = None,
    token_id: str | None = None,
) -> Token:
    payload: dict[str, object] = {
        "iat": int(now),
        "iss": issuer,
        "jti": token_id or os.urandom(16).hex(),
        "sub": identity,
    }
    if scope := " ".join(_SCOPE_PREFIX + level for level in levels):
        payload["scope"] = scope
    if lifetime is not None:
        payload["exp"] = int(now) + lifetime
    headers = {"kid": key_name, "typ": None}
    return Token.parse(jwt.encode(dict(sorted(payload.items())), key.value, "HS256", headers))


def daemon_token_file(folder: Path, daemon: str) -> Path:
    return folder / f"{daemon.upper()}_auto_generated_token"


def stored_tokens(folder: Path, daemon: str | None = None) -> Iterator[Token]:
    """The tokens in a folder, in the order of their files. A daemon's own comes first."""
    files = sorted(folder.glob("[!.#]*[!~]"))
    files = [path for path in files if not path.name.endswith("_auto_generated_token")]
    for path in [daemon_token_file(folder, daemon), *files] if daemon else files:
        try:
            lines = read_private(path).decode(errors="replace").splitlines()
        except (OSError, MinicondorError):
            continue
        for line in lines:
            with contextlib.suppress(BadToken):
                yield Token.parse(line)


def choose_token(
    tokens: Iterable[Token], issuer: str, key_names: Collection[str], now: float
) -> Token | None:
    """The token to show a server. An expired one is the last resort, so the refusal says why."""
    known = (t for t in tokens if t.claims.issuer == issuer and t.claims.key_name in key_names)
    return min(known, key=lambda token: token.claims.expired(now), default=None)
