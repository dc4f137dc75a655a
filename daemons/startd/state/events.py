"""The events that `transitions.apply` takes, and the effects that it returns."""

from enum import Enum
from typing import NamedTuple

from minicondor.wire.claims import StarterStatus

from .admin_orders import AdminOrders
from .policy import JobOnSlot
from .records import PreemptingClaim, StateActivity


class Trigger(Enum):
    """An event that has a row in the table. Its value is its cause."""

    OWNER_ARRIVED = "IS_OWNER is true, or the host is out of order."
    OWNER_LEFT = "IS_OWNER is false, and the host is in order."
    DRAIN = "`mc_drain` or `mc_off`."
    DRAIN_DONE = "The host's last claim ended."
    CANCEL_DRAIN = "The drain was cancelled."
    CLAIM = "A schedd claimed the slot."
    CLAIM_ENDED = "The claim's starter and all that it ran are gone."
    JOB_STARTED = "The starter reports a job."
    JOB_EXITED = "The starter reports no job."
    SUSPEND = "WANT_SUSPEND and SUSPEND, or `mc_suspend`."
    CONTINUE = "CONTINUE, or `mc_continue`."
    RETIRE = "PREEMPT, a better match, a drain or a reservation."
    UNRETIRE = "The reason to retire went away."
    RETIREMENT_EXPIRED = "The job must leave, and has no retirement time left."
    VACATE = "Retirement is over, and WANT_VACATE is true."
    KILL = "Retirement is over with no WANT_VACATE, the vacate time is over, or KILL is true."


class HostChanged(NamedTuple):
    """For a slot with no claim."""

    is_draining: bool
    has_claims: bool
    is_owner: bool


class StarterReported(NamedTuple):
    status: StarterStatus


class PreemptionChanged(NamedTuple):
    """A better match has begun to wait for the claim's slot, or has given up."""

    preempting: PreemptingClaim | None


class EvaluatePolicy(NamedTuple):
    job: JobOnSlot | None
    admin_orders: AdminOrders
    is_last_job: bool
    """The claim was granted under another START rule or slot layout, so it is not reused."""
    usage: dict[str, float] | None = None
    """What resource monitors have measured of the job."""


class StateChanged(NamedTuple):
    old: StateActivity
    new: StateActivity


class SendOrders(NamedTuple):
    """The claim's orders for its starter have changed."""


class CountJobStarts(NamedTuple):
    starts: int


class EvaluateAfter(NamedTuple):
    """Send `EvaluatePolicy` again no later than this."""

    seconds: float


Event = Trigger | HostChanged | StarterReported | PreemptionChanged | EvaluatePolicy
Effect = StateChanged | SendOrders | CountJobStarts | EvaluateAfter
