"""A schedd that is turned off starts no more jobs, and leaves when the last has stopped."""

from minicondor.config import Config
from minicondor.wire.administration import LeaveBrief, Pace
from minicondor.wire.runs import Stop

from ..core.host import Host
from ..core.leaving import take_leave
from . import lifecycle
from .claims import Claims
from .queue import Queue


async def wind_up(
    host: Host, config: Config, brief: LeaveBrief, queue: Queue, claims: Claims
) -> None:
    claims.closing, pace = True, brief.order.pace
    for claim in claims.held.values():
        if pace is not Pace.PEACEFUL and claim.run and (job := queue.get(claim.run.id.job)):
            lifecycle.order(queue, job, stop=Stop.HARD if pace is Pace.FAST else Stop.SOFT)
    await claims.changed.until(lambda: not claims.held)
    take_leave(host, config)
