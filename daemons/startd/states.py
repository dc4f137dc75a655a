"""The one table of the ways in which a slot's state and activity may change.

A partitionable slot is never claimed itself. Each claim on it is a dynamic slot, which is born
Claimed/Idle and dissolves where a static one becomes Unclaimed again.
"""

from dataclasses import dataclass
from enum import Enum

from minicondor.model.slots import Activity, State


class StateActivity(Enum):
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


TRANSITIONS: dict[tuple[StateActivity, StateActivity], str] = {
    (StateActivity.UNCLAIMED, StateActivity.OWNER): "IS_OWNER, or out of order",
    (StateActivity.OWNER, StateActivity.UNCLAIMED): "neither any more",
    (StateActivity.UNCLAIMED, StateActivity.DRAINING): "drained, or turned off",
    (StateActivity.OWNER, StateActivity.DRAINING): "drained, or turned off",
    (StateActivity.DRAINING, StateActivity.DRAINED): "the host's last claim ended",
    (StateActivity.DRAINING, StateActivity.UNCLAIMED): "the drain was cancelled",
    (StateActivity.DRAINED, StateActivity.UNCLAIMED): "the drain was cancelled",
    (StateActivity.UNCLAIMED, StateActivity.CLAIMED): "claimed",
    (StateActivity.CLAIMED, StateActivity.BUSY): "a job started",
    (StateActivity.CLAIMED, StateActivity.UNCLAIMED): "the claim ended",
    (StateActivity.BUSY, StateActivity.CLAIMED): "the job ended",
    (StateActivity.BUSY, StateActivity.SUSPENDED): "WANT_SUSPEND and SUSPEND, or mc_suspend",
    (
        StateActivity.BUSY,
        StateActivity.RETIRING,
    ): "PREEMPT, a better match, a drain or a reservation",
    (StateActivity.SUSPENDED, StateActivity.BUSY): "CONTINUE, or mc_continue",
    (
        StateActivity.SUSPENDED,
        StateActivity.RETIRING,
    ): "it must leave, and has no retirement time left",
    (StateActivity.SUSPENDED, StateActivity.CLAIMED): "the job ended",
    (StateActivity.RETIRING, StateActivity.BUSY): "the cause went away",
    (StateActivity.RETIRING, StateActivity.SUSPENDED): "WANT_SUSPEND and SUSPEND, or mc_suspend",
    (StateActivity.RETIRING, StateActivity.VACATING): "retirement is over, and WANT_VACATE",
    (StateActivity.RETIRING, StateActivity.KILLING): "retirement is over, and not WANT_VACATE",
    (StateActivity.RETIRING, StateActivity.CLAIMED): "the job ended",
    (StateActivity.VACATING, StateActivity.KILLING): "KILL, or the vacate time is over",
    (StateActivity.VACATING, StateActivity.UNCLAIMED): "the claim ended",
    (StateActivity.KILLING, StateActivity.UNCLAIMED): "the claim ended",
}


@dataclass
class SlotStatus:
    """Where one slot is in that table, and since when."""

    phase: StateActivity
    state_since: float
    activity_since: float

    def move(self, to: StateActivity, now: float) -> None:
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
