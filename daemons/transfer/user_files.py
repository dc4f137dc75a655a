"""Batches over an exchange, with the blocking work on each done as the files' owner."""

import contextlib
import functools
from collections.abc import Awaitable, Callable
from typing import Any, NamedTuple, TypeVar

import trio

from minicondor.files.errors import TransferError
from minicondor.files.pack import PackedBatch, PackedBatches
from minicondor.files.unpack import Unpacker
from minicondor.model.accounts import Account
from minicondor.wire.files import Batch, Transferred

from ..host.interface import Disk
from ..rpc.session import Exchange

T = TypeVar("T")
BatchCallback = Callable[[Batch], Awaitable[None]]
"""Called for each batch. It may delay the transfer, or end it by raising."""
CLEANUP_TIMEOUT = 10.0


class UserFiles(NamedTuple):
    """The disk, as one user may use it."""

    disk: Disk
    user: Account

    async def do(self, work: Callable[..., T], *arguments: object) -> T:
        return await self.disk.run_as_user(self.user, functools.partial(work, *arguments))

    async def send(
        self,
        batches: PackedBatches,
        exchange: Exchange[Any],
        watch: BatchCallback,
        first: PackedBatch | None = None,
    ) -> None:
        """Stops early if the other end has replied. Raises TransferError."""
        with contextlib.closing(batches):
            while not exchange.ended:
                batch, data = first or await self.do(batches.__next__)
                first = None
                await watch(batch)
                await exchange.send(batch)
                await exchange.send(data)
                if batch.last:
                    return

    async def receive(
        self, unpacker: Unpacker, exchange: Exchange[Any], watch: BatchCallback
    ) -> Transferred | None:
        """Returns the sender's reply if that came before the last batch. Raises TransferError."""
        try:
            while isinstance(batch := await exchange.receive(Batch, Transferred), Batch):
                await self.do(unpacker.write, batch, await exchange.receive_data())
                await watch(batch)
                if batch.last:
                    return None
        except TransferError:
            await self._clean_up(unpacker.salvage)
            raise
        except BaseException:
            await self._clean_up(unpacker.abandon)
            raise
        await self._clean_up(unpacker.abandon)
        assert isinstance(batch, Transferred)
        return batch

    async def _clean_up(self, work: Callable[[], None]) -> None:
        with trio.move_on_after(CLEANUP_TIMEOUT, shield=True):
            await self.do(work)


async def ignore_batch(batch: Batch) -> None:
    pass
