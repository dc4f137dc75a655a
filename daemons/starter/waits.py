"""The delays around a job: its deferral time, and the check for a host shutdown after its exit."""

import signal

import trio

from minicondor.classad import ClassAd
from minicondor.model.jobs import HoldCode
from minicondor.wire.runs import Exited

from ..host.interface import Host
from ..host.process_families import CannotStart

MAX_SLEEP = 60.0
"""Seconds between checks of the time of day, which may be set during a deferral."""
SHUTDOWN_SIGNALS = (signal.SIGTERM, signal.SIGHUP, signal.SIGINT, signal.SIGKILL)
MAX_SHUTDOWN_WAIT = 2.0
MIN_SHUTDOWN_WAIT = 0.5
WAIT_PER_SECOND_RUN = 0.05


async def wait_for_deferral_time(host: Host, job: ClassAd) -> None:
    """Hold the job back, with its inputs in place, until its `deferral_time`."""
    if "DeferralTime" not in job:
        return
    code, due = HoldCode.MISSED_DEFERRED_EXECUTION_TIME, job.real("DeferralTime", world=host.world)
    if due is None:
        raise CannotStart(code, 0, "deferral_time is not a time; give it in seconds since 1970")
    if (late := int(host.now()) - due) > job.real("DeferralWindow", 0, world=host.world):
        reason = f"Job missed deferred execution time by {late:.0f} s; widen deferral_window"
        raise CannotStart(code, 0, reason)
    while (left := due - host.now()) > 0:
        await trio.sleep(min(max(left, 0.001), MAX_SLEEP))


def shutdown_wait(exited: Exited, seconds_run: float, *, handles_sigterm: bool) -> float:
    """Seconds to wait for a stop request before accepting that the job ended by itself.

    A host's shutdown signals every process in no fixed order, so it may end the job before the
    starter is asked to stop. A job that handles SIGTERM may answer it with any exit code.
    """
    if exited.shell_status - 128 in SHUTDOWN_SIGNALS:
        return MAX_SHUTDOWN_WAIT
    if handles_sigterm:
        return min(MAX_SHUTDOWN_WAIT, MIN_SHUTDOWN_WAIT + WAIT_PER_SECOND_RUN * seconds_run)
    return 0
