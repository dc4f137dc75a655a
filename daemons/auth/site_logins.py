"""The daemon's side of a login by one of the site's methods, which are in `minicondor.logins`."""

import base64
import hmac
from collections import defaultdict
from collections.abc import Callable
from typing import NoReturn, TypeVar

import trio

from minicondor.config import Config
from minicondor.logins.adapter import (
    HASH_SIZE,
    PAYLOAD_SIZE,
    LoginFailed,
    adapter_for,
    channel_hash,
)
from minicondor.logins.map_file import identity_of
from minicondor.macros.source import SourceError
from minicondor.security.authorization import levels_of
from minicondor.security.capabilities import Secret
from minicondor.security.levels import Principal
from minicondor.wire.handshake import Challenge, Greeting, Handshake, Login, Proof, Welcome

from ..host.interface import Host
from ..rpc.channel import Channel
from ..rpc.server import HANDSHAKE_TIMEOUT, AuthenticatedPeer

T = TypeVar("T")
LOGIN_TIMEOUT = HANDSHAKE_TIMEOUT - 5
"""Shorter than the handshake's, so that the client is told why it failed."""


class SiteLogins:
    def __init__(self, host: Host, config: Config) -> None:
        self.config = config
        self._host = host
        self._queues = defaultdict[str, trio.CapacityLimiter](lambda: trio.CapacityLimiter(1))

    def now(self) -> float:
        return self._host.now()

    async def run_blocking(self, queue: str, work: Callable[[], T]) -> T:
        return await self._host.disk.run_abandonable(work, self._queues[queue])

    async def admit(
        self, channel: Channel, greeting: Greeting, login: Login
    ) -> tuple[AuthenticatedPeer, Welcome]:
        daemon = self._host.name
        with trio.move_on_after(LOGIN_TIMEOUT):
            try:
                return await self._admit(channel, greeting, login)
            except SourceError as error:  # it quotes the file, which is not for the caller
                self._host.log.info(f"cannot map logins: {error}")
                text = f"the {daemon} cannot use its map file; its log says why"
                raise LoginFailed(text) from None
        raise LoginFailed(f"the {daemon} could not check the login in {LOGIN_TIMEOUT:g} s")

    async def _admit(
        self, channel: Channel, greeting: Greeting, login: Login
    ) -> tuple[AuthenticatedPeer, Welcome]:
        method, certificate, proofs = login.method, channel.link.certificate_hash, list[Proof]()

        async def send_challenge(challenge: bytes) -> bytes:
            await channel.send_message(Challenge(challenge))
            proofs.append(await channel.receive_message(Proof))
            try:
                return base64.b64decode(proofs[0].credential)
            except ValueError:
                raise LoginFailed("the credential is damaged") from None

        adapter = await self.run_blocking("import", lambda: adapter_for(method))
        client = await adapter.unseal(self, login.opening, send_challenge)
        payload, expected = client.payload.value, channel_hash(method, certificate, greeting)
        if len(payload) != PAYLOAD_SIZE or not hmac.compare_digest(payload[:HASH_SIZE], expected):
            raise LoginFailed("the login was made for another connection; something relayed it")
        handshake = Handshake(greeting, proofs[0], certificate, Secret(payload[HASH_SIZE:]))
        handshake.verify("client", proofs[0].mac)

        identity = await self.run_blocking("map", lambda: identity_of(self.config, method, client))
        allowed = levels_of(identity, self.config, self._host.accounts.own.name)
        levels = allowed.intersection(client.scope, greeting.methods[method])
        peer = Principal(identity, levels, "", allowed - levels, method, client.expires)
        self._host.log.info(f"{client.name!r} logged in by {method}, as {identity}")
        welcome = Welcome.to(peer, handshake.mac("server"))
        welcome.proved_name = client.name[:1000]
        return AuthenticatedPeer(peer, lambda: self._fail_on_expiry(peer)), welcome

    async def _fail_on_expiry(self, peer: Principal) -> NoReturn:
        await trio.sleep(max(0, peer.expires - self.now()))
        raise LoginFailed(f"the {peer.site_method} credential of {peer.name} has expired")
