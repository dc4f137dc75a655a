"""No more than JOB_START_COUNT job starts in each JOB_START_DELAY."""

import math

import trio

from minicondor.config import Config

from ...tasks import Notifier
from ..state.records import Run


class StartThrottle:
    def __init__(self, config: Config) -> None:
        self._count = max(1, config.integer("JOB_START_COUNT"))
        self._delay = config.real("JOB_START_DELAY")
        self._burst_end = -math.inf
        self._burst_size = 0

    @property
    def is_on(self) -> bool:
        return self._delay > 0

    async def wait_turn(self, run: Run, orders_changed: Notifier) -> None:
        """A run that is told to stop needs no turn, since it will start nothing."""
        while self.is_on and not run.orders.stop:
            if (now := trio.current_time()) >= self._burst_end:
                self._burst_end, self._burst_size = now + self._delay, 0
            if self._burst_size < self._count:
                self._burst_size += 1
                return
            with trio.move_on_at(self._burst_end):
                await orders_changed.wait()
