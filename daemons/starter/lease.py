"""The job lease on the starter's side: renewing it, and ending the claim when it expires."""

import trio

from minicondor.classad import ClassAd
from minicondor.config import Config
from minicondor.wire.claims import RenewLease
from minicondor.wire.message import Refused

from ..execute.leases import UNUSED_CLAIM_LEASE, lease_duration
from ..host.interface import Host
from ..rpc.session import Session
from ..tasks import Notifier, background_tasks
from .shadow_connection import ShadowConnection


class Lease:
    def __init__(self, host: Host, config: Config, shadow: ShadowConnection) -> None:
        self._host = host
        self._config = config
        self._shadow = shadow
        self._duration = UNUSED_CLAIM_LEASE
        self._renewed_at = trio.current_time()
        self._confirmed = False
        self._refusal: str | None = None
        self._changed = Notifier()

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
        await self._send_keep_alive()

    async def keep_until_expired(self) -> str:
        """Renew the lease and send keep-alives. Returns why the lease ended."""
        async with background_tasks(self._keep_renewing):
            while not self._refusal and self._time_left() > 0:
                await self._send_keep_alive()
                expiry = self._expiry
                pause = self._config.real("NOT_RESPONDING_TIMEOUT") / 3
                with trio.move_on_after(max(0, min(pause, self._time_left(), self._duration / 3))):
                    await self._changed.until(lambda: self._refusal or self._expiry != expiry)  # noqa: B023
        return self._refusal or f"no word from the schedd for {self._duration:.0f} s"

    async def _send_keep_alive(self) -> None:
        await self._host.families.set_deadline(self._expiry)
        # Never beyond the lease: if we hang, the startd ends the job before it can run elsewhere.
        timeout = self._config.real("NOT_RESPONDING_TIMEOUT")
        await self._host.processes.keep_alive(min(timeout, self._time_left()))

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

    @property
    def _expiry(self) -> float:
        return self._renewed_at + self._duration

    def _time_left(self) -> float:
        return self._expiry - trio.current_time()


async def _renew(shadow: Session) -> float:
    asked = trio.current_time()
    await shadow.call(RenewLease())
    return asked
