"""A trio run on a virtual clock that moves only while blocking code waits for it.

It has a thread of its own, but the two threads take turns, so nothing depends on their timing.
"""

import contextlib
import math
import queue
import random
import threading
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

import outcome
import trio

from .clock import Clock

T = TypeVar("T")


class _Shuffler(threading.local):
    """Stands in for trio's one random generator, so that no thread draws another's numbers."""

    def __init__(self) -> None:
        rng = random.Random()
        self.seed, self.shuffle, self.random = rng.seed, rng.shuffle, rng.random
        self.uniform = rng.uniform  # for the clock of any other trio run in this process


_shuffler = _Shuffler()


class Loop:
    tasks: trio.Nursery

    def __init__(self, seed: int) -> None:
        self.clock = Clock()
        self.context: Callable[[], contextlib.AbstractContextManager[object]] = (
            contextlib.nullcontext
        )
        """Is entered whenever the loop has its turn."""
        self._seed = seed
        self._has_pending_result = False
        self._work: queue.SimpleQueue[Callable[[], Awaitable[Any]] | None] = queue.SimpleQueue()
        self._results: queue.SimpleQueue[outcome.Outcome[Any]] = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def run(self, work: Callable[[], Awaitable[T]]) -> T:
        if not self._thread.is_alive():
            raise RuntimeError("this simulation has been stopped")
        if threading.current_thread() is self._thread:
            raise RuntimeError("code that runs inside the simulation cannot use its pool")
        if self._has_pending_result:  # a wait was interrupted, by Ctrl-C or a test's time limit
            self._results.get()
        with self.context():
            self._work.put(work)
            self._has_pending_result = True
            answer = self._results.get()
            self._has_pending_result = False
        result: T = answer.unwrap()
        return result

    def call(self, action: Callable[[], T]) -> T:
        """The tasks that it wakes run until they wait again. No time passes."""

        async def work() -> T:
            try:
                return action()
            finally:
                await self.clock.run_until(lambda: True, math.inf)

        return self.run(work)

    def run_until(self, stop: Callable[[], object], limit: float) -> None:
        self.run(lambda: self.clock.run_until(stop, limit))

    def stop(self) -> None:
        self.clock.observer = None
        self._work.put(None)
        if threading.current_thread() is not self._thread:  # the garbage collector runs anywhere
            self._thread.join()

    def _run(self) -> None:
        # Trio shuffles the tasks that are ready. These are its hooks for making that repeatable.
        trio._core._run._ALLOW_DETERMINISTIC_SCHEDULING = True  # type: ignore[misc]
        trio._core._run._r = _shuffler  # type: ignore[assignment]
        _shuffler.seed(self._seed)
        self._results.put(outcome.capture(lambda: trio.run(self._serve, clock=self.clock)))

    async def _serve(self) -> None:
        async with trio.open_nursery() as self.tasks:
            await self.clock.run_until(lambda: True, math.inf)  # trio's own tasks start
            while work := self._work.get():  # blocks every task, and so the clock
                self._results.put(await outcome.acapture(work))
                del work  # or a pool that nobody holds any more would never be cleaned up
            self.tasks.cancel_scope.cancel()
