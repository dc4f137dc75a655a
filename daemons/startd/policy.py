"""The machine's policy: from a slot's ad, its job's and the time, the slot's next phase."""

import math
from typing import NamedTuple

from minicondor.classad import ClassAd, World
from minicondor.wire.admin_commands import Pace

from .states import StateActivity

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

    def holds(self, knob: str) -> bool:
        return self.slot.boolean(knob, False, target=self.job, world=self.world)

    def seconds(self, of_machine: str, of_job: str) -> float:
        """A job may lower the time that the machine allows, but not raise it."""
        most = self.slot.real(of_machine, 0, target=self.job, world=self.world)
        return max(0, min(most, self.job.real(of_job, most, target=self.slot, world=self.world)))

    @property
    def vacate_time(self) -> float:
        wanted = self.holds("WANT_VACATE")
        return self.seconds("MachineMaxVacateTime", "JobMaxVacateTime") if wanted else 0

    def grace(self, pressure: EvictionRequest, ran_for: float) -> float:
        """Seconds until the soft kill, which comes one vacate time before retirement ends."""
        if pressure.pace is Pace.GRACEFUL:
            retirement = self.seconds("MaxJobRetirementTime", "MaxJobRetirementTime")
            return max(0, retirement - ran_for - self.vacate_time)
        return math.inf if pressure.pace is Pace.PEACEFUL else 0

    def most_urgent(
        self, pressures: list[EvictionRequest], ran_for: float
    ) -> EvictionRequest | None:
        def urgency(pressure: EvictionRequest) -> tuple[float, bool]:
            return self.grace(pressure, ran_for), pressure.pace is not Pace.FAST

        return min(pressures, key=urgency, default=None)

    def wants_suspension(self, suspended: bool) -> bool:
        if suspended:
            return not self.holds("CONTINUE")
        return self.holds("WANT_SUSPEND") and self.holds("SUSPEND")

    def eviction(self, suspended: bool) -> EvictionRequest | None:
        """A job that would rather be suspended is preempted only once it has been."""
        if (self.holds("WANT_SUSPEND") and not suspended) or not self.holds("PREEMPT"):
            return None
        if not self.holds("WANT_HOLD"):
            return EvictionRequest("the machine's PREEMPT expression became true", Pace.GRACEFUL)
        slot, job, world = self
        reason = slot.text("WANT_HOLD_REASON", target=job, world=world)
        subcode = slot.integer("WANT_HOLD_SUBCODE", 0, target=job, world=world)
        return EvictionRequest(
            reason or "the machine's WANT_HOLD became true", Pace.GRACEFUL, subcode
        )


def next_free_phase(
    phase: StateActivity, *, draining: bool, host_is_empty: bool, withheld: bool
) -> StateActivity:
    """One step for a slot with no claim."""
    if draining:
        arrived = phase is StateActivity.DRAINED or (
            phase is StateActivity.DRAINING and host_is_empty
        )
        return StateActivity.DRAINED if arrived else StateActivity.DRAINING
    return (
        StateActivity.OWNER
        if withheld and phase in (StateActivity.OWNER, StateActivity.UNCLAIMED)
        else StateActivity.UNCLAIMED
    )


def next_claimed_phase(
    phase: StateActivity,
    tenancy: JobOnSlot | None,
    pressure: EvictionRequest | None,
    *,
    suspended: bool,
    ran_for: float,
    in_phase_for: float,
) -> StateActivity:
    """One step for a claimed slot."""
    if phase is StateActivity.KILLING:
        return phase
    if tenancy is None:
        return phase if phase is StateActivity.VACATING else StateActivity.CLAIMED
    at_once = pressure is not None and pressure.pace is Pace.FAST
    if phase is StateActivity.VACATING:
        overdue = at_once or in_phase_for >= tenancy.vacate_time or tenancy.holds("KILL")
        return StateActivity.KILLING if overdue else phase
    if phase is StateActivity.CLAIMED:
        return StateActivity.BUSY
    if pressure and tenancy.grace(pressure, ran_for) <= 0:
        if phase is not StateActivity.RETIRING:
            return StateActivity.RETIRING
        return (
            StateActivity.VACATING
            if tenancy.holds("WANT_VACATE") and not at_once
            else StateActivity.KILLING
        )
    if suspended:
        return StateActivity.SUSPENDED
    return (
        StateActivity.RETIRING
        if pressure and phase is not StateActivity.SUSPENDED
        else StateActivity.BUSY
    )
