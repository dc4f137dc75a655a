"""Authentication: who a client is, and which authorization levels it has."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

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
    Login,
    Method,
    Proof,
    Welcome,
    check_version,
)
from minicondor.wire.message import Cause, Done, Refused
from minicondor.wire.methods import server_methods

from ..host.interface import Host, Link
from ..rpc.channel import Channel
from ..rpc.server import AuthenticatedPeer
from ..rpc.session import Commands, Exchange
from .remote_authenticator import RemoteAuthenticator
from .token_issuer import TokenIssuer

if TYPE_CHECKING:
    from .site_logins import SiteLogins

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
        self._site_methods = server_methods(users) if users else {}
        self._site_logins: SiteLogins | None = None

    def add_commands(self, commands: Commands) -> None:
        if self.issuer:
            commands.on(FetchToken, self._fetch).on(Recheck, self._recheck)

    def greeting(self, link: Link) -> Greeting:
        greeting = Greeting(VERSION, self._host.random.randbytes(32), self._host.name)
        if self._config and self.issuer and link.local_user is None:
            greeting.issuer = self._config.text("TRUST_DOMAIN")
            greeting.key_names = self.issuer.keyring.names()
            greeting.methods = self._site_methods
            if not greeting.key_names and (remote := self._remote()):
                greeting.deputy = remote.identity
        return greeting

    async def admit(
        self, link: Link, greeting: Greeting, proof: Proof
    ) -> tuple[AuthenticatedPeer, Welcome]:
        """The server's half of the handshake."""
        check_version(proof.version)
        mac = b""

        def verify(secret: Secret) -> None:
            nonlocal mac
            handshake = Handshake(greeting, proof, link.certificate_hash, secret)
            handshake.verify("client", proof.mac)
            mac = handshake.mac("server")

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
        return authenticated, Welcome.to(authenticated.peer, mac)

    async def admit_by_site_method(
        self, channel: Channel, greeting: Greeting, login: Login
    ) -> tuple[AuthenticatedPeer, Welcome]:
        if not self._config or login.method not in greeting.methods:
            text = f"the {self._host.name} does not accept {login.method} here"
            raise Refused(Cause.AUTHENTICATION, text)
        from .site_logins import SiteLogins  # a pool that lists no such method never loads it

        self._site_logins = self._site_logins or SiteLogins(self._host, self._config)
        return await self._site_logins.admit(channel, greeting, login)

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
        if tool.peer.token or tool.peer.site_method or request.user:
            raise Refused(Cause.PERMISSION, "this schedd holds no key; ask the collector")
        return await remote.ask(replace(request, user=tool.peer.name))

    async def _recheck(self, request: Recheck, tool: Exchange[Any]) -> Done:
        assert self.issuer
        self.issuer.revoked.notify()
        await trio.lowlevel.checkpoint()
        return Done()
