"""What a run tells its schedd: numbered updates while it lasts, then the final report."""

from typing import Any

import trio

from minicondor.classad import ClassAd
from minicondor.wire.runs import Milestone, Note, Progress, RunEnded, RunId

from ..host.interface import Host
from ..host.process_families import Usage
from ..rpc.session import Exchange
from ..tasks import Notifier
from .journal import Journal
from .run_control import RunControl

BATCH_DELAY = 0.03
"""Seconds that an update waits for others, so a very short job is reported in one message."""
MAX_UNSENT = 200
"""A job whose chirp calls are this many updates ahead of its schedd must wait."""
_REPEATABLE = (
    *(Milestone.UPDATE, Milestone.SUSPENDED, Milestone.CONTINUED, Milestone.REMARK),
    *(Milestone.WARNING, Milestone.CHECKPOINT_STARTED, Milestone.CHECKPOINT_SAVED),
)


class RunReporter:
    """Keeps every update, so that a schedd that reconnects can get the ones it missed."""

    def __init__(
        self, host: Host, run: RunId, control: RunControl, journal: Journal, changed: Notifier
    ) -> None:
        self.updates: list[Note] = []
        self.ad_changes = 0
        self.report: RunEnded | None = None
        self._host = host
        self._run = run
        self._control = control
        self._changed = changed
        self._journal = journal
        self._sent = 0
        self._reached: set[Milestone] = set()

    def update(
        self, milestone: Milestone, changes: dict[str, Any] | None = None, text: str = ""
    ) -> None:
        """A milestone that comes once in a run is not repeated by a starter that redoes a step."""
        if milestone in _REPEATABLE or milestone not in self._reached:
            attributes = ClassAd(changes) if changes else None
            note = Note(len(self.updates) + 1, milestone, self._host.now(), attributes, text)
            self._journal.add(note)
            self.restore(note)
            self._changed.notify()

    def restore(self, note: Note) -> None:
        if note.attributes is not None:
            self._control.ad.update(note.attributes)
            self.ad_changes += 1
        self._reached.add(note.milestone)
        self.updates.append(note)

    def finish(self, report: RunEnded) -> None:
        self._journal.add(report)
        self.report = report
        self._changed.notify()

    async def wait_for_room(self) -> None:
        await self._changed.until(
            lambda: len(self.updates) - self._sent < MAX_UNSENT or self.report
        )

    async def send(self, schedd: Exchange[Any], seen: int) -> RunEnded:
        """Send the updates after the first `seen` as they come, and return the final report."""
        self._sent = seen
        while True:
            await self._changed.until(lambda: self.report or len(self.updates) > seen)  # noqa: B023
            with trio.move_on_after(BATCH_DELAY):
                await self._changed.until(lambda: self.report)
            unseen, seen = self.updates[seen:], len(self.updates)
            if report := self.report:
                spent = report.claim_is_spent or self._control.slot_orders.retire
                return RunEnded(self._run, report.ending, report.attributes, unseen, spent)
            await schedd.send(Progress(self._run, unseen))
            self._sent = seen
            self._changed.notify()


def usage_attributes(usage: Usage) -> dict[str, Any]:
    attributes: dict[str, Any] = {
        "RemoteUserCpu": round(usage.user_seconds, 3),
        "RemoteSysCpu": round(usage.system_seconds, 3),
    }
    if peak := usage.peak_memory_kib:
        attributes |= {"ResidentSetSize": peak, "ImageSize": peak, "MemoryUsage": -(-peak // 1024)}
    return attributes
