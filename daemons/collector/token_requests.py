"""Token requests from unauthenticated clients, kept in memory for an administrator to approve."""

from dataclasses import dataclass
from typing import Any

import trio

from minicondor.config import Config
from minicondor.security.capabilities import Secret
from minicondor.security.levels import IMPLIED
from minicondor.wire.credentials import (
    ApprovePetition,
    Issued,
    ListPetitions,
    Pending,
    Petition,
    PetitionOnFile,
    PetitionsOnFile,
)
from minicondor.wire.handshake import token_request_id
from minicondor.wire.message import Cause, Done, Refused

from ..auth.token_issuer import TokenIssuer
from ..rpc.channel import Channel
from ..rpc.session import Exchange

MAX_TOKEN_REQUESTS = 200
MAX_REQUESTS_PER_HOST = 10
REQUEST_EXPIRY = 60.0
"""Seconds after the client's last poll."""


@dataclass
class _PendingRequest:
    petition: PetitionOnFile
    last_polled: float = 0
    token: Secret | None = None


class TokenRequests:
    def __init__(self, config: Config, issuer: TokenIssuer) -> None:
        self._config = config
        self._issuer = issuer
        self._pending: dict[str, _PendingRequest] = {}

    async def request(self, petition: Petition, client: Channel) -> None:
        if not self._config.boolean("SEC_ENABLE_TOKEN_REQUEST"):
            raise Refused(
                Cause.PERMISSION, "this pool takes no requests; ask its owner for a token"
            )
        id = token_request_id(petition.nonce, client.link.certificate_hash)
        origin = client.link.origin
        if id not in (pending := self._current()):
            from_origin = sum(each.petition.origin == origin for each in pending.values())
            if len(pending) >= MAX_TOKEN_REQUESTS or from_origin >= MAX_REQUESTS_PER_HOST:
                raise Refused(Cause.UNAVAILABLE, "too many requests are waiting; try again later")
            identity = petition.identity
            if "@" not in identity:
                identity += f"@{self._config.text('UID_DOMAIN')}"
            pending[id] = _PendingRequest(
                PetitionOnFile(id, identity, petition.levels, petition.lifetime, origin)
            )
        pending[id].last_polled, token = trio.current_time(), pending[id].token
        await client.send_message(Issued(token) if token else Pending())

    async def list(self, request: ListPetitions, tool: Exchange[Any]) -> PetitionsOnFile:
        return PetitionsOnFile([f.petition for f in self._current().values() if not f.token])

    async def approve(self, request: ApprovePetition, tool: Exchange[Any]) -> Done:
        if not (pending := self._current().get(request.id)):
            text = f"no request has the id {request.id}; mc_token_request_list shows those waiting"
            raise Refused(Cause.NOT_FOUND, text)
        wanted, approver = pending.petition, tool.peer
        usable = self._issuer.levels_of(wanted.identity)
        for level in wanted.levels or [level for level in IMPLIED if level in usable]:
            if level not in approver.levels:
                raise Refused(Cause.PERMISSION, approver.lack_of(level, "approving this"))
        # A token with no scope would gain whatever its identity is allowed later.
        levels = wanted.levels or sorted(usable)
        if not levels:
            raise Refused(Cause.PERMISSION, f"no ALLOW_ knob admits {wanted.identity}")
        pending.token = self._issuer.sign(wanted.identity, levels, wanted.lifetime)
        return Done()

    def _current(self) -> dict[str, _PendingRequest]:
        oldest = trio.current_time() - REQUEST_EXPIRY
        self._pending = {
            id: pending for id, pending in self._pending.items() if pending.last_polled > oldest
        }
        return self._pending
