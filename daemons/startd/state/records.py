"""A slot's state and activity, and a claim. Only `transitions.apply` changes them."""

import math
from dataclasses import dataclass, field
from enum import Enum
from typing import NamedTuple

import msgspec

from minicondor.classad import ClassAd
from minicondor.model.accounts import Account
from minicondor.model.jobs import id_of
from minicondor.model.numbers import clamp
from minicondor.model.slots import Activity, SlotAllocation, State
from minicondor.wire.claims import SlotOrders, StarterStatus

from .policy import EvictionRequest

_USAGE = ("ImageSize", "ResidentSetSize", "MemoryUsage", "DiskUsage", "CpusUsage")
_OWNERSHIP = {"AcctGroup": "RemoteGroup", "ProjectName": "RemoteProject"}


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


@dataclass(eq=False)
class SlotStatus:
    state_since: float
    activity_since: float
    current: StateActivity = StateActivity.UNCLAIMED

    def publish(self, ad: ClassAd) -> None:
        ad.update(State=self.current.state, Activity=self.current.activity)
        ad["EnteredCurrentState"] = int(self.state_since)
        ad["EnteredCurrentActivity"] = int(self.activity_since)


class ClaimRecord(msgspec.Struct):
    """What never changes about a claim. The field names are a stored format."""

    id: str
    slot_id: int
    dynamic_id: int
    """0 on a static slot."""
    allocation: SlotAllocation = msgspec.field(name="share")
    account: Account
    user: str
    submitter: str
    schedd: str
    since: float
    concurrency_limits: str
    rank: float
    admission: str
    """A hash of the START rule that admitted its first job."""
    starter: str = ""
    """The id of the starter that it shares. Empty if it has one to itself."""
    drain: float = 0
    """The time of the drain whose `-start` admitted it, if one did."""
    cores: list[int] = msgspec.field(default_factory=list)
    """Its own, by ASSIGN_CPU_AFFINITY."""

    @property
    def slot_name(self) -> str:
        return f"slot{self.slot_id}_{self.dynamic_id}" if self.dynamic_id else f"slot{self.slot_id}"


class PreemptingClaim(NamedTuple):
    """A better match, which waits for a claim to end."""

    submitter: str
    reason: str


@dataclass(eq=False, kw_only=True)
class Claim(SlotStatus):
    record: ClaimRecord
    report: StarterStatus = field(default_factory=StarterStatus)
    orders: SlotOrders | None = None
    """None until the starter has said what an earlier startd may have ordered."""
    is_recovered: bool = False
    """An earlier startd granted it."""
    preempting: PreemptingClaim | None = None
    policy_eviction: EvictionRequest | None = None
    """Once PREEMPT has been true, the job must leave even if it turns false again."""
    eviction: EvictionRequest | None = None
    """The most urgent of the reasons for its job to leave."""
    retirement_ends: float = 0
    suspended_by_policy: bool = False
    time_suspended: float = 0

    @property
    def disk_in_use(self) -> int:
        """In KiB, and no more than it was given."""
        used = 0 if self.report.job is None else self.report.job.integer("DiskUsage", 0)
        return max(0, min(used, self.record.allocation.amounts.get("Disk", 0)))

    def run_time(self, now: float) -> float:
        until = self.activity_since if self.current is StateActivity.SUSPENDED else now
        return until - self.report.began - self.time_suspended

    def publish(self, ad: ClassAd) -> None:
        super().publish(ad)
        record = self.record
        ad.update(PublicClaimId=record.id, CurrentRank=record.rank)
        ad.update(RemoteUser=record.user, RemoteOwner=record.user, AccountingGroup=record.submitter)
        ad.update(RemoteScheddName=record.schedd, ClientMachine=record.schedd.rpartition("@")[2])
        if record.concurrency_limits:
            ad["ConcurrencyLimits"] = record.concurrency_limits
        if record.cores:
            ad["CpuAffinity"] = ",".join(map(str, record.cores))
        if self.preempting:
            ad["PreemptingUser"] = ad["PreemptingOwner"] = self.preempting.submitter
        if record.drain:
            ad["AcceptedWhileDraining"] = True
        if (job := self.report.job) is not None:
            ad.update(JobId=str(id_of(job)), JobStart=int(self.report.began))
            ad["RetirementEnds"] = math.ceil(clamp(self.retirement_ends))
            ad["TotalJobSuspendTime"] = int(self.time_suspended)
            ad["CurrentRank"] = ad.real("Rank", 0, target=job)
            ad.update(job.project(["GlobalJobId", "JobUniverse", "AllowedExecuteDuration"]))
            ad.update({to: text for name, to in _OWNERSHIP.items() if (text := job.text(name))})
            ad.update({name: job.eval(name) for name in _USAGE if job.real(name) is not None})
