"""The machine's policy: evaluating PREEMPT, SUSPEND, the retirement time and the vacate time."""

import math
from collections.abc import Iterable
from typing import NamedTuple

from minicondor.classad import ClassAd, World
from minicondor.wire.admin_commands import Pace

KNOBS = {
    "Start": "START",
    "Rank": "RANK",
    "IsOwner": "IS_OWNER",
    "SlotWeight": "SLOT_WEIGHT",
    "MaxJobRetirementTime": "MAXJOBRETIREMENTTIME",
    "MachineMaxVacateTime": "MachineMaxVacateTime",
}
"""The attributes of every slot's ad that come from knobs."""
PRIVATE_KNOBS = (
    *("WANT_SUSPEND", "SUSPEND", "CONTINUE", "PREEMPT", "WANT_VACATE", "KILL"),
    *("WANT_HOLD", "WANT_HOLD_REASON", "WANT_HOLD_SUBCODE"),
)
"""These are in the ad only while policy is evaluated."""


class EvictionRequest(NamedTuple):
    """A reason for a job to leave its slot."""

    reason: str
    pace: Pace
    hold_subcode: int | None = None


class JobOnSlot(NamedTuple):
    """A job on a slot, as policy sees it."""

    slot: ClassAd
    job: ClassAd
    world: World

    def is_true(self, knob: str) -> bool:
        return self.slot.boolean(knob, False, target=self.job, world=self.world)

    def seconds(self, of_machine: str, of_job: str) -> float:
        """A job may lower the time that the machine allows, but not raise it."""
        limit = self.slot.real(of_machine, 0, target=self.job, world=self.world)
        return max(0, min(limit, self.job.real(of_job, limit, target=self.slot, world=self.world)))

    @property
    def vacate_time(self) -> float:
        wanted = self.is_true("WANT_VACATE")
        return self.seconds("MachineMaxVacateTime", "JobMaxVacateTime") if wanted else 0

    def retirement_left(self, pace: Pace, run_time: float) -> float:
        """Seconds until the soft kill, which comes one vacate time before retirement ends."""
        if pace is Pace.GRACEFUL:
            retirement = self.seconds("MaxJobRetirementTime", "MaxJobRetirementTime")
            return max(0, retirement - run_time - self.vacate_time)
        return math.inf if pace is Pace.PEACEFUL else 0

    def most_urgent(
        self, requests: Iterable[EvictionRequest], run_time: float
    ) -> EvictionRequest | None:
        def urgency(request: EvictionRequest) -> tuple[float, bool]:
            return self.retirement_left(request.pace, run_time), request.pace is not Pace.FAST

        return min(requests, key=urgency, default=None)

    def wants_suspension(self, suspended: bool) -> bool:
        if suspended:
            return not self.is_true("CONTINUE")
        return self.is_true("WANT_SUSPEND") and self.is_true("SUSPEND")

    def eviction(self, suspended: bool) -> EvictionRequest | None:
        """A job that would rather be suspended is preempted only once it has been."""
        if (self.is_true("WANT_SUSPEND") and not suspended) or not self.is_true("PREEMPT"):
            return None
        if not self.is_true("WANT_HOLD"):
            return EvictionRequest("the machine's PREEMPT expression became true", Pace.GRACEFUL)
        slot, job, world = self
        reason = slot.text("WANT_HOLD_REASON", target=job, world=world)
        subcode = slot.integer("WANT_HOLD_SUBCODE", 0, target=job, world=world)
        return EvictionRequest(
            reason or "the machine's WANT_HOLD became true", Pace.GRACEFUL, subcode
        )
