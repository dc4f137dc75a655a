"""Telling a job that ended by itself from one that its host's shutdown ended.

A shutdown signals every process, in no fixed order, so the job may end before the starter is asked
to stop. If a signal may have ended it, the starter waits for its own before it believes the result.
"""

import signal

from minicondor.wire.runs import Exited

SHUTDOWN_SIGNALS = (signal.SIGTERM, signal.SIGHUP, signal.SIGINT, signal.SIGKILL)
LONGEST_WAIT = 2.0
SHORTEST_WAIT = 0.5
WAIT_PER_SECOND_RUN = 0.05


def shutdown_wait(exited: Exited, seconds_run: float, *, handles_sigterm: bool) -> float:
    """Seconds to wait. A job that handles SIGTERM may answer it with any exit code."""
    if exited.shell_status - 128 in SHUTDOWN_SIGNALS:
        return LONGEST_WAIT
    if handles_sigterm:
        return min(LONGEST_WAIT, SHORTEST_WAIT + WAIT_PER_SECOND_RUN * seconds_run)
    return 0
