"""What the grid manager needs of a grid resource.

A crash may come anywhere, so every method must be safe to repeat. Each raises ResourceDown to be
called again later, and all but `clear` may raise JobRefused to hold the job.
"""

import math
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Generic, Protocol, TypeVar

import trio

from minicondor.classad import ClassAd
from minicondor.model.jobs import HoldCode
from minicondor.wire.grid import GridAttempt, GridEnded, GridStatus
from minicondor.wire.runs import Failed

T = TypeVar("T")


class ResourceDown(Exception):
    """The resource did not answer. It may or may not have acted."""


class JobRefused(Exception):
    def __init__(self, reason: str, code: int = HoldCode.UNSPECIFIED, subcode: int = 0) -> None:
        self.ending = Failed(code, subcode, reason)


@dataclass
class RemoteJob:
    ad: ClassAd
    """With the attempt's changes."""
    attempt: GridAttempt


class Backend(Protocol):
    async def reserve(self, job: RemoteJob) -> str:
        """Anything that must be committed before `submit`, beside the attempt's name."""

    async def submit(self, job: RemoteJob) -> str:
        """Submit the job unless an earlier call has. Gives its id at the resource."""

    async def poll(self, job: RemoteJob) -> GridStatus | GridEnded:
        """If the job has ended, this first brings its outputs home."""

    async def clear(self, job: RemoteJob) -> bool:
        """Remove the job and its files from the resource. False while it is still there."""


class SharedListing(Generic[T]):
    """What a resource says of all jobs, by their names. One query serves every job that asks."""

    def __init__(self, query: Callable[[], Awaitable[dict[str, T]]], lifetime: float) -> None:
        self._query = query
        self._lifetime = lifetime
        self._lock = trio.Lock()
        self._rows: dict[str, T] | ResourceDown = {}
        self._listed_at = -math.inf
        self._changed_at: dict[str, float] = {}

    def invalidate(self, name: str) -> None:
        """The job was submitted or removed, so only a listing that begins later counts for it."""
        self._changed_at.pop(name, None)

    async def row(self, name: str) -> T | None:
        now = trio.current_time()
        oldest = max(now - self._lifetime, self._changed_at.setdefault(name, now))
        async with self._lock:
            if self._listed_at <= oldest:
                await trio.sleep(min(0.5, self._lifetime))  # for other jobs to join
                began = trio.current_time()
                try:
                    self._rows = await self._query()
                except ResourceDown as error:
                    self._rows, began = error, trio.current_time()
                self._listed_at = began
        if isinstance(self._rows, ResourceDown):
            raise ResourceDown(str(self._rows))
        return self._rows.get(name)
