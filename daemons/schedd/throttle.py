"""Pauses between job starts: JOB_START_COUNT, JOB_START_DELAY and `next_job_start_delay`."""

import math

import trio

from minicondor.classad import ClassAd
from minicondor.config import Config


class StartThrottle:
    def __init__(self, config: Config) -> None:
        self._count = max(1, config.integer("JOB_START_COUNT"))
        self._delay = config.real("JOB_START_DELAY")
        self._burst_time = -math.inf
        self._burst_size = 0
        self._not_before: dict[str, float] = {}

    async def wait_turn(self, job: ClassAd) -> None:
        # A job's own delay holds back only its owner's others.
        owner, now = job.text("Owner", ""), trio.current_time()
        turn = max(now, self._not_before.get(owner, now))
        self._not_before[owner] = turn + max(0, job.real("NextJobStartDelay", 0))
        if turn > now:
            await trio.sleep_until(turn)
        if self._delay > 0:
            now = trio.current_time()
            if self._burst_size == self._count or now >= self._burst_time + self._delay:
                self._burst_time, self._burst_size = max(now, self._burst_time + self._delay), 0
            self._burst_size += 1
            await trio.sleep_until(self._burst_time)
