"""The public keys of a SciTokens issuer: fetching and keeping them, and checking a signature.

Daemons load PyJWT without `cryptography`, to save memory, so it cannot do this for them.
"""

import math
import time
from collections import defaultdict
from dataclasses import dataclass, field
from typing import TypeVar

import httpx
import msgspec
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric import ec, padding, rsa
from cryptography.hazmat.primitives.asymmetric.utils import encode_dss_signature
from cryptography.hazmat.primitives.hashes import SHA256
from jwt.utils import base64url_decode

from minicondor.config import Config
from minicondor.logins.adapter import LoginFailed, Server
from minicondor.logins.inner_tls import client_context

T = TypeVar("T")
REFRESH_INTERVAL = 600
MAX_KEY_AGE = 4 * 86400
"""Seconds for which keys stay in use while their issuer is down."""
RETRY_INTERVAL = 10
"""The least time between two fetches from one issuer, whatever tokens are shown."""
FETCH_TIMEOUT = 5
MAX_DOCUMENT_SIZE = 1 << 20


class PublicKey(msgspec.Struct):
    """A JSON web key (RFC 7517)."""

    kty: str = ""
    kid: str | None = None
    use: str = "sig"
    n: str = ""
    e: str = ""
    crv: str = ""
    x: str = ""
    y: str = ""

    def made(self, signature: bytes, message: bytes, algorithm: str) -> bool:
        try:
            if (algorithm, self.kty) == ("RS256", "RSA"):
                key = rsa.RSAPublicNumbers(_number(self.e), _number(self.n)).public_key()
                key.verify(signature, message, padding.PKCS1v15(), SHA256())
            elif (algorithm, self.kty, self.crv, len(signature)) == ("ES256", "EC", "P-256", 64):
                x, y = _number(self.x), _number(self.y)
                point = ec.EllipticCurvePublicNumbers(x, y, ec.SECP256R1())
                pair = encode_dss_signature(*map(int.from_bytes, (signature[:32], signature[32:])))
                point.public_key().verify(pair, message, ec.ECDSA(SHA256()))
            else:
                return False
        except (InvalidSignature, ValueError):
            return False
        return True


class _Metadata(msgspec.Struct):
    jwks_uri: str


class _KeySet(msgspec.Struct):
    keys: list[PublicKey]


@dataclass
class _Cached:
    keys: list[PublicKey] = field(default_factory=list)
    fetched: float = -math.inf
    tried: float = -math.inf
    failure: str = ""

    def find(self, id: str | None, now: float) -> PublicKey | None:
        """A token may leave out the id if the issuer has one key."""
        found = [key for key in self.keys if key.use == "sig" and id in (key.kid, None)]
        return found[0] if len(found) == 1 and now - self.fetched < MAX_KEY_AGE else None

    def may_fetch(self, now: float) -> bool:
        return abs(now - self.tried) >= RETRY_INTERVAL  # the clock may have been set back


_CACHE = defaultdict[str, _Cached](_Cached)


async def public_key(server: Server, issuer: str, id: str | None) -> PublicKey:
    cached, now = _CACHE[issuer], server.now

    def refresh() -> None:
        if cached.may_fetch(now()):  # or else a caller ahead in the queue has just done it
            cached.tried = now()
            try:
                cached.keys = _fetch_keys(server.config, issuer)
                cached.fetched, cached.failure = now(), ""
            except LoginFailed as error:
                cached.failure = f"cannot get the keys of {issuer}: {error}"
            cached.tried = now()

    is_due = now() - cached.fetched > REFRESH_INTERVAL and cached.may_fetch(now())
    if is_due or not cached.find(id, now()):
        await server.run_blocking(issuer, refresh)
    if key := cached.find(id, now()):
        return key
    raise LoginFailed(cached.failure or f"{issuer} does not list the token's key; get a new token")


def _fetch_keys(config: Config, issuer: str) -> list[PublicKey]:
    try:
        with httpx.Client(
            verify=client_context(config),
            timeout=FETCH_TIMEOUT,
            follow_redirects=True,
            max_redirects=3,
            event_hooks={"request": [_require_https]},
        ) as client:
            return _get(client, _metadata(client, issuer.rstrip("/")).jwks_uri, _KeySet).keys
    except httpx.HTTPStatusError as error:
        raise LoginFailed(f"{error.request.url} answers {error.response.status_code}") from None
    except (httpx.HTTPError, httpx.InvalidURL, msgspec.MsgspecError, ValueError) as error:
        raise LoginFailed(str(error) or "no answer") from None


def _metadata(client: httpx.Client, issuer: str) -> _Metadata:
    """From where OpenID Connect puts it, or else from where RFC 8414 does."""
    try:
        return _get(client, f"{issuer}/.well-known/openid-configuration", _Metadata)
    except httpx.HTTPStatusError:
        url = httpx.URL(issuer)
        path = f"/.well-known/oauth-authorization-server{url.path.rstrip('/')}"
        return _get(client, str(url.copy_with(path=path)), _Metadata)


def _get(client: httpx.Client, url: str, kind: type[T]) -> T:
    body, deadline = b"", time.monotonic() + FETCH_TIMEOUT
    with client.stream("GET", url) as response:
        for part in response.raise_for_status().iter_bytes():
            body += part
            if len(body) > MAX_DOCUMENT_SIZE or time.monotonic() > deadline:
                raise LoginFailed(f"{url} is too large or too slow")
    return msgspec.json.decode(body, type=kind)


def _require_https(request: httpx.Request) -> None:
    if request.url.scheme != "https":
        raise LoginFailed(f"{request.url} is not https")


def _number(text: str) -> int:
    return int.from_bytes(base64url_decode(text))
