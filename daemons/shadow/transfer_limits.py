"""`max_transfer_input_mb` and its like, and waiting for a turn in the transfer queue."""

import contextlib

from minicondor.classad import ClassAd, World
from minicondor.config import Config
from minicondor.wire.files import (
    AwaitTurn,
    Batch,
)
from minicondor.wire.message import Done

from ..rpc.session import Session
from ..transfer.failures import Direction, TooLarge


class TransferLimits:
    """Keeps one transfer within the job's size limit, and in the schedd's transfer queue."""

    def __init__(
        self, direction: Direction, job: ClassAd, config: Config, world: World, schedd: Session
    ) -> None:
        self._direction = direction
        self._schedd = schedd
        self._bytes = 0
        self._queue_slot = contextlib.ExitStack()
        self._has_queue_slot = False
        self._setting = f"max_transfer_{direction.value.lower()}_mb"
        limit = job.real(f"MaxTransfer{direction.value}MB", world=world)
        if limit is None:
            self._setting = self._setting.upper()
            default = config.expression(self._setting)
            limit = None if default is None else default.eval(job, world=world)
        self._max_mib: float | None = limit if type(limit) in (int, float) else None

    async def watch(self, batch: Batch) -> None:
        self._bytes += sum(piece.length for piece in batch.pieces)
        if self._max_mib is not None and 0 <= self._max_mib * 2**20 < self._bytes:
            largest = max(batch.pieces, key=lambda piece: piece.length).name
            text = f"with {largest}, the files pass {self._setting} = {self._max_mib:g}"
            raise TooLarge(0, text)
        # A transfer of one batch skips the queue: asking would take longer than sending.
        if not (batch.last or self._has_queue_slot):
            asking = self._schedd.open(AwaitTurn(inputs=self._direction is Direction.INPUT))
            await self._queue_slot.enter_context(asking).receive(Done)
            self._has_queue_slot = True

    def close(self) -> None:
        self._queue_slot.close()
