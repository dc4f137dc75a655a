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
PROBE_PATIENCE = 2.0
SHARED_KNOBS = ("UID_DOMAIN", "TRUST_DOMAIN")


class Invitations:
    def __init__(self, host: Host, config: Config, issuer: TokenIssuer, board: AdStore) -> None:
        self._host = host
        self._config = config
        self._issuer = issuer
        self._board = board
        self._one_at_a_time = trio.Lock()

    def invitation(self, purpose: Level, subject: str) -> Capability | None:
        key = self._issuer.keyring.key(POOL) if purpose is Level.INVITATION else None
        return Capability.derive(key, purpose, subject) if key else None

    async def join(self, request: Join, newcomer: Exchange[Any]) -> Joined:
        terms, domain = (
            InvitationFields.parse(newcomer.peer.name),
            self._config.text("TRUST_DOMAIN"),
        )
        if terms.expires < self._host.now():
            raise _void("has expired")
        if terms.id in Revoked.read(self._config).ids:
            raise _void("was revoked")
        self._check_name(request.name)
        # We call nobody but the caller, whatever it asks.
        if request.probe and request.probe.host == newcomer.session.origin:
            with trio.move_on_after(PROBE_PATIENCE), contextlib.suppress(*TRANSPORT_ERRORS):
                await (await self._host.network.connect(request.probe)).aclose()
        await self._use_up(terms, request.name)
        self._host.log.info(f"{request.name} has joined, by the invitation {terms.id}")
        tokens = {
            str(role): self._issuer.sign(f"{role}+{request.name}@{domain}", [*ROLE_LEVELS[role]])
            for role in terms.roles
        }
        return Joined(tokens, {knob: self._config.text(knob) for knob in SHARED_KNOBS})

    def _check_name(self, name: str) -> None:
        if not HOST_NAME.fullmatch(name):
            raise Refused(Cause.INVALID, f"{name!r} is not a host name; choose one with --name")
        for key, entry in self._board.entries.items():
            if (
                key.type in (AdType.MASTER, AdType.SCHEDD)
                and key.name == name
                and f"+{name}@" not in entry.author
            ):
                text = f"the pool has a host named {name} already; choose another with --name"
                raise Refused(Cause.INVALID, text)

    async def _use_up(self, terms: InvitationFields, name: str) -> None:
        async with self._one_at_a_time:
            db = Database(self._host, self._config.path("SPOOL") / "joined.sqlite", MIGRATIONS)
            async with background_tasks(db.run):
                await trio.lowlevel.checkpoint()
                counting = "SELECT count(*) FROM joined WHERE invitation = ?"
                if db.read(counting, terms.id).fetchone()[0] >= terms.uses:
                    raise _void("is used up")
                row = terms.id, name, self._host.now()
                await db.attempt([("INSERT INTO joined VALUES (?, ?, ?)", row)], lambda: None)


def _void(why: str) -> Refused:
    text = f"the invitation {why}; `minicondor invite` on the central manager prints a new one"
    return Refused(Cause.PERMISSION, text)
