"""Strangers' requests for tokens, which wait in memory for an administrator."""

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
FORGOTTEN_AFTER = 60.0
"""Seconds after its asker last called."""


@dataclass
class _Filed:
    petition: PetitionOnFile
    heard: float = 0
    token: Secret | None = None


class TokenRequests:
    def __init__(self, config: Config, issuer: TokenIssuer) -> None:
        self._config = config
        self._issuer = issuer
        self._filed: dict[str, _Filed] = {}

    async def hear(self, petition: Petition, asker: Channel) -> None:
        if not self._config.boolean("SEC_ENABLE_TOKEN_REQUEST"):
            raise Refused(
                Cause.PERMISSION, "this pool takes no requests; ask its owner for a token"
            )
        id, origin = (
            token_request_id(petition.nonce, asker.link.certificate_hash),
            asker.link.origin,
        )
        if id not in (filed := self._current()):
            alike = sum(each.petition.origin == origin for each in filed.values())
            if len(filed) >= MAX_TOKEN_REQUESTS or alike >= MAX_REQUESTS_PER_HOST:
                raise Refused(Cause.UNAVAILABLE, "too many requests are waiting; try again later")
            identity = petition.identity
            if "@" not in identity:
                identity += f"@{self._config.text('UID_DOMAIN')}"
            filed[id] = _Filed(
                PetitionOnFile(id, identity, petition.levels, petition.lifetime, origin)
            )
        filed[id].heard, token = trio.current_time(), filed[id].token
        await asker.send_message(Issued(token) if token else Pending())

    async def list(self, request: ListPetitions, tool: Exchange[Any]) -> PetitionsOnFile:
        return PetitionsOnFile([f.petition for f in self._current().values() if not f.token])

    async def approve(self, request: ApprovePetition, tool: Exchange[Any]) -> Done:
        if not (filed := self._current().get(request.id)):
            text = f"no request has the id {request.id}; mc_token_request_list shows those waiting"
            raise Refused(Cause.NOT_FOUND, text)
        wanted, approver = filed.petition, tool.peer
        usable = self._issuer.levels_of(wanted.identity)
        for level in wanted.levels or [level for level in IMPLIED if level in usable]:
            if level not in approver.levels:
                raise Refused(Cause.PERMISSION, approver.lack_of(level, "approving this"))
        # A token with no scope would gain whatever its identity is allowed later.
        levels = wanted.levels or sorted(usable)
        if not levels:
            raise Refused(Cause.PERMISSION, f"no ALLOW_ knob admits {wanted.identity}")
        filed.token = self._issuer.sign(wanted.identity, levels, wanted.lifetime)
        return Done()

    def _current(self) -> dict[str, _Filed]:
        oldest = trio.current_time() - FORGOTTEN_AFTER
        self._filed = {id: filed for id, filed in self._filed.items() if filed.heard > oldest}
        return self._filed
