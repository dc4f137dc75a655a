"""IDTOKENS: JSON web tokens whose signature is the secret, and so is never sent."""

import hmac
import math
import os
from collections.abc import Iterable
from typing import Any, NamedTuple

import jwt
from jwt.utils import base64url_decode, base64url_encode

from minicondor.errors import MinicondorError
from minicondor.security.capabilities import Secret
from minicondor.security.levels import IMPLIED, Level, Principal, with_implied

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
        except (jwt.PyJWTError, ValueError, RecursionError) as error:
            raise BadToken(f"the token is damaged ({error}); get a new one") from None
        header, payload = decoded["header"], decoded["payload"]
        for name in ("iss", "sub", "jti"):
            if not (isinstance(payload.get(name), str) and payload[name]):
                raise BadToken(f"the token lacks the claim {name!r}; get a new one")
        for name in ("exp", "iat"):
            if not (isinstance(time := payload.get(name, 0), int | float) and abs(time) < 1 << 62):
                raise BadToken(f"the token's claim {name!r} is not a time; get a new one")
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
    def id(self) -> str:
        return str(self.payload["jti"])

    @property
    def via(self) -> str:
        """Who had it made, if not its holder."""
        return str(self.payload.get("via", ""))

    @property
    def issued(self) -> float:
        return float(self.payload.get("iat", 0))

    @property
    def expires(self) -> float:
        return float(self.payload.get("exp", math.inf))

    @property
    def levels(self) -> frozenset[Level]:
        """The most that the token allows. One with no `condor:/` scope has no limit."""
        scopes = str(self.payload.get("scope", "")).split()
        named = {s.removeprefix(_SCOPE_PREFIX).upper() for s in scopes if s.startswith("condor:/")}
        return with_implied(level for level in IMPLIED if level in named or not named)

    def expired(self, now: float) -> bool:
        return self.expires < now

    def holder(self, allowed: frozenset[Level]) -> Principal:
        return Principal(self.identity, allowed & self.levels, self.text, allowed - self.levels)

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
    via: str = "",
) -> Token:
    payload: dict[str, object] = {
        "iat": int(now),
        "iss": issuer,
        "jti": token_id or os.urandom(16).hex(),
        "sub": identity,
    }
    if scope := " ".join(_SCOPE_PREFIX + level for level in levels):
        payload["scope"] = scope
    if via:
        payload["via"] = via
    if lifetime is not None:
        payload["exp"] = int(now) + lifetime
    headers = {"kid": key_name, "typ": None}
    return Token.parse(jwt.encode(dict(sorted(payload.items())), key.value, "HS256", headers))
