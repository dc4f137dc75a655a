"""JOB_START_COUNT and JOB_START_DELAY: starting jobs in bursts with pauses between."""

import math

import trio

from minicondor.config import Config


class StartThrottle:
    def __init__(self, config: Config) -> None:
        self._count = max(1, config.integer("JOB_START_COUNT"))
        self._delay = config.real("JOB_START_DELAY")
        self._burst_time = -math.inf
        self._burst_size = 0

    async def wait_turn(self) -> None:
        if self._delay > 0:
            now = trio.current_time()
            if self._burst_size == self._count or now >= self._burst_time + self._delay:
                self._burst_time, self._burst_size = max(now, self._burst_time + self._delay), 0
            self._burst_size += 1
            await trio.sleep_until(self._burst_time)
