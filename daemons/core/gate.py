"""Deciding who a caller is."""

from collections.abc import Callable

from minicondor.config import Config
from minicondor.security.authorization import levels_of
from minicondor.security.capabilities import Capability, Secret
from minicondor.security.keys import Keyring
from minicondor.security.levels import Level, Principal
from minicondor.security.tokens import Claims
from minicondor.wire import handshake
from minicondor.wire.handshake import VERSION, Greeting, Method, Proof, Welcome
from minicondor.wire.message import Cause, Refused

from .channel import Channel
from .host import Host

FindCapability = Callable[[Level, str], Capability | None]


class Gate:
    """Admits the holders of some capabilities and, given a Config, users and their tokens."""

    def __init__(
        self, host: Host, capabilities: FindCapability | None = None, users: Config | None = None
    ) -> None:
        self._host = host
        self._capabilities = capabilities
        self._config = users

    async def admit(self, channel: Channel) -> tuple[Principal, str]:
        """Do the server's half of the handshake; give the caller and its process's name."""
        greeting = Greeting(VERSION, self._host.random.randbytes(32), self._host.name)
        if self._config and channel.link.local_user is None:
            greeting.issuer = self._config.text("TRUST_DOMAIN")
            greeting.key_names = Keyring(self._config).names()
        await channel.say(greeting)
        proof = await channel.hear(Proof)
        handshake.check_version(proof.version)
        seen = channel.link.certificate_hash

        def verify(secret: Secret) -> bytes:
            handshake.verify("client", proof.mac, secret, greeting, proof, seen)
            return handshake.mac("server", secret, greeting, proof, seen)

        if proof.method is Method.CAPABILITY:
            capability = self._capability(proof.credential)
            mac, peer = verify(capability.secret), capability.principal
        elif proof.method is Method.TOKEN and self._config:
            claims = Claims.parse(proof.credential)
            mac = verify(claims.signature(self._signing_key(self._config, claims)))
            peer = self._token_holder(self._config, claims)
        elif self._config and channel.link.local_user is not None:
            identity = f"{channel.link.local_user}@{self._config.text('UID_DOMAIN')}"
            mac, peer = b"", self._user(self._config, identity)
        else:
            raise _refusal(f"the {self._host.name} does not accept {proof.method} here")
        await channel.say(Welcome(peer.name, sorted(peer.levels), mac))
        return peer, proof.caller[:64]

    def _capability(self, public: str) -> Capability:
        purpose, _, subject = public.partition(":")
        known = self._capabilities and purpose in Level.__members__
        found = (
            self._capabilities(Level[purpose], subject) if self._capabilities and known else None
        )
        if found is None:
            raise _refusal(f"the {self._host.name} does not know the capability {public!r}")
        return found

    def _signing_key(self, config: Config, claims: Claims) -> Secret:
        if claims.issuer != (domain := config.text("TRUST_DOMAIN")):
            raise _refusal(f"the token is from {claims.issuer!r}; this pool is {domain!r}")
        if key := Keyring(config).key(claims.key_name):
            return key
        raise _refusal(f"the token's key {claims.key_name!r} is unknown here; get a new token")

    def _token_holder(self, config: Config, claims: Claims) -> Principal:
        if claims.expired(self._host.now()):
            raise _refusal(f"the token of {claims.identity} has expired; get a new one")
        user = self._user(config, claims.identity)
        return Principal(user.name, user.levels & claims.levels)

    def _user(self, config: Config, identity: str) -> Principal:
        return Principal(identity, levels_of(identity, config, self._host.accounts.own.name))


def _refusal(text: str) -> Refused:
    return Refused(Cause.AUTHENTICATION, text)
