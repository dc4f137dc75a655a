"""Additions to trio: a notifier, background tasks, and exponential backoff."""

import contextlib
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator

import trio


class Notifier:
    """Lets tasks wait for a change of state. Whoever changes it calls `notify`."""

    def __init__(self) -> None:
        self._sleepers = trio.lowlevel.ParkingLot()

    def notify(self) -> None:
        if self._sleepers:
            self._sleepers.unpark_all()

    async def wait(self) -> None:
        await self._sleepers.park()

    async def until(self, condition: Callable[[], object]) -> None:
        """Return when the condition holds; at once, with no checkpoint, if it already does."""
        while not condition():
            await self._sleepers.park()


@contextlib.asynccontextmanager
async def background_tasks(*tasks: Callable[[], Awaitable[object]]) -> AsyncIterator[trio.Nursery]:
    """Run tasks for as long as the block does. An error is raised outside any ExceptionGroup."""
    try:
        async with trio.open_nursery() as nursery:
            for task in tasks:
                nursery.start_soon(task)
            yield nursery
            nursery.cancel_scope.cancel()
    except BaseExceptionGroup as group:
        first: BaseException = group.split(trio.Cancelled)[1] or group
        while isinstance(first, BaseExceptionGroup):
            first = first.exceptions[0]
        raise first from first.__cause__


def backoff(first: float, longest: float) -> Iterator[float]:
    """Delays between retries, which double up to `longest`."""
    while True:
        yield first
        first = min(2 * first, longest)


class Retries:
    """Paces what is started again whenever it ends, such as a connection or a process."""

    LASTING = 0.5
    """Seconds that a try must last for the backoff to start over."""

    def __init__(self, first: float, longest: float) -> None:
        self._limits = first, longest
        self._pauses = backoff(first, longest)
        self._began = trio.current_time()

    async def pause(self) -> None:
        if trio.current_time() - self._began > self.LASTING:
            self._pauses = backoff(*self._limits)
        await trio.sleep(next(self._pauses))
        self._began = trio.current_time()
