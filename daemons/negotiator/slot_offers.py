"""Slots as the negotiator sees them: read once from their ads, and used up during a cycle."""

from dataclasses import dataclass, field, replace

from minicondor.classad import ClassAd, ExprTree
from minicondor.config import Config
from minicondor.errors import MinicondorError
from minicondor.model.numbers import MAX_NUMBER
from minicondor.model.slots import (
    Activity,
    Resources,
    SlotAllocation,
    State,
    items_of,
    parent_name,
    resources_of,
)
from minicondor.security.capabilities import Capability
from minicondor.wire.negotiation import ClaimInUse


@dataclass(eq=False, slots=True)
class CurrentClaim:
    """Who holds a claimed slot."""

    submitter: str
    schedd: str
    claim: ClaimInUse
    parent: str
    is_evictable: bool


@dataclass(eq=False, slots=True)
class SlotOffer:
    ad: ClassAd
    capability: Capability
    name: str
    resources: Resources
    weight: float
    partitionable: bool
    is_open: bool
    """Its state is Unclaimed."""
    weighs_cores: bool
    current: CurrentClaim | None

    @property
    def is_dynamic(self) -> bool:
        return self.current is not None and self.current.parent != self.name

    @classmethod
    def of(cls, ad: ClassAd, capability: Capability) -> "SlotOffer":
        weight, state, current = _weight(ad), ad.text("State"), None
        if id := ad.text("PublicClaimId"):
            running = ad.text("Activity") in (Activity.BUSY, Activity.SUSPENDED)
            current = CurrentClaim(
                ad.text("AccountingGroup", ""),
                ad.text("RemoteScheddName", ""),
                ClaimInUse(id, weight, ad.text("ConcurrencyLimits", "")),
                parent_name(ad),
                running and "PreemptingUser" not in ad,
            )
        return cls(
            ad,
            capability,
            ad.text("Name", ""),
            resources_of(ad),
            weight,
            ad.boolean("PartitionableSlot", False),
            state == State.UNCLAIMED,
            repr(ad.get("SlotWeight")) == "Cpus",
            current,
        )


@dataclass(eq=False, slots=True)
class FreeResources:
    """What is left of an offer in this cycle."""

    offer: SlotOffer
    number: int
    free: Resources
    is_full: bool = False
    kept_for: object = None
    """The one request that may use it, while a host is being emptied for that."""
    _items_taken: set[tuple[str, str]] = field(default_factory=set)

    def take(self, allocation: SlotAllocation | None) -> None:
        if not (allocation and self.offer.partitionable):
            self.is_full = True
            return
        free = self.free
        for name, amount in allocation.amounts.items():
            free[name] = free.get(name, 0) - amount
        for name, ids in allocation.items.items():
            self._items_taken.update((name, id) for id in ids)
        self.is_full = free.get("Cpus", 0) <= 0

    def copy(self) -> "FreeResources":
        return replace(self, free=dict(self.free), _items_taken=set(self._items_taken))

    def ad(self) -> ClassAd:
        ad = ClassAd(self.free).chained_to(self.offer.ad)
        for name in sorted({name for name, _ in self._items_taken}):
            items = items_of(ad, name)
            ad[f"Available{name}"] = [i for i in items if (name, i["Id"]) not in self._items_taken]
        return ad

    def claim_for(self, allocation: SlotAllocation, limits: str) -> ClaimInUse:
        return ClaimInUse("", self.weight_of(allocation), limits, self.offer.name, allocation)

    def weight_of(self, allocation: SlotAllocation) -> float:
        offer = self.offer
        if not offer.partitionable:
            return offer.weight
        if offer.weighs_cores:
            return allocation.amounts.get("Cpus", 0)
        return _weight(ClassAd(allocation.amounts).chained_to(offer.ad))


def _weight(slot: ClassAd) -> float:
    weight = slot.real("SlotWeight", 1.0)
    if not abs(weight) <= MAX_NUMBER:  # also if it is not a number
        raise MinicondorError(f"SlotWeight is {weight}, which no account can be charged")
    return max(0, weight)


def may_be_preempted(offer: SlotOffer, config: Config) -> bool:
    """False if no job at all could take this slot from its current claim."""
    return bool(
        offer.current
        and offer.current.is_evictable
        and (isinstance(offer.ad.get("Rank"), ExprTree) or preempts_by_priority(config))
        and config.boolean("NEGOTIATOR_CONSIDER_PREEMPTION")
    )


def preempts_by_priority(config: Config) -> bool:
    return config.text("PREEMPTION_REQUIREMENTS", "false").lower() != "false"
