"""The job lease on the starter's side: renewing it, and ending the claim when it expires.

One lease, of `JobLeaseDuration`, serves as HTCondor's job lease and as its claim lease. The
schedd's end of it is in `schedd/claims/claim_driver.py`. A starter that hangs is killed by
`execute/starter_supervisor.py`; with the startd gone too, `linux/daemon/watchdog.py` ends the job.
"""

from collections.abc import Callable

import trio

from minicondor.classad import ClassAd
from minicondor.config import Config
from minicondor.wire.claims import RenewLease
from minicondor.wire.message import Refused

from ..execute.leases import UNUSED_CLAIM_LEASE, lease_duration
from ..rpc.session import Session
from ..tasks import Notifier, background_tasks
from .journal import Journal
from .shadow_connection import ShadowConnection


class Lease:
    def __init__(
        self,
        config: Config,
        shadow: ShadowConnection,
        journal: Journal,
        on_new_expiry: Callable[[float], None],
    ) -> None:
        self._config = config
        self._shadow = shadow
        self._journal = journal
        self._on_new_expiry = on_new_expiry
        self._duration = UNUSED_CLAIM_LEASE
        if earlier := journal.earlier_run:
            self._duration = lease_duration(earlier.began.request.ad, config, journal.spec.slot)
        self._saved_expiry = journal.lease_expiry
        self._renewed_at = min(trio.current_time(), journal.lease_expiry - self._duration)
        self._confirmed = False
        self._refusal: str | None = None
        self._changed = Notifier()

    @property
    def expiry(self) -> float:
        return self._renewed_at + self._duration

    def set_duration(self, job: ClassAd, slot: ClassAd) -> None:
        """Use this job's lease duration from now on."""
        duration = lease_duration(job, self._config, slot)
        if duration != self._duration:
            if not self._is_fresh(duration):
                self._renewed_at, self._confirmed = trio.current_time(), False
            self._duration = duration
            self._changed.notify()

    async def confirmed(self) -> None:
        """Wait for a valid lease before a job starts, since its RunJob may have been delayed."""
        await self._changed.until(lambda: self._confirmed and self._time_left() > 0)
        await self._save_expiry()

    async def keep_until_expired(self) -> str:
        """Renew the lease, and keep the watchdog informed. Returns why the lease ended."""
        async with background_tasks(self._keep_renewing):
            while not self._refusal and self._time_left() > 0:
                await self._save_expiry()
                with trio.move_on_at(self._saved_expiry):
                    await self._changed.until(
                        lambda: self._refusal or self.expiry != self._saved_expiry
                    )
        return self._refusal or f"no word from the schedd for {self._duration:.0f} s"

    async def _save_expiry(self) -> None:
        self._on_new_expiry(self.expiry)
        while (expiry := self.expiry) != self._saved_expiry:
            await self._journal.file.set_deadline(expiry)
            self._saved_expiry = expiry

    async def _keep_renewing(self) -> None:
        while True:
            try:
                self._renewed_at = await self._shadow.with_reconnect(_renew)
            except Refused as refusal:
                self._refusal = str(refusal)
                self._changed.notify()
                return
            self._confirmed = True
            self._changed.notify()
            while self._is_fresh(duration := self._duration):
                with trio.move_on_at(self._renewed_at + duration / 3):
                    await self._changed.until(
                        lambda: self._duration != duration or not self._confirmed
                    )

    def _is_fresh(self, duration: float) -> bool:
        return self._confirmed and trio.current_time() < self._renewed_at + duration / 3

    def _time_left(self) -> float:
        return self.expiry - trio.current_time()


async def _renew(shadow: Session) -> float:
    asked = trio.current_time()
    await shadow.call(RenewLease())
    return asked
