"""Exchanging an invitation for a host's own tokens."""

import contextlib
from typing import Any

import trio

from minicondor.config import Config
from minicondor.security.capabilities import Capability
from minicondor.security.identities import HOST_NAME, ROLE_LEVELS
from minicondor.security.invitations import InvitationFields
from minicondor.security.keys import POOL
from minicondor.security.levels import Level
from minicondor.security.revocation import Revoked
from minicondor.wire.collector import AdType
from minicondor.wire.credentials import Join, Joined
from minicondor.wire.message import Cause, Refused

from ..auth.token_issuer import TokenIssuer
from ..host.interface import Host
from ..rpc.channel import TRANSPORT_ERRORS
from ..rpc.session import Exchange
from ..service.database import Database
from ..tasks import background_tasks
from .ad_store import AdStore

MIGRATIONS = ["CREATE TABLE joined (invitation TEXT NOT NULL, host TEXT NOT NULL, time REAL)"]
PROBE_TIMEOUT = 2.0
SHARED_KNOBS = ("UID_DOMAIN", "TRUST_DOMAIN")


class Invitations:
    def __init__(self, host: Host, config: Config, issuer: TokenIssuer, store: AdStore) -> None:
        self._host = host
        self._config = config
        self._issuer = issuer
        self._store = store
        self._lock = trio.Lock()

    def find(self, purpose: Level, subject: str) -> Capability | None:
        key = self._issuer.keyring.key(POOL) if purpose is Level.INVITATION else None
        return Capability.derive(key, purpose, subject) if key else None

    async def join(self, request: Join, client: Exchange[Any]) -> Joined:
        fields = InvitationFields.parse(client.peer.name)
        domain = self._config.text("TRUST_DOMAIN")
        if fields.expires < self._host.now():
            raise _unusable("has expired")
        if fields.id in Revoked.read(self._config).ids:
            raise _unusable("was revoked")
        self._check_name(request.name)
        # Probe only the client's own address, so that it cannot aim us at another host.
        if request.probe and request.probe.host == client.session.origin:
            with trio.move_on_after(PROBE_TIMEOUT), contextlib.suppress(*TRANSPORT_ERRORS):
                await (await self._host.network.connect(request.probe)).aclose()
        await self._record_use(fields, request.name)
        self._host.log.info(f"{request.name} has joined, by the invitation {fields.id}")
        tokens = {
            str(role): self._issuer.sign(f"{role}+{request.name}@{domain}", [*ROLE_LEVELS[role]])
            for role in fields.roles
        }
        return Joined(tokens, {knob: self._config.text(knob) for knob in SHARED_KNOBS})

    def _check_name(self, name: str) -> None:
        if not HOST_NAME.fullmatch(name):
            raise Refused(Cause.INVALID, f"{name!r} is not a host name; choose one with --name")
        for key, entry in self._store.entries.items():
            if (
                key.type in (AdType.MASTER, AdType.SCHEDD)
                and key.name == name
                and f"+{name}@" not in entry.author
            ):
                text = f"the pool has a host named {name} already; choose another with --name"
                raise Refused(Cause.INVALID, text)

    async def _record_use(self, fields: InvitationFields, name: str) -> None:
        async with self._lock:
            db = Database(self._host, self._config.path("SPOOL") / "joined.sqlite", MIGRATIONS)
            async with background_tasks(db.run):
                await trio.lowlevel.checkpoint()
                sql = "SELECT count(*) FROM joined WHERE invitation = ?"
                if db.read(sql, fields.id).fetchone()[0] >= fields.uses:
                    raise _unusable("is used up")
                row = fields.id, name, self._host.now()
                await db.propose([("INSERT INTO joined VALUES (?, ?, ?)", row)])


def _unusable(why: str) -> Refused:
    text = f"the invitation {why}; `minicondor invite` on the central manager prints a new one"
    return Refused(Cause.PERMISSION, text)
