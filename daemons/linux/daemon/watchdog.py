"""A starter's parent. It keeps the exit status of a dead starter's jobs, and enforces their leases.

The starter normally ends a job whose lease has expired, or else its startd does. This is for when
both are dead or frozen, so it needs nothing from either: it reads each lease from the claim's
journal, which the starter updates with each renewal. A starter's death alone kills no job.
"""

import contextlib
import math
import os
import select
import signal
import socket
import time
from collections.abc import Callable

import trio

from minicondor.config import Config, PoolFolder
from minicondor.config.process_records import ProcessRecord, find_process, record_path

from ...execute.leases import WATCHDOG_GRACE
from ..disk import RealDisk
from ..jobs.adoption import save_exit
from ..jobs.child_process import status_of
from ..jobs.claim_file import ClaimFile, JobRecord
from ..jobs.process_families import RealProcessFamilies, watchdog_name
from ..jobs.process_trackers import become_subreaper, kill_descendants
from ..jobs.procfs import stat_of, tag_of
from ..processes import RECORD_CHECK_INTERVAL, set_title
from .log import RealLog


def fork_under_watchdog(
    pool: PoolFolder, name: str, config: Config, spawning: socket.socket | None
) -> None:
    """Returns in a child, which is to become `name`. This process stays as its watchdog."""
    own_name = f"{watchdog_name(name)}.{os.getpid()}"
    record = ProcessRecord(pool, own_name)
    inherits_orphans = become_subreaper()
    if not (starter := os.fork()):
        return
    if spawning:
        spawning.close()
    os.setsid()
    set_title(own_name, pool)
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGUSR1):
        signal.signal(number, signal.SIG_IGN)
    _Watchdog(pool, name, config, starter, inherits_orphans).run(record)
    record_path(pool, own_name).unlink(missing_ok=True)
    os._exit(0)


class _Watchdog:
    def __init__(
        self, pool: PoolFolder, name: str, config: Config, starter: int, inherits_orphans: bool
    ) -> None:
        self._pool = pool
        self._name = name
        self._config = config
        self._starter: int | None = starter
        self._inherits_orphans = inherits_orphans
        self._families = RealProcessFamilies(pool, name, config, RealDisk())
        self._expiries: dict[str, float] = {}
        self._expired: set[str] = set()

    def run(self, record: ProcessRecord) -> None:
        sleep, next_check = _sleep_until_a_child_ends(), 0.0
        while self._reap() or self._may_run_elsewhere():
            if time.monotonic() >= next_check:
                if not record.is_deleted():
                    self._enforce_leases()
                # If the pool's folder is deleted, a live starter ends its jobs in order.
                elif not self._starter or self._next_expiry() <= time.monotonic():
                    trio.run(kill_descendants, os.getpid())
                    return
                next_check = min(self._next_expiry(), time.monotonic() + RECORD_CHECK_INTERVAL)
            sleep(max(0, next_check - time.monotonic()))

    def _reap(self) -> bool:
        """Whether any child is left."""
        try:
            while pid := self._next_ended():
                with contextlib.suppress(ChildProcessError):
                    os.waitpid(pid, 0)
                if pid == self._starter:
                    self._starter = None
        except ChildProcessError:
            return False
        return True

    def _next_ended(self) -> int:
        if not self._inherits_orphans:
            return os.waitpid(-1, os.WNOHANG)[0]
        if not (ended := os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)):
            return 0
        pid, starter = ended.si_pid, self._starter and stat_of(self._starter)
        is_orphaned = pid != self._starter and (not starter or starter.is_exiting)
        if is_orphaned and (stat := stat_of(pid)) and stat.session == pid:
            job = JobRecord(tag_of(pid), pid, stat.started, status_of(ended))
            save_exit(self._families.folder, job)
        return pid

    def _may_run_elsewhere(self) -> bool:
        """Whether a claim may have processes that are not our descendants."""
        claims = set(self._families.claims_of(self._name)) - self._expired
        return any(not self._inherits_orphans or self._families.has_container(c) for c in claims)

    def _next_expiry(self) -> float:
        return min(self._expiries.values(), default=math.inf) + WATCHDOG_GRACE

    def _enforce_leases(self) -> None:
        families, now = self._families, time.monotonic()
        claims = set(families.claims_of(self._name)) - self._expired
        journals = [families.journal(self._name, claim) for claim in claims]
        self._expiries = {journal.claim: journal.expiry() for journal in journals}
        if expired := [j for j in journals if self._expiries[j.claim] + WATCHDOG_GRACE <= now]:
            for journal in expired:
                del self._expiries[journal.claim]
            if used := [journal for journal in expired if not journal.is_unused()]:
                self._expired.update(journal.claim for journal in used)
                self._kill(used)

    def _kill(self, expired: list[ClaimFile]) -> None:
        # A starter that has let a lease pass is frozen. It must not wake and start the job.
        if any(map(ClaimFile.has_entries, expired)) and (
            starter := find_process(self._pool, self._name)
        ):
            with contextlib.suppress(ProcessLookupError):
                os.kill(starter.pid, signal.SIGKILL)
        with contextlib.suppress(OSError):
            claims = ", ".join(journal.claim for journal in expired)
            text = f"the lease of claim {claims} is over; its watchdog killed the job"
            RealLog(self._name, self._config).info(text)

        async def kill_claims() -> None:
            async with trio.open_nursery() as tasks:
                for journal in expired:
                    journal.invalidate()
                    tasks.start_soon(self._families.for_claim(journal).kill_all)

        try:  # in a child, since a process that will not die must not delay other leases
            if os.fork():
                return
        except OSError:
            trio.run(kill_claims)
            return
        try:
            signal.set_wakeup_fd(-1)
            trio.run(kill_claims)
        finally:
            os._exit(0)


def _sleep_until_a_child_ends() -> Callable[[float], None]:
    """Gives a `sleep` that SIGCHLD cuts short, even one that came just before the call."""
    reading, writing = os.pipe()
    os.set_blocking(writing, False)
    signal.set_wakeup_fd(writing, warn_on_full_buffer=False)
    signal.signal(signal.SIGCHLD, lambda *_: None)

    def sleep(seconds: float) -> None:
        if select.select([reading], [], [], seconds)[0]:
            os.read(reading, 4096)

    return sleep
