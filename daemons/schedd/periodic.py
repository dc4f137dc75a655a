"""Passing over the queue to apply the jobs' periodic policies."""

from typing import NoReturn

import trio

from minicondor.config import Config
from minicondor.wire.queue import Selection

from .lifecycle import apply_periodic_policy
from .queue import JOBS_PER_TURN, Queue

REST_PER_WORK = 20
"""However long the queue is, the passes take no more than a twentieth of the schedd's time."""


async def enforce_periodic_policy(config: Config, queue: Queue) -> NoReturn:
    interval, took = config.real("PERIODIC_EXPR_INTERVAL"), 0.0
    while True:
        await queue.changed.until(lambda: queue.clusters)
        await trio.sleep(max(interval, REST_PER_WORK * took, 0.1))
        began = trio.current_time()
        for count, job in enumerate(queue.candidates(Selection()), 1):
            try:
                apply_periodic_policy(queue, job)
            except Exception as error:  # or this one job would end every schedd that loads it
                queue.host.log.bug(f"applying the policy of job {job.id}", error)
            if count % JOBS_PER_TURN == 0:
                await trio.lowlevel.checkpoint()
        took = trio.current_time() - began
