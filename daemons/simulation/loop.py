"""A trio run on a virtual clock that moves only while blocking code waits for it.

It has a thread of its own, but the two threads take turns, so nothing depends on their timing.
"""

import queue
import threading
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

import outcome
import trio
import trio.testing

T = TypeVar("T")


class Loop:
    tasks: trio.Nursery

    def __init__(self, seed: int) -> None:
        self.clock = trio.testing.MockClock(autojump_threshold=0)
        self._seed = seed
        self._has_pending_result = False
        self._work: queue.SimpleQueue[Callable[[], Awaitable[Any]] | None] = queue.SimpleQueue()
        self._results: queue.SimpleQueue[outcome.Outcome[Any]] = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def run(self, work: Callable[[], Awaitable[T]]) -> T:
        if not self._thread.is_alive():
            raise RuntimeError("this simulation has been stopped")
        if self._has_pending_result:  # a wait was interrupted, by Ctrl-C or a test's time limit
            self._results.get()
        self._work.put(work)
        self._has_pending_result = True
        answer = self._results.get()
        self._has_pending_result = False
        result: T = answer.unwrap()
        return result

    def call(self, action: Callable[[], T]) -> T:
        async def work() -> T:
            return action()

        return self.run(work)

    def stop(self) -> None:
        self._work.put(None)
        self._thread.join()

    def _run(self) -> None:
        # Trio shuffles the tasks that are ready. This is its hook for making that repeatable.
        trio._core._run._ALLOW_DETERMINISTIC_SCHEDULING = True  # type: ignore[misc]
        trio._core._run._r.seed(self._seed)
        self._results.put(outcome.capture(lambda: trio.run(self._serve, clock=self.clock)))

    async def _serve(self) -> None:
        async with trio.open_nursery() as self.tasks:
            while work := self._work.get():  # blocks every task, and so the clock
                self._results.put(await outcome.acapture(work))
            self.tasks.cancel_scope.cancel()
