"""The machine: its slots, the claims on them, and their ads."""

import hashlib
import itertools
from collections.abc import Iterable, Iterator

from minicondor.classad import ClassAd, ExprTree
from minicondor.config import Config
from minicondor.model.slots import SlotAllocation, State
from minicondor.wire.collector import AdType, Listing

from ..host.interface import Host
from ..service.advertiser import daemon_ad
from ..service.statistics import RecentCount
from .claim import Claim
from .claim_ids import ClaimIds
from .machine_attributes import MachineAttributes
from .policy import next_free_phase
from .reservations import Reservations
from .resources import MachineResources, disk_on_offer
from .slot import Slot, configured_ad, private_ad
from .slot_types import plan_slots
from .states import SlotStatus, StateActivity

DISK_TOLERANCE = 0.02
"""A smaller change in the disk's room is not worth new ads."""


class Machine:
    def __init__(
        self,
        host: Host,
        config: Config,
        keys: ClaimIds,
        inventory: MachineResources,
        facts: MachineAttributes,
    ) -> None:
        self.claims: dict[str, Claim] = {}
        self.bookings = Reservations()
        self.closing = False
        self.facts = facts
        self.last_claimed = now = host.now()
        self.slots = {
            plan.id: Slot(
                plan,
                SlotStatus(StateActivity.UNCLAIMED, now, now),
                configured_ad(config, inventory, plan),
                private_ad(config, plan),
            )
            for plan in plan_slots(config, inventory.whole)
        }
        self.job_starts = RecentCount()
        self._advertised_starts = 0
        self._disk = inventory.whole.amounts["Disk"]
        self._host = host
        self._config = config
        self._keys = keys
        self._inventory = inventory
        self._bases: dict[int, ClassAd] = {}
        self._admission: dict[int, str] = {}
        ad = self._common = daemon_ad(host, config, AdType.SLOT)
        ad.update(Arch=config.text("ARCH"), OpSys=config.text("OPSYS"))
        ad.update(UidDomain=config.text("UID_DOMAIN"), TotalSlots=len(self.slots))
        ad.update(FileSystemDomain=config.text("FILESYSTEM_DOMAIN"))

    def reconsider(self) -> None:
        """Take in a change of facts or of bookings."""
        for id, slot in self.slots.items():
            ad = self._bases[id] = self._common.copy()
            ad.update(self.facts.ad())
            ad.update(slot.configured)
            ad.update(self.bookings.attributes())
            reserved = " && ReservationsAllow" if self.bookings.reservations else ""
            ad["Requirements"] = False if self.is_closed else ExprTree(f"START{reserved}")
            rules = ad.project(["Requirements", *sorted(ad.references(["Requirements"]))])
            rules.update(self.facts.ad("cron "))  # which jobs' own Requirements may read
            self._admission[id] = hashlib.sha256(repr(rules).encode()).hexdigest()[:16]
        self._settle_free_slots()
        for claim in self.claims.values():
            claim.changed.notify()

    def measure(self) -> bool:
        """Update the figures that change with no event. Gives whether the ads have changed."""
        before = self._disk, self._advertised_starts
        in_sandboxes = sum(claim.disk_in_use for claim in self.claims.values())
        disk = disk_on_offer(self._config, in_sandboxes)
        if disk is not None and abs(disk - self._disk) > DISK_TOLERANCE * self._disk:
            self._disk = disk
        self._advertised_starts = self.job_starts.total(self._host.now())
        return (self._disk, self._advertised_starts) != before

    @property
    def is_closed(self) -> bool:
        return self.closing or self.bookings.is_draining or bool(self.facts.out_of_order)

    def admission(self, slot: Slot) -> str:
        """Changes when the rule for admitting jobs does. A schedd reuses a claim by the old one."""
        return self._admission[slot.plan.id]

    def _settle_free_slots(self) -> None:
        for slot in self._free_slots():
            withheld = bool(self.facts.out_of_order) or self._is_owners(slot)
            while slot.standing.phase is not (
                phase := next_free_phase(
                    slot.standing.phase,
                    draining=self.bookings.is_draining,
                    host_is_empty=not self.claims,
                    withheld=withheld,
                )
            ):
                slot.standing.move(phase, self._host.now())

    def remove(self, claim: Claim) -> None:
        self.last_claimed = now = self._host.now()
        if (
            claim.standing.phase.state is State.CLAIMED
            and claim.standing.phase is not StateActivity.CLAIMED
        ):
            claim.move(StateActivity.CLAIMED, now)
        claim.move(StateActivity.UNCLAIMED, now)
        del self.claims[claim.terms.id]
        if self.fits_layout(claim) and not claim.terms.dynamic_id:
            self.slot_of(claim).standing = claim.standing
        self._settle_free_slots()
        if self.bookings.is_draining and not self.claims:
            self.facts.changed.notify()

    def slot_of(self, claim: Claim) -> Slot:
        """A claim from before a change of layout borrows the first slot's policy."""
        return self.slots.get(claim.terms.slot_id) or self.slots[1]

    def fits_layout(self, claim: Claim) -> bool:
        terms, slot = claim.terms, self.slots.get(claim.terms.slot_id)
        return slot is not None and slot.plan.partitionable == bool(terms.dynamic_id)

    def is_free(self, slot: Slot) -> bool:
        return slot in self._free_slots()

    def free_dynamic_id(self, slot: Slot) -> int:
        taken = {claim.terms.dynamic_id for claim in self._claims_on(slot)}
        return next(number for number in itertools.count(1) if number not in taken)

    def listings(self) -> Iterator[Listing]:
        if self.bookings.leave or not self.closing:  # the collector keeps an offline host's ads
            for slot in self._free_slots():
                yield Listing(self.free_ad(slot), self._keys.offer(slot.plan.id))
        for id, claim in self.claims.items():
            yield Listing(self.claimed_ad(claim), self._keys.offer(claim.terms.slot_id, id))

    def free_share(self, slot: Slot) -> SlotAllocation:
        own = _without(self._with_present_disk(slot.plan.share), self._claims_on(slot))
        # Claims from before a change of layout may hold what is now this slot's.
        anywhere = _without(self._with_present_disk(self._inventory.whole), self.claims.values())
        items = {
            name: [id for id in ids if id in anywhere.items[name]]
            for name, ids in own.items.items()
        }
        amounts = {name: min(there, anywhere.amounts[name]) for name, there in own.amounts.items()}
        return SlotAllocation(amounts | {name: len(ids) for name, ids in items.items()}, items)

    def free_ad(self, slot: Slot) -> ClassAd:
        ad = self._slot_ad(slot, f"slot{slot.plan.id}", self.free_share(slot))
        ad.update(slot.standing.attributes(), SlotType="Static")
        if slot.plan.partitionable:
            ad.update(SlotType="Partitionable", PartitionableSlot=True)
            ad["NumDynamicSlots"] = len(self._claims_on(slot))
        if slot.standing.phase is not StateActivity.UNCLAIMED:
            ad["Requirements"] = False
        return ad

    def claimed_ad(self, claim: Claim) -> ClassAd:
        terms = claim.terms
        ad = self._slot_ad(self.slot_of(claim), terms.slot_name, terms.share)
        ad.update(SlotID=terms.slot_id, SlotType="Static")
        if terms.dynamic_id:
            ad.update(SlotType="Dynamic", DynamicSlot=True, DSlotId=terms.dynamic_id)
        claim.describe(ad)
        ad["LoadAvg"] = ad.real("CpusUsage", 0.0)
        return ad

    def _slot_ad(self, slot: Slot, name: str, share: SlotAllocation) -> ClassAd:
        ad = self._bases[slot.plan.id].copy()
        ad.update(self._inventory.describe(share), Name=f"{name}@{ad['Machine']}")
        if name == "slot1":  # in one ad only, or each start would send them all again
            ad["RecentJobStarts"] = self._advertised_starts
        ad["TotalDisk"] = self._disk
        ad["TotalSlotDisk"] = self._with_present_disk(slot.plan.share).amounts["Disk"]
        return ad

    def _with_present_disk(self, share: SlotAllocation) -> SlotAllocation:
        """Shares shrink in proportion as others fill the disk. Only the whole can grow."""
        planned, whole = share.amounts["Disk"], self._inventory.whole.amounts["Disk"]
        disk = self._disk if planned == whole else min(planned, planned * self._disk // whole)
        return SlotAllocation(share.amounts | {"Disk": disk}, share.items)

    def _is_owners(self, slot: Slot) -> bool:
        if slot.configured.get("IsOwner") is False:
            return False
        return self.free_ad(slot).boolean("IsOwner", False, world=self._host.world)

    def _claims_on(self, slot: Slot) -> list[Claim]:
        return [claim for claim in self.claims.values() if claim.terms.slot_id == slot.plan.id]

    def _free_slots(self) -> list[Slot]:
        """A partitionable slot is free whatever is left of it, unless its name is in use."""
        taken = {c.terms.slot_id for c in self.claims.values() if not c.terms.dynamic_id}
        return [slot for id, slot in self.slots.items() if id not in taken]


def _without(share: SlotAllocation, claims: Iterable[Claim]) -> SlotAllocation:
    amounts, items = dict(share.amounts), dict(share.items)
    for claim in claims:
        held = claim.terms.share
        for name in amounts:
            amounts[name] = max(0, amounts[name] - held.amounts.get(name, 0))
        for name in items:
            items[name] = [id for id in items[name] if id not in held.items.get(name, ())]
    return SlotAllocation(amounts, items)
