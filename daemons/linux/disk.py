"""Blocking work, on threads."""

import math
from collections.abc import Callable
from typing import TypeVar

import trio

from minicondor.model.accounts import Account

from .accounts import file_rights_of

T = TypeVar("T")


class RealDisk:
    def __init__(self) -> None:
        # With any limit, a few stalled files would use it up and stall everybody else's.
        self._users_files = trio.CapacityLimiter(math.inf)

    async def own_work(self, work: Callable[[], T]) -> T:
        return await trio.to_thread.run_sync(work)

    async def work_as(self, user: Account, work: Callable[[], T]) -> T:
        def as_user() -> T:
            with file_rights_of(user):
                return work()

        return await trio.to_thread.run_sync(as_user, limiter=self._users_files)

    async def brief_work_as(self, user: Account, work: Callable[[], T]) -> T:
        await trio.lowlevel.checkpoint_if_cancelled()
        with file_rights_of(user):
            return work()
