"""Batches over an exchange, with the blocking work on each done as the files' owner."""

import contextlib
import functools
from collections.abc import Awaitable, Callable
from typing import Any, NamedTuple, TypeVar

import trio

from minicondor.files.packing import Load, Loads
from minicondor.files.problems import FileProblem
from minicondor.files.unpacking import Unpacker
from minicondor.model.accounts import Account
from minicondor.wire.files import Batch, Transferred

from ..core.host import Disk
from ..core.session import Exchange

T = TypeVar("T")
Watcher = Callable[[Batch], Awaitable[None]]
"""Sees each batch go by. It may delay the transfer, or end it by raising."""
CLEARING_UP = 10.0


class UserFiles(NamedTuple):
    """The disk, as one user may use it."""

    disk: Disk
    user: Account

    async def do(self, work: Callable[..., T], *arguments: object) -> T:
        return await self.disk.work_as(self.user, functools.partial(work, *arguments))

    async def send(
        self, loads: Loads, exchange: Exchange[Any], watch: Watcher, first: Load | None = None
    ) -> None:
        """Stops early if the other end has replied. Raises FileProblem."""
        with contextlib.closing(loads):
            while not exchange.ended:
                batch, data = first or await self.do(loads.__next__)
                first = None
                await watch(batch)
                await exchange.send(batch)
                await exchange.send(data)
                if batch.last:
                    return

    async def receive(
        self, unpacker: Unpacker, exchange: Exchange[Any], watch: Watcher
    ) -> Transferred | None:
        """Returns the sender's reply if that came before the last batch. Raises FileProblem."""
        try:
            while isinstance(batch := await exchange.receive(Batch, Transferred), Batch):
                await self.do(unpacker.write, batch, await exchange.receive_data())
                await watch(batch)
                if batch.last:
                    return None
        except FileProblem:
            await self._clear_up(unpacker.salvage)
            raise
        except BaseException:
            await self._clear_up(unpacker.abandon)
            raise
        await self._clear_up(unpacker.abandon)
        assert isinstance(batch, Transferred)
        return batch

    async def _clear_up(self, work: Callable[[], None]) -> None:
        with trio.move_on_after(CLEARING_UP, shield=True):
            await self.do(work)


async def unwatched(batch: Batch) -> None:
    pass
