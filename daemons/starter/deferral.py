"""`deferral_time`: holding a job back, with its inputs in place, until its moment."""

import trio

from minicondor.classad import ClassAd
from minicondor.model.jobs import HoldCode

from ..host.interface import Host
from ..host.process_families import CannotStart

LONGEST_SLEEP = 60.0
"""The time of day may be set while we wait."""


async def wait_for_deferral_time(host: Host, job: ClassAd) -> None:
    if "DeferralTime" not in job:
        return
    code, due = HoldCode.MISSED_DEFERRED_EXECUTION_TIME, job.real("DeferralTime", world=host.world)
    if due is None:
        raise CannotStart(code, 0, "deferral_time is not a time; give it in seconds since 1970")
    if (late := int(host.now()) - due) > job.real("DeferralWindow", 0, world=host.world):
        reason = f"Job missed deferred execution time by {late:.0f} s; widen deferral_window"
        raise CannotStart(code, 0, reason)
    while (left := due - host.now()) > 0:
        await trio.sleep(min(max(left, 0.001), LONGEST_SLEEP))
