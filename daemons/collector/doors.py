"""The ways into a pool: with a token, with an invitation, by asking, or through the broker."""

from typing import NoReturn

from minicondor.config import Config
from minicondor.wire.broker import Answer, HoldLine, HoldScheddLine, Knock
from minicondor.wire.credentials import (
    ApprovePetition,
    Join,
    ListPetitions,
    Petition,
    Vouch,
    WatchToken,
)

from ..core.gate import Gate
from ..core.host import Host
from ..core.serving import Lobby, serve
from ..core.session import Commands
from .board import Board
from .broker import Broker
from .joining import Joining
from .petitions import Petitions
from .vouching import Vouching


async def open_doors(
    host: Host, config: Config, commands: Commands, board: Board, broker: Broker
) -> NoReturn:
    gate = Gate(host, lambda purpose, subject: joining.invitation(purpose, subject), users=config)
    assert gate.issuer
    joining: Joining = Joining(host, config, gate.issuer, board)
    petitions, vouching = Petitions(config, gate.issuer), Vouching(gate.issuer)
    commands.on(Join, joining.join).on(Vouch, vouching.vouch).on(WatchToken, vouching.watch)
    commands.on(ListPetitions, petitions.list).on(ApprovePetition, petitions.approve)
    commands.on(HoldLine, broker.hold_line).on(HoldScheddLine, broker.hold_line)
    lobby: Lobby = {Petition: petitions.hear, Knock: broker.knock, Answer: broker.answer}
    await serve(host, gate, commands, lobby)
