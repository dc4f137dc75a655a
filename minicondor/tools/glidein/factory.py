"""The glidein factory: compares the idle jobs with the pilots, and submits or cancels pilots."""

import contextlib
import os
import time
from collections.abc import Callable
from dataclasses import dataclass

from msgspec.structs import replace

from minicondor.classad import ClassAd, quote
from minicondor.errors import MinicondorError
from minicondor.htcondor.collector import AdType, Collector
from minicondor.htcondor.schedd import Schedd
from minicondor.security.identities import pilot_host
from minicondor.tools.glidein.batch_systems import HTCondor, PilotJob, Slurm, State
from minicondor.tools.glidein.demand import Size, pilots_wanted
from minicondor.tools.glidein.pilot_config import PilotConfig
from minicondor.wire.credentials import FetchToken

MAX_PENDING_TIME = 4 * 3600
"""Seconds that a pilot may be pending. Its token lasts for that and its own time together."""
CANCEL_DELAY = 5
"""Seconds that a pending pilot must be surplus before it loses its place in the queue.

The collector lags the schedd, so a slot still seems free just after its job has left the idle ones.
"""
MAX_FAILURES = 3
MAX_JOBS_EXAMINED = 2000
_TIME_DIGITS = 8


class PilotFailure(MinicondorError):
    """Several pilots in a row failed to join, so the factory stops."""


@dataclass(frozen=True)
class PilotLimits:
    pilots: int
    pending: int
    spare_cores: int


class Factory:
    def __init__(
        self,
        schedd: Schedd,
        collector: Collector,
        owner: str,
        batch: Slurm | HTCondor,
        config: PilotConfig,
        command: str,
        limits: PilotLimits,
        log: Callable[[str], None],
    ) -> None:
        self._schedd = schedd
        self._collector = collector
        self._batch = batch
        self._config = config
        assert config.allocation
        self._size = config.allocation
        self._command = command
        self._limits = limits
        self._log = log
        self._owner = owner
        self._own_jobs = f"User == {quote(owner)} && JobUniverse == 5"
        self._example: ClassAd | None = None
        self._has_joined: dict[str, bool] = {}
        self._surplus_since: dict[str, float] = {}
        self._failures = 0

    def adjust(self) -> None:
        queued, slots = self._batch.pilots(), self._collector.query(AdType.Slot)
        self._update_pilots(queued, slots)
        pending = sorted(id for id in queued if queued[id].state is State.PENDING)
        coming = sum(not self._has_joined[id] for id in queued)
        wanted, limits = self._wanted(slots), self._limits
        surplus, now = pending[::-1][: max(0, coming - wanted)], time.monotonic()
        self._surplus_since = {id: self._surplus_since.get(id, now) for id in surplus}
        for id, since in self._surplus_since.items():
            if now - since >= CANCEL_DELAY:
                self._cancel(id, queued[id], "it is not needed")
        room = min(limits.pilots - len(queued), limits.pending - len(pending))
        for _ in range(min(wanted - coming, room)):
            self._submit_pilot()

    def has_work(self) -> bool:
        """Whether a job is idle or running, or a DAG may yet submit one."""
        active = f"User == {quote(self._owner)} && (JobStatus == 1 || JobStatus == 2)"
        return bool(self._schedd.query(active, ["JobStatus"], limit=1))

    def cancel_pending(self) -> None:
        for id, pilot in self._batch.pilots().items():
            if pilot.state is not State.RUNNING:
                self._cancel(id, pilot, "the factory is stopping")

    def _wanted(self, slots: list[ClassAd]) -> int:
        names = ["Requirements", *(f"Request{name}" for name in Size._fields)]
        names += sorted({name for slot in slots for name in slot.references(["Requirements"])})
        jobs = self._schedd.query(
            f"{self._own_jobs} && JobStatus == 1", names, limit=MAX_JOBS_EXAMINED
        )
        free = [
            slot
            for slot in slots
            if slot.text("State") == "Unclaimed"
            and slot.text("PilotOwner", self._owner) == self._owner
            and not slot.boolean("Offline")
        ]
        size, limits = self._size, self._limits
        pilot = Size(size.cpus, size.memory, size.disk * 1024, size.gpus)
        return pilots_wanted(jobs, free, pilot, self._example, limits.spare_cores, limits.pilots)

    def _update_pilots(self, queued: dict[str, PilotJob], slots: list[ClassAd]) -> None:
        listed = {slot.text("Machine"): slot for slot in slots if slot.boolean("PartitionableSlot")}
        for id, pilot in list(queued.items()):
            if not self._has_joined.setdefault(id, False) and pilot_host(id) in listed:
                self._has_joined[id], self._failures = True, 0
                self._batch.remove_script(id)
                self._example = listed[pilot_host(id)]
                self._log(f"pilot {id} has joined, on {self._example.text('PilotHost')}")
            elif pilot.state is State.HELD:
                self._log(f"pilot {id} is on hold there, as job {pilot.job}")
                self._batch.cancel(queued.pop(id))
            elif pilot.state is State.PENDING and time.time() - _submit_time(id) > MAX_PENDING_TIME:
                self._cancel(id, queued.pop(id), "its token would not last")
        for id in [id for id in self._has_joined if id not in queued]:
            self._batch.remove_script(id)
            if self._has_joined.pop(id):
                self._log(f"pilot {id} has left")
                continue
            self._failures += 1
            self._log(f"pilot {id} ended without joining; see {self._batch.log(id)}")
            if self._failures >= MAX_FAILURES:
                log_tail = ""
                with contextlib.suppress(OSError):
                    log_tail = self._batch.log(id).read_text(errors="replace")[-1000:].strip()
                raise PilotFailure(f"{self._failures} pilots in a row did not join\n{log_tail}")

    def _submit_pilot(self) -> None:
        id, size = f"{int(time.time()):x}{os.urandom(3).hex()}", self._size
        issued = self._schedd.peer.call(
            FetchToken(lifetime=MAX_PENDING_TIME + size.seconds, pilot=id)
        )
        config = replace(self._config, token=issued.token.value.decode())
        try:
            self._batch.submit(id, config.script(self._command), size)
        except MinicondorError:
            self._batch.remove_script(id)
            raise
        self._has_joined[id] = False
        self._log(f"pilot {id} is submitted")

    def _cancel(self, id: str, pilot: PilotJob, why: str) -> None:
        with contextlib.suppress(MinicondorError):  # it has started, or the next round sees it
            self._batch.cancel(pilot)
            self._batch.remove_script(id)
            self._has_joined.pop(id, None)
            self._log(f"pilot {id} is cancelled: {why}")


def _submit_time(id: str) -> int:
    try:
        return int(id[:_TIME_DIGITS], 16)
    except ValueError:
        return 0
