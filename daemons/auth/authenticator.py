"""Authentication: who a client is, and which authorization levels it has."""

from collections.abc import Callable
from typing import Any

import trio
from msgspec.structs import replace

from minicondor.config import Config
from minicondor.security.capabilities import Capability, Secret
from minicondor.security.levels import Level, Principal
from minicondor.security.tokens import Claims
from minicondor.wire.credentials import FetchToken, Issued, Recheck, Vouch
from minicondor.wire.handshake import (
    VERSION,
    Greeting,
    Handshake,
    Method,
    Proof,
    Welcome,
    check_version,
)
from minicondor.wire.message import Cause, Done, Refused

from ..host.interface import Host, Link
from ..rpc.server import AuthenticatedPeer
from ..rpc.session import Commands, Exchange
from .remote_authenticator import RemoteAuthenticator
from .token_issuer import TokenIssuer

FindCapability = Callable[[Level, str], Capability | None]
Verify = Callable[[Secret], None]


class Authenticator:
    """Accepts the capabilities that `capabilities` finds and, given a Config, users too."""

    def __init__(
        self, host: Host, capabilities: FindCapability | None = None, users: Config | None = None
    ) -> None:
        self.issuer = TokenIssuer(host, users) if users else None
        self._host = host
        self._capabilities = capabilities
        self._config = users

    def add_commands(self, commands: Commands) -> None:
        if self.issuer:
            commands.on(FetchToken, self._fetch).on(Recheck, self._recheck)

    def greeting(self, link: Link) -> Greeting:
        greeting = Greeting(VERSION, self._host.random.randbytes(32), self._host.name)
        if self._config and self.issuer and link.local_user is None:
            greeting.issuer = self._config.text("TRUST_DOMAIN")
            greeting.key_names = self.issuer.keyring.names()
            if not greeting.key_names and (remote := self._remote()):
                greeting.deputy = remote.identity
        return greeting

    async def admit(
        self, link: Link, greeting: Greeting, proof: Proof
    ) -> tuple[AuthenticatedPeer, Welcome]:
        """The server's half of the handshake."""
        check_version(proof.version)
        welcome = Welcome("", [])

        def verify(secret: Secret) -> None:
            handshake = Handshake(greeting, proof, link.certificate_hash, secret)
            handshake.verify("client", proof.mac)
            welcome.mac = handshake.mac("server")

        if proof.method is Method.CAPABILITY:
            capability = self._capability(proof.credential)
            verify(capability.secret)
            authenticated = AuthenticatedPeer(capability.principal)
        elif proof.method is Method.TOKEN and self.issuer:
            authenticated = await self._by_token(
                self.issuer, Claims.parse(proof.credential), verify
            )
        elif self._config and self.issuer and link.local_user is not None:
            identity = f"{link.local_user}@{self._config.text('UID_DOMAIN')}"
            authenticated = AuthenticatedPeer(Principal(identity, self.issuer.levels_of(identity)))
        else:
            text = f"the {self._host.name} does not accept {proof.method} here"
            raise Refused(Cause.AUTHENTICATION, text)
        welcome.identity, welcome.levels = (
            authenticated.peer.name,
            sorted(authenticated.peer.levels),
        )
        welcome.out_of_scope = tuple(sorted(authenticated.peer.out_of_scope))
        return authenticated, welcome

    def _capability(self, public: str) -> Capability:
        purpose, _, subject = public.partition(":")
        find = self._capabilities
        if find and purpose in Level.__members__ and (found := find(Level[purpose], subject)):
            return found
        text = f"the {self._host.name} does not know the capability {public!r}"
        raise Refused(Cause.AUTHENTICATION, text)

    async def _by_token(
        self, issuer: TokenIssuer, claims: Claims, verify: Verify
    ) -> AuthenticatedPeer:
        allowed = issuer.levels_of(claims.identity)
        if remote := self._remote():
            vouched = await remote.ask(Vouch(claims.text))
            verify(vouched.secret)
            issuer.check(claims)
            holder = claims.holder(allowed.intersection(vouched.levels))
            return AuthenticatedPeer(holder, lambda: remote.watch(claims))
        verify(signature := issuer.signature(claims))
        issuer.check(claims)
        return AuthenticatedPeer(claims.holder(allowed), lambda: issuer.watch(claims, signature))

    def _remote(self) -> RemoteAuthenticator | None:
        assert self._config and self.issuer
        if self._host.name != "schedd" or self.issuer.keyring.names():
            return None
        return RemoteAuthenticator.if_token_found(self._host, self._config)

    async def _fetch(self, request: FetchToken, tool: Exchange[Any]) -> Issued:
        assert self.issuer
        if not (remote := self._remote()):
            return Issued(self.issuer.fetch(request, tool.peer))
        if tool.peer.token or request.user:
            raise Refused(Cause.PERMISSION, "this schedd holds no key; ask the collector")
        return await remote.ask(replace(request, user=tool.peer.name))

    async def _recheck(self, request: Recheck, tool: Exchange[Any]) -> Done:
        assert self.issuer
        self.issuer.revoked.notify()
        await trio.lowlevel.checkpoint()
        return Done()
