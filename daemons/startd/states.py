"""The one table of the ways in which a slot's state and activity may change.

A partitionable slot is never claimed itself. Each claim on it is a dynamic slot, which is born
Claimed/Idle and dissolves where a static one becomes Unclaimed again.
"""

from dataclasses import dataclass
from enum import Enum

from minicondor.model.slots import Activity, State


class Phase(Enum):
    OWNER = State.OWNER, Activity.IDLE
    UNCLAIMED = State.UNCLAIMED, Activity.IDLE
    DRAINING = State.DRAINED, Activity.RETIRING
    DRAINED = State.DRAINED, Activity.IDLE
    CLAIMED = State.CLAIMED, Activity.IDLE
    BUSY = State.CLAIMED, Activity.BUSY
    SUSPENDED = State.CLAIMED, Activity.SUSPENDED
    RETIRING = State.CLAIMED, Activity.RETIRING
    VACATING = State.PREEMPTING, Activity.VACATING
    KILLING = State.PREEMPTING, Activity.KILLING

    def __init__(self, state: State, activity: Activity) -> None:
        self.state = state
        self.activity = activity

    def __str__(self) -> str:
        return f"{self.state}/{self.activity}"


TRANSITIONS: dict[tuple[Phase, Phase], str] = {
    (Phase.UNCLAIMED, Phase.OWNER): "IS_OWNER, or out of order",
    (Phase.OWNER, Phase.UNCLAIMED): "neither any more",
    (Phase.UNCLAIMED, Phase.DRAINING): "drained, or turned off",
    (Phase.OWNER, Phase.DRAINING): "drained, or turned off",
    (Phase.DRAINING, Phase.DRAINED): "the host's last claim ended",
    (Phase.DRAINING, Phase.UNCLAIMED): "the drain was cancelled",
    (Phase.DRAINED, Phase.UNCLAIMED): "the drain was cancelled",
    (Phase.UNCLAIMED, Phase.CLAIMED): "claimed",
    (Phase.CLAIMED, Phase.BUSY): "a job started",
    (Phase.CLAIMED, Phase.UNCLAIMED): "the claim ended",
    (Phase.BUSY, Phase.CLAIMED): "the job ended",
    (Phase.BUSY, Phase.SUSPENDED): "WANT_SUSPEND and SUSPEND, or mc_suspend",
    (Phase.BUSY, Phase.RETIRING): "PREEMPT, a better match, a drain or a reservation",
    (Phase.SUSPENDED, Phase.BUSY): "CONTINUE, or mc_continue",
    (Phase.SUSPENDED, Phase.RETIRING): "it must leave, and has no retirement time left",
    (Phase.SUSPENDED, Phase.CLAIMED): "the job ended",
    (Phase.RETIRING, Phase.BUSY): "the cause went away",
    (Phase.RETIRING, Phase.SUSPENDED): "WANT_SUSPEND and SUSPEND, or mc_suspend",
    (Phase.RETIRING, Phase.VACATING): "retirement is over, and WANT_VACATE",
    (Phase.RETIRING, Phase.KILLING): "retirement is over, and not WANT_VACATE",
    (Phase.RETIRING, Phase.CLAIMED): "the job ended",
    (Phase.VACATING, Phase.KILLING): "KILL, or the vacate time is over",
    (Phase.VACATING, Phase.UNCLAIMED): "the claim ended",
    (Phase.KILLING, Phase.UNCLAIMED): "the claim ended",
}


@dataclass
class Standing:
    """Where one slot is in that table, and since when."""

    phase: Phase
    state_since: float
    activity_since: float

    def move(self, to: Phase, now: float) -> None:
        assert (self.phase, to) in TRANSITIONS, f"no slot goes from {self.phase} to {to}"
        if to.state is not self.phase.state:
            self.state_since = now
        self.phase, self.activity_since = to, now

    def attributes(self) -> dict[str, object]:
        return {
            "State": self.phase.state,
            "Activity": self.phase.activity,
            "EnteredCurrentState": int(self.state_since),
            "EnteredCurrentActivity": int(self.activity_since),
        }
