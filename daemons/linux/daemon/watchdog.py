"""A starter's parent, which kills the claim's processes if they are still there after its lease.

The starter normally does that, or else its startd. This is for when both are dead or frozen, so
it needs nothing from either: it sleeps until the time that its process record gives, which the
starter moves on with each renewal. A starter's death alone kills no job.
"""

import contextlib
import os
import select
import signal
import socket
import time
from collections.abc import Callable

import trio

from minicondor.config import Config, PoolFolder
from minicondor.config.process_records import ProcessRecord, record_path

from ...execute.leases import UNUSED_CLAIM_LEASE, WATCHDOG_GRACE
from ..disk import RealDisk
from ..jobs.process_families import RealProcessFamilies, watchdog_name
from ..jobs.process_trackers import become_subreaper, kill_descendants
from ..processes import RECORD_CHECK_INTERVAL, set_title
from .log import RealLog


def fork_under_watchdog(
    pool: PoolFolder, name: str, config: Config, spawning: socket.socket | None
) -> None:
    """Returns in a child, which is to become `name`. This process stays as its watchdog."""
    try:
        record = ProcessRecord(pool, watchdog_name(name))
    except BlockingIOError:
        return  # the claim has one already
    record.promise(UNUSED_CLAIM_LEASE)
    inherits_orphans = become_subreaper()
    if not (starter := os.fork()):
        return
    if spawning:
        spawning.close()
    os.setsid()
    set_title(watchdog_name(name), pool)
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGUSR1):
        signal.signal(number, signal.SIG_IGN)
    _Watchdog(pool, name, config, starter, inherits_orphans).run()
    os._exit(0)


class _Watchdog:
    def __init__(
        self, pool: PoolFolder, name: str, config: Config, starter: int, inherits_orphans: bool
    ) -> None:
        self._name = name
        self._config = config
        self._starter: int | None = starter
        self._inherits_orphans = inherits_orphans
        self._families = RealProcessFamilies(pool, watchdog_name(name), config, RealDisk())
        self._record = os.open(record_path(pool, watchdog_name(name)), os.O_RDONLY)

    def run(self) -> None:
        sleep = _sleep_until_a_child_ends()
        while self._reap() or self._may_run_elsewhere():
            record = os.fstat(self._record)
            left = record.st_mtime + WATCHDOG_GRACE - time.monotonic()
            # If the pool's folder is deleted, a live starter ends its job in order.
            if left <= 0 or not (record.st_nlink or self._starter):
                trio.run(self._kill_all)
                return
            sleep(min(left, RECORD_CHECK_INTERVAL))

    def _reap(self) -> bool:
        """Whether any child is left."""
        try:
            while pid := os.waitpid(-1, os.WNOHANG)[0]:
                if pid == self._starter:
                    self._starter = None
        except ChildProcessError:
            return False
        return True

    def _may_run_elsewhere(self) -> bool:
        """Whether the claim may have processes that are not our descendants."""
        return not self._inherits_orphans or self._families.has_container(self._name)

    async def _kill_all(self) -> None:
        await kill_descendants(os.getpid())
        await self._families.kill_leftovers(self._name)
        self._reap()
        with contextlib.suppress(OSError):
            RealLog(self._name, self._config).info("the lease is over; its watchdog killed the job")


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
