"""Revoking a pilot's token at its owner's request, as when an annex is ended."""

import glob
from typing import Any

from minicondor.config import Config
from minicondor.security.identities import Role
from minicondor.security.revocation import revoke
from minicondor.wire.credentials import RevokePilot
from minicondor.wire.message import Done

from ..auth.token_issuer import TokenIssuer
from ..host.interface import Host
from ..rpc.session import Exchange


class PilotTokens:
    def __init__(self, host: Host, config: Config, issuer: TokenIssuer) -> None:
        self._host = host
        self._config = config
        self._issuer = issuer

    async def revoke(self, request: RevokePilot, owner: Exchange[Any]) -> Done:
        identity, now = f"{Role.PILOT}+{request.id}+{owner.peer.name}", self._host.now()
        patterns = [glob.escape(identity)]
        await self._host.disk.run_blocking(lambda: revoke(self._config, [], patterns, now))
        self._issuer.revoked.notify()
        self._host.log.info(f"revoked the tokens of {identity}")
        return Done()
