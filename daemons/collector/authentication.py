"""The ways into a pool: with a token, with an invitation, by asking, or through the broker."""

from typing import NoReturn

from minicondor.config import Config
from minicondor.wire.ccb import Answer, HoldLine, HoldScheddLine, Knock
from minicondor.wire.credentials import (
    ApprovePetition,
    Join,
    ListPetitions,
    Petition,
    Vouch,
    WatchToken,
)

from ..auth.authenticator import Authenticator
from ..host.interface import Host
from ..rpc.server import UnauthenticatedHandlers, serve
from ..rpc.session import Commands
from .ad_store import AdStore
from .broker import Broker
from .invitations import Invitations
from .token_requests import TokenRequests
from .token_verifier import TokenVerifier


async def serve_clients(
    host: Host, config: Config, commands: Commands, board: AdStore, broker: Broker
) -> NoReturn:
    gate = Authenticator(
        host, lambda purpose, subject: joining.invitation(purpose, subject), users=config
    )
    assert gate.issuer
    joining: Invitations = Invitations(host, config, gate.issuer, board)
    petitions, vouching = TokenRequests(config, gate.issuer), TokenVerifier(gate.issuer)
    commands.on(Join, joining.join).on(Vouch, vouching.vouch).on(WatchToken, vouching.watch)
    commands.on(ListPetitions, petitions.list).on(ApprovePetition, petitions.approve)
    commands.on(HoldLine, broker.hold_line).on(HoldScheddLine, broker.hold_line)
    lobby: UnauthenticatedHandlers = {
        Petition: petitions.hear,
        Knock: broker.knock,
        Answer: broker.answer,
    }
    await serve(host, gate, commands, lobby)
