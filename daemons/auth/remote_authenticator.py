"""Token authentication at a schedd that has no signing key: it asks the collector.

The schedd never learns a token's signature. The client proves a secret that is derived from the
signature and from this schedd's identity, and so is useless anywhere else.
"""

import contextlib
from typing import Any, NoReturn

import trio

from minicondor.config import Config
from minicondor.security.token_files import matching_tokens, stored_tokens
from minicondor.security.tokens import Claims, Token
from minicondor.wire.credentials import Vouch, Vouched, WatchToken
from minicondor.wire.handshake import secret_for_deputy
from minicondor.wire.message import Cause, ConnectionLost, Done, Refused, Reply, Request

from ..host.interface import Host
from ..rpc.client import CONNECT_TIMEOUT, dial
from ..rpc.session import Exchange
from ..service.advertiser import collector_address
from ..tasks import backoff
from .token_issuer import TokenIssuer


class RemoteAuthenticator:
    """The schedd's side."""

    def __init__(self, host: Host, config: Config, token: Token) -> None:
        self.identity = token.claims.identity
        self._host = host
        self._config = config
        self._token = token

    @classmethod
    def if_token_found(cls, host: Host, config: Config) -> "RemoteAuthenticator | None":
        held = stored_tokens(config.path("SEC_TOKEN_DIRECTORY"), host.name)
        tokens = matching_tokens(held, config.text("TRUST_DOMAIN"), None, host.now())
        return cls(host, config, tokens[0]) if tokens else None

    async def ask(self, request: Request[Reply]) -> Reply:
        try:
            with trio.fail_after(CONNECT_TIMEOUT / 2):
                return await self._call(request)
        except (ConnectionLost, trio.TooSlowError) as error:
            text = f"this schedd needs its collector for tokens: {str(error) or 'no answer'}"
            raise Refused(Cause.UNAVAILABLE, text) from None

    async def watch(self, claims: Claims) -> NoReturn:
        """Raise as soon as the token expires or is revoked."""
        pauses = backoff(0.1, 2)
        while not claims.expired(self._host.now()):
            with contextlib.suppress(ConnectionLost):
                await self._call(WatchToken(claims.text))
            await trio.sleep(next(pauses))
        raise Refused(Cause.AUTHENTICATION, f"the token of {claims.identity} has expired")

    async def _call(self, request: Request[Reply]) -> Reply:
        address = collector_address(self._host, self._config)
        async with dial(self._host, address, self._token) as collector:
            return await collector.call(request)


class TokenVerifier:
    """The collector's side."""

    def __init__(self, issuer: TokenIssuer) -> None:
        self._issuer = issuer

    async def vouch(self, request: Vouch, schedd: Exchange[Any]) -> Vouched:
        claims = Claims.parse(request.claims)
        secret = secret_for_deputy(self._issuer.signature(claims), schedd.peer.name)
        self._issuer.check(claims)
        return Vouched(secret, sorted(self._issuer.levels_of(claims.identity)))

    async def watch(self, request: WatchToken, schedd: Exchange[Any]) -> Done:
        claims = Claims.parse(request.claims)
        await self._issuer.watch(claims, self._issuer.signature(claims))
