"""Judging tokens for the schedds that hold no key."""

from typing import Any

from minicondor.security.tokens import Claims
from minicondor.wire.credentials import Vouch, Vouched, WatchToken
from minicondor.wire.handshake import secret_for_deputy
from minicondor.wire.message import Done

from ..auth.token_issuer import TokenIssuer
from ..rpc.session import Exchange


class TokenVerifier:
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
