"""A claim as the startd holds it, and the steps that policy takes it through."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from minicondor.classad import ClassAd
from minicondor.model.jobs import id_of
from minicondor.model.numbers import clamp
from minicondor.wire.admin_commands import Pace
from minicondor.wire.claims import RequestClaim, SlotOrders, StarterStatus

from ..host.interface import Process
from ..tasks import Notifier
from .policy import EvictionRequest, JobOnSlot, next_claimed_phase
from .states import SlotStatus, StateActivity
from .store import ClaimRecord

_USAGE = ("ImageSize", "ResidentSetSize", "MemoryUsage", "DiskUsage", "CpusUsage")


@dataclass(eq=False)
class PreemptingClaim:
    """A better match, waiting for a claim to end."""

    request: RequestClaim
    reason: str
    take_over: "Callable[[], Claim]"
    claim: "Claim | None" = None


@dataclass(eq=False)
class Claim:
    terms: ClaimRecord
    standing: SlotStatus
    changed: Notifier = field(default_factory=Notifier)
    wanted: bool = False
    """A shadow has asked for its starter."""
    starter: Process | None = None
    status: StarterStatus = field(default_factory=StarterStatus)
    orders: SlotOrders | None = None
    """None until the starter has said what an earlier startd may have ordered."""
    runs_counted: int | None = 0
    """None while it is not known how many began under an earlier startd."""
    heir: PreemptingClaim | None = None
    safe_until: float = 0
    """When its job will have too little retirement time left to be spared by a preemption."""
    _eviction: EvictionRequest | None = None
    _suspended_by_policy: bool = False
    _suspended_for: float = 0

    def take_status(self, status: StarterStatus) -> None:
        if status.began != self.status.began:
            self._suspended_for, self._suspended_by_policy = 0, False
        self.status = status
        if self.orders is None:
            orders = self.orders = status.orders
            self._suspended_by_policy = orders.suspend
            if orders.vacate or orders.kill:
                pace = Pace.FAST if orders.kill else Pace.QUICK
                self._eviction = EvictionRequest(orders.reason, pace, orders.hold_subcode)
        self.changed.notify()

    @property
    def disk_in_use(self) -> int:
        """KiB, of those that it was given."""
        job = self.status.job
        used = 0 if job is None else job.integer("DiskUsage", 0)
        return max(0, min(used, self.terms.share.amounts.get("Disk", 0)))

    def ran_for(self, now: float) -> float:
        until = (
            self.standing.activity_since if self.standing.phase is StateActivity.SUSPENDED else now
        )
        return until - self.status.began - self._suspended_for

    def apply_policy(
        self,
        tenancy: JobOnSlot | None,
        pressures: Iterable[EvictionRequest],
        now: float,
        *,
        last_job: bool,
    ) -> float:
        """Take one step, and set the orders. Gives the seconds until another is due."""
        standing, pressure = self.standing, None
        if tenancy and standing.phase is not StateActivity.CLAIMED:
            suspended = self._suspended_by_policy
            grace = tenancy.grace(EvictionRequest("", Pace.GRACEFUL), ran_for=0)
            self.safe_until = self.status.began + self._suspended_for + grace if grace else 0
            self._eviction = self._eviction or tenancy.eviction(suspended)
            self._suspended_by_policy = tenancy.wants_suspension(suspended)
            better_match = EvictionRequest(self.heir.reason, Pace.GRACEFUL) if self.heir else None
            all_pressures = [*filter(None, (self._eviction, better_match)), *pressures]
            pressure = tenancy.most_urgent(all_pressures, self.ran_for(now))
        phase = next_claimed_phase(
            standing.phase,
            tenancy,
            pressure,
            suspended=self._suspended_by_policy or self.status.suspended,
            ran_for=self.ran_for(now),
            in_phase_for=now - standing.activity_since,
        )
        moved = phase is not standing.phase
        if moved:
            self.move(phase, now)
        self._order(pressure, last_job or bool(self.heir or self._eviction))
        if moved:
            return 0
        if tenancy and phase is StateActivity.VACATING:
            return standing.activity_since + tenancy.vacate_time - now
        if tenancy and pressure and phase is StateActivity.RETIRING:
            return tenancy.grace(pressure, self.ran_for(now))
        return math.inf

    def move(self, phase: StateActivity, now: float) -> None:
        if self.standing.phase is StateActivity.SUSPENDED:
            self._suspended_for += now - self.standing.activity_since
        self.standing.move(phase, now)

    def _order(self, pressure: EvictionRequest | None, last_job: bool) -> None:
        before, phase = self.orders, self.standing.phase
        if before is None or before.kill:
            return
        if phase not in (StateActivity.VACATING, StateActivity.KILLING):
            orders = SlotOrders(retire=last_job or bool(pressure))
            orders.suspend = self._suspended_by_policy
        elif before.vacate:
            orders = SlotOrders(before.reason, True, True, hold_subcode=before.hold_subcode)
        else:
            assert pressure
            orders = SlotOrders(pressure.reason, True, True, hold_subcode=pressure.hold_subcode)
        orders.kill = phase is StateActivity.KILLING
        if orders != before:
            self.orders = orders
            self.changed.notify()

    def describe(self, ad: ClassAd) -> None:
        """Add to the slot's ad what is true of it while it has this claim."""
        terms = self.terms
        ad.update(self.standing.attributes(), PublicClaimId=terms.id, CurrentRank=terms.rank)
        ad.update(RemoteUser=terms.user, RemoteOwner=terms.user, AccountingGroup=terms.submitter)
        ad.update(RemoteScheddName=terms.schedd, ClientMachine=terms.schedd.rpartition("@")[2])
        if terms.concurrency_limits:
            ad["ConcurrencyLimits"] = terms.concurrency_limits
        if self.heir:
            ad["PreemptingUser"] = self.heir.request.submitter
        if (job := self.status.job) is not None:
            ad["JobId"] = str(id_of(job))
            ad["JobStart"] = int(self.status.began)
            ad["RetirementEnds"] = math.ceil(clamp(self.safe_until))
            ad["TotalJobSuspendTime"] = int(self._suspended_for)
            ad["CurrentRank"] = ad.real("Rank", 0, target=job)
            ad.update(job.project(["GlobalJobId", "JobUniverse"]))
            ad.update({name: job.eval(name) for name in _USAGE if job.real(name) is not None})
