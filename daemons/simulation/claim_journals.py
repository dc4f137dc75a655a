"""Claims' journals, kept in their machine's memory, and the watchdog that enforces their leases."""

import errno
import os
from collections.abc import Callable
from dataclasses import dataclass, field

import trio

from ..execute.leases import WATCHDOG_GRACE
from ..host.process_families import SavedClaim
from .disks import DiskFault, current_disk
from .process_state import ProcessState


@dataclass(eq=False)
class StoredJournal:
    first_entry: bytes
    entries: list[bytes]
    deadline: float
    job: object = None
    """The family that `adopt` gives."""
    watchdog: trio.CancelScope = field(default_factory=trio.CancelScope)


Journals = dict[tuple[str, str], StoredJournal]
"""By starter and claim."""


class SimulatedJournal:
    """One process's handle on a journal. `on_expiry` is what the watchdog does."""

    def __init__(
        self,
        journals: Journals,
        starter: str,
        claim: str,
        state: ProcessState,
        on_expiry: Callable[["SimulatedJournal"], None],
    ) -> None:
        self.starter = starter
        self.claim = claim
        self._journals = journals
        self._state = state
        self._on_expiry = on_expiry

    @property
    def stored(self) -> StoredJournal | None:
        return self._journals.get((self.starter, self.claim))

    def create(self, entry: bytes, deadline: float) -> None:
        if _is_disk_full():
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        stored = StoredJournal(entry, [entry], deadline)
        stored.watchdog.deadline = deadline + WATCHDOG_GRACE
        self._journals[self.starter, self.claim] = stored
        trio.lowlevel.spawn_system_task(self._watch, stored)

    def exists(self) -> bool:
        return bool(self.stored)

    def can_resume(self) -> bool:
        stored = self.stored
        return bool(stored and stored.entries and trio.current_time() < stored.deadline)

    def open(self) -> SavedClaim | None:
        stored = self.stored
        return (
            SavedClaim(stored.deadline, [*stored.entries]) if stored and self.can_resume() else None
        )

    def append(self, entry: bytes, *, restart: bool = False) -> None:
        def write(stored: StoredJournal) -> None:
            if is_full or not stored.entries:
                stored.entries.clear()
            else:
                stored.entries[1 if restart else len(stored.entries) :] = [entry]

        is_full = _is_disk_full()
        self._change(write)

    async def set_deadline(self, deadline: float) -> None:
        await self._state.act()
        if stored := self.stored:
            stored.deadline, stored.watchdog.deadline = deadline, deadline + WATCHDOG_GRACE

    def forget_job(self) -> None:
        self._change(lambda stored: setattr(stored, "job", None))

    def invalidate(self) -> None:
        self._change(lambda stored: stored.entries.clear())

    def remove(self) -> None:
        self._change(lambda _: self._journals.pop((self.starter, self.claim)).watchdog.cancel())

    def _change(self, change: Callable[[StoredJournal], None]) -> None:
        def if_it_exists() -> None:
            if stored := self.stored:
                change(stored)

        self._state.act_when_thawed(if_it_exists)

    async def _watch(self, stored: StoredJournal) -> None:
        """It is no task of any daemon, so it outlives them."""
        with stored.watchdog:
            await trio.sleep_forever()
        if self.stored is stored:
            self._on_expiry(self)
            stored.entries.clear()


def _is_disk_full() -> bool:
    return bool((disk := current_disk.get()) and disk.fault is DiskFault.FULL)
