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

    async def run_blocking(self, work: Callable[[], T]) -> T:
        return await trio.to_thread.run_sync(work)

    async def run_abandonable(self, work: Callable[[], T], limiter: trio.CapacityLimiter) -> T:
        return await trio.to_thread.run_sync(work, abandon_on_cancel=True, limiter=limiter)

    async def run_as_user(self, user: Account, work: Callable[[], T]) -> T:
        def as_user() -> T:
            with file_rights_of(user):
                return work()

        return await trio.to_thread.run_sync(as_user, limiter=self._users_files)

    async def run_as_user_inline(self, user: Account, work: Callable[[], T]) -> T:
        await trio.lowlevel.checkpoint_if_cancelled()
        with file_rights_of(user):
            return work()
