"""Noticing that a stopped run is stuck in blocking work, such as opening a FIFO.

No thread can be interrupted, so the starter then has its supervisor kill it.
"""

import math

import trio

PATIENCE = 3.0
"""Seconds that a step may take to end once it has been cancelled."""


class StallTimer:
    def __init__(self) -> None:
        self._scope = trio.CancelScope()

    @property
    def has_expired(self) -> bool:
        return self._scope.cancelled_caught

    def start(self, seconds: float) -> None:
        self._scope.deadline = min(self._scope.deadline, trio.current_time() + seconds)

    def reset(self) -> None:
        self._scope.deadline = math.inf

    async def expiry(self) -> None:
        with self._scope:
            await trio.sleep_forever()
