"""The transfer queue: a limit on the long transfers that use the access point's disk at once."""

import math
from typing import Any

import trio

from minicondor.config import Config
from minicondor.wire.files import AwaitTurn
from minicondor.wire.message import Done

from ...rpc.session import Commands, Exchange


class TransferQueue:
    def __init__(self, config: Config) -> None:
        self._inputs, self._outputs = (
            trio.CapacityLimiter(max(0, config.integer(knob)) or math.inf)
            for knob in ("MAX_CONCURRENT_UPLOADS", "MAX_CONCURRENT_DOWNLOADS")
        )

    def register(self, commands: Commands) -> None:
        commands.on(AwaitTurn, self.give_turn)

    async def give_turn(self, request: AwaitTurn, shadow: Exchange[Any]) -> Done:
        async with self._inputs if request.inputs else self._outputs:
            await shadow.send(Done())
            return await shadow.receive(Done)
