"""Verifying and issuing tokens, on a host that has the pool's signing keys."""

from typing import NoReturn

import trio

from minicondor.config import Config
from minicondor.security.authorization import levels_of
from minicondor.security.capabilities import Secret
from minicondor.security.identities import DAEMON_USER, ROLE_LEVELS, Role, Trust, trust_in
from minicondor.security.keys import Keyring
from minicondor.security.levels import IMPLIED, Level, Principal, with_implied
from minicondor.security.revocation import check_not_expired_or_revoked
from minicondor.security.tokens import BadToken, Claims, issue_token
from minicondor.wire.credentials import FetchToken
from minicondor.wire.message import Cause, Refused

from ..host.interface import Host
from ..tasks import Notifier

RECHECK_INTERVAL = 60.0
"""Seconds after which an open connection notices that its key was deleted."""
MAX_PILOT_LIFETIME = 31 * 86400


class TokenIssuer:
    def __init__(self, host: Host, config: Config) -> None:
        self.revoked = Notifier()
        self.keyring = Keyring(config)
        self._host = host
        self._config = config

    def levels_of(self, identity: str) -> frozenset[Level]:
        return levels_of(identity, self._config, self._host.accounts.own.name)

    def signature(self, claims: Claims) -> Secret:
        if claims.issuer != (domain := self._config.text("TRUST_DOMAIN")):
            text = f"wrong issuer: the token is from {claims.issuer!r}, and this pool is {domain!r}"
            raise BadToken(f"{text}; get one with mc_token_request")
        if key := self.keyring.key(claims.key_name):
            return claims.signature(key)
        raise BadToken(f"the token's key {claims.key_name!r} is unknown here; get a new token")

    def check(self, claims: Claims) -> None:
        check_not_expired_or_revoked(claims, self._config, self._host.now())

    async def watch(self, claims: Claims, signature: Secret) -> NoReturn:
        """Raise as soon as the token expires or is revoked."""
        while True:
            self.check(claims)
            if self.signature(claims) != signature:
                raise BadToken(f"the key {claims.key_name!r} was replaced; get a new token")
            left = claims.expires - self._host.now()
            with trio.move_on_after(min(RECHECK_INTERVAL, max(0, left) + 0.01)):
                await self.revoked.wait()

    def sign(
        self,
        identity: str,
        levels: list[Level],
        lifetime: int | None = None,
        key_name: str | None = None,
        parent: Claims | None = None,
        via: str = "",
    ) -> Secret:
        """A token fetched with a `parent` shares its id, age and key, so it is revoked with it."""
        now = self._host.now()
        name = parent.key_name if parent else key_name or self._config.text("SEC_TOKEN_ISSUER_KEY")
        if not (key := self.keyring.key(name)):
            raise Refused(Cause.NOT_FOUND, f"the {self._host.name} has no key named {name!r}")
        if unknown := [level for level in levels if level not in IMPLIED]:
            raise Refused(Cause.INVALID, f"no token can have the {unknown[0]} level")
        expires = min(now + (lifetime or float("inf")), parent.expires if parent else float("inf"))
        issued = int(parent.issued if parent else now)
        token = issue_token(
            name,
            key,
            issuer=self._config.text("TRUST_DOMAIN"),
            identity=identity,
            now=issued,
            levels=levels,
            lifetime=None if expires == float("inf") else int(expires) - issued,
            token_id=parent.id if parent else self._host.random.randbytes(16).hex(),
            via=parent.via if parent else via,
        )
        self._host.log.info(f"issued the token {token.claims.id} to {identity}")
        return Secret(token.reveal().encode())

    def fetch(self, request: FetchToken, client: Principal) -> Secret:
        user = self._impersonated(request.user, client) if request.user else client
        parent = Claims.parse(client.token) if client.token else None
        allowed_keys = self._config.words("SEC_TOKEN_FETCH_ALLOWED_SIGNING_KEYS")
        if request.key and request.key not in ([parent.key_name] if parent else allowed_keys):
            why = "SEC_TOKEN_FETCH_ALLOWED_SIGNING_KEYS does not list it"
            why = "it is not that of your own token" if parent else why
            raise Refused(Cause.PERMISSION, f"the key {request.key!r} cannot be used: {why}")
        for level in [Level.WRITE] if request.pilot else request.levels or [Level.READ]:
            if level not in user.levels:
                raise Refused(Cause.PERMISSION, user.lack_of(level, "such a token"))
        identity, lifetime = user.name, request.lifetime
        # With no scope a token has all that its identity has, as in HTCondor.
        has_all = not request.user and user.levels >= self.levels_of(identity)
        levels = request.levels or ([] if has_all and not parent else _highest(user.levels))
        if request.pilot:
            identity, levels = (
                f"{Role.PILOT}+{request.pilot}+{identity}",
                [*ROLE_LEVELS[Role.PILOT]],
            )
            lifetime = min(lifetime or MAX_PILOT_LIFETIME, MAX_PILOT_LIFETIME)
        if (limit := self._config.integer("SEC_ISSUED_TOKEN_EXPIRATION")) > 0:
            lifetime = min(lifetime or limit, limit)
        if client.expires < float("inf"):
            left = max(1, int(client.expires - self._host.now()))
            lifetime = min(lifetime or left, left)
        if request.user:
            return self.sign(identity, levels, lifetime, request.key, via=client.name)
        return self.sign(identity, levels, lifetime, request.key, parent)

    def _impersonated(self, identity: str, client: Principal) -> Principal:
        """The user for whom `client` asks. The limit is WRITE, or READ for a privileged user."""
        config, held = self._config, self.levels_of(identity)
        user, _, domain = identity.partition("@")
        is_submit_host = (
            Level.ADVERTISE_SCHEDD in client.levels
            and trust_in(client.name, config) is not Trust.NOBODY
        )
        if not (is_submit_host or Level.ADMINISTRATOR in client.levels):
            raise Refused(
                Cause.PERMISSION, client.lack_of(Level.ADMINISTRATOR, "acting for others")
            )
        if domain != config.text("UID_DOMAIN") or "+" in user:
            raise Refused(Cause.PERMISSION, f"{identity} is not a user of this pool's UID_DOMAIN")
        privileged = {DAEMON_USER, "root", *config.words("QUEUE_SUPER_USERS")}
        is_privileged = Level.ADMINISTRATOR in held or privileged & {user, identity}
        return Principal(
            identity, held & with_implied([Level.READ if is_privileged else Level.WRITE])
        )


def _highest(levels: frozenset[Level]) -> list[Level]:
    implied = with_implied(lower for level in levels for lower in IMPLIED[level])
    return sorted(levels - implied)
