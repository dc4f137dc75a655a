"""Telling the user which jobs a stopping pool still waits for."""

import contextlib
import math
import os
import sys
import threading
import time

from minicondor.config import PoolFolder, load_config
from minicondor.errors import MinicondorError

FIRST_REPORT_DELAY = 1.5
REPORT_INTERVAL = 5.0
SCHEDD_TIMEOUT = 2.0
MAX_JOBS_NAMED = 5


class StopProgress:
    """Prints the jobs that `stop_pool` waits for. Call it with the number of starters."""

    def __init__(self, pool: PoolFolder, shortcut: str = "`minicondor down --fast`") -> None:
        self._pool = pool
        self._shortcut = shortcut
        self._next_report = time.monotonic() + FIRST_REPORT_DELAY
        self._reported = math.inf

    def __call__(self, starters: int) -> None:
        if not 0 < starters < self._reported or time.monotonic() < self._next_report:
            return
        names: list[str] = []
        # In a thread, so that a hung schedd cannot keep the pool from stopping.
        query = threading.Thread(target=self._name_jobs, args=[names], daemon=True)
        query.start()
        query.join(SCHEDD_TIMEOUT)
        jobs = "1 job" if starters == 1 else f"{starters} jobs"
        which = f": {', '.join(names)}{', ...' * (starters > len(names))}" if names else "."
        text = f"Waiting for {jobs} to stop{which}"
        if self._reported == math.inf:
            text += "\nA job has its job_max_vacate_time to exit, and at most MachineMaxVacateTime."
            text += f" {self._shortcut} kills it now."
        with contextlib.suppress(OSError):  # the terminal may be gone
            print(text, file=sys.stderr)
        self._reported, self._next_report = starters, time.monotonic() + REPORT_INTERVAL

    def _name_jobs(self, names: list[str]) -> None:
        """A host that has no schedd can only count them."""
        from minicondor.classad import quote
        from minicondor.htcondor.schedd import Schedd
        from minicondor.model.jobs import id_of

        schedd = Schedd(pool=self._pool)
        schedd.peer.restart_timeout = 0
        with contextlib.suppress(MinicondorError):
            host = quote(load_config(self._pool).text("FULL_HOSTNAME"))
            here = f"JobUniverse != 5 || splitSlotName(RemoteHost)[1] == {host}"
            active = f"member(JobStatus, {{2, 6, 7}}) && GridAttempt is undefined && ({here})"
            for ad in schedd.query(active, ["ClusterId", "ProcId", "Cmd"], limit=MAX_JOBS_NAMED):
                names.append(f"{id_of(ad)} {os.path.basename(ad.text('Cmd', ''))!r}")
