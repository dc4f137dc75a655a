"""Keeping one transfer within the job's limit on size and the schedd's on concurrency."""

import contextlib

from minicondor.classad import ClassAd, World
from minicondor.config import Config
from minicondor.wire.files import AwaitTurn, Batch
from minicondor.wire.message import Done

from ..rpc.session import Session
from ..transfer.failures import Direction, TooLarge


class TransferLimits:
    def __init__(
        self, direction: Direction, job: ClassAd, config: Config, world: World, schedd: Session
    ) -> None:
        self._direction = direction
        self._schedd = schedd
        self._bytes = 0
        self._turn = contextlib.ExitStack()
        self._has_turn = False
        self._setting = f"max_transfer_{direction.value.lower()}_mb"
        limit = job.real(f"MaxTransfer{direction.value}MB", world=world)
        if limit is None:
            self._setting = self._setting.upper()
            default = config.expression(self._setting)
            limit = None if default is None else default.eval(job, world=world)
        self._most_mib: float | None = limit if type(limit) in (int, float) else None

    async def watch(self, batch: Batch) -> None:
        self._bytes += sum(piece.length for piece in batch.pieces)
        if self._most_mib is not None and 0 <= self._most_mib * 2**20 < self._bytes:
            largest = max(batch.pieces, key=lambda piece: piece.length).name
            text = f"with {largest}, the files pass {self._setting} = {self._most_mib:g}"
            raise TooLarge(0, text)
        # What fits in one batch is done sooner than it could ask.
        if not (batch.last or self._has_turn):
            asking = self._schedd.open(AwaitTurn(inputs=self._direction is Direction.INPUT))
            await self._turn.enter_context(asking).receive(Done)
            self._has_turn = True

    def close(self) -> None:
        self._turn.close()
