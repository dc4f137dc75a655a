"""How long a starter may go on without word from the schedd."""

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
        self._since = trio.current_time()
        self._confirmed = False
        self._why_over: str | None = None
        self._changed = Notifier()

    def cover(self, job: ClassAd, slot: ClassAd) -> None:
        """Take on the duration that this job asks for."""
        duration = lease_duration(job, self._config, slot)
        if duration != self._duration:
            if not self._is_fresh(duration):
                self._since, self._confirmed = trio.current_time(), False
            self._duration = duration
            self._changed.notify()

    async def confirmed(self) -> None:
        """Wait until a job may start. Its RunJob may have been long on its way."""
        await self._changed.until(lambda: self._confirmed and self._time_left() > 0)
        await self._promise()

    async def hold(self) -> str:
        """Keep the lease, and our keep-alives, going. Returns why that has ended."""
        async with background_tasks(self._keep_renewing):
            while not self._why_over and self._time_left() > 0:
                await self._promise()
                end = self._end
                pause = self._config.real("NOT_RESPONDING_TIMEOUT") / 3
                with trio.move_on_after(max(0, min(pause, self._time_left(), self._duration / 3))):
                    await self._changed.until(lambda: self._why_over or self._end != end)  # noqa: B023
        return self._why_over or f"no word from the schedd for {self._duration:.0f} s"

    async def _promise(self) -> None:
        await self._host.families.set_deadline(self._end)
        # Never beyond the lease: if we hang, the startd ends the job before it can run elsewhere.
        timeout = self._config.real("NOT_RESPONDING_TIMEOUT")
        await self._host.processes.keep_alive(min(timeout, self._time_left()))

    async def _keep_renewing(self) -> None:
        while True:
            try:
                self._since = await self._shadow.persist(_renew)
            except Refused as refusal:
                self._why_over = str(refusal)
                self._changed.notify()
                return
            self._confirmed = True
            self._changed.notify()
            while self._is_fresh(terms := self._duration):
                with trio.move_on_at(self._since + terms / 3):
                    await self._changed.until(
                        lambda: self._duration != terms or not self._confirmed
                    )

    def _is_fresh(self, duration: float) -> bool:
        return self._confirmed and trio.current_time() < self._since + duration / 3

    @property
    def _end(self) -> float:
        return self._since + self._duration

    def _time_left(self) -> float:
        return self._end - trio.current_time()


async def _renew(shadow: Session) -> float:
    asked = trio.current_time()
    await shadow.call(RenewLease())
    return asked
