"""One task that watches every family that is not running, so that none needs a timer of its own."""

import contextlib
from collections.abc import Callable, Iterator

import trio

MIN_INTERVAL = 1.0
MAX_CHECKS_PER_SECOND = 100


class IdleFamilies:
    def __init__(self) -> None:
        self._watched: dict[trio.CancelScope, Callable[[], bool]] = {}
        self._is_watching = False

    @contextlib.contextmanager
    def until(self, has_run: Callable[[], bool]) -> Iterator[None]:
        """The block is cancelled soon after `has_run` turns true."""
        with trio.CancelScope() as scope:
            self._watched[scope] = has_run
            if not self._is_watching:
                self._is_watching = True
                trio.lowlevel.spawn_system_task(self._watch)
            try:
                yield
            finally:
                del self._watched[scope]

    async def _watch(self) -> None:
        while self._watched:
            await trio.sleep(max(MIN_INTERVAL, len(self._watched) / MAX_CHECKS_PER_SECOND))
            for scope, has_run in self._watched.items():
                if has_run():
                    scope.cancel()
        self._is_watching = False
