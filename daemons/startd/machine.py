"""The machine: its slots, the claims on them, and their ads."""

import hashlib
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field

from msgspec.structs import replace

from minicondor.classad import ClassAd, ExprTree
from minicondor.config import Config
from minicondor.model.slots import CHILD_LISTS, SlotAllocation, child_lists
from minicondor.wire.address import Address
from minicondor.wire.admin_commands import Pace
from minicondor.wire.collector import AdType, Listing

from ..host.interface import Host
from ..service.advertiser import daemon_ad
from ..service.statistics import RecentCount
from ..tasks import Notifier
from .claim_ids import ClaimIds
from .claim_index import ClaimIndex
from .cron_ads import CronAd, CronAds
from .host_limits import HostLimits
from .machine_attributes import MachineAttributes
from .resources import MachineResources, usable_disk
from .slot_types import Slot, make_slots
from .state.admin_orders import AdminOrders
from .state.events import HostChanged
from .state.records import Claim, SlotStatus, StateActivity
from .state.transitions import apply

DISK_TOLERANCE = 0.02
"""A smaller change in the free disk space is not worth new ads."""


@dataclass(eq=False, kw_only=True)
class LiveClaim(Claim):
    """A claim, with what its tasks share besides its state."""

    changed: Notifier = field(default_factory=Notifier)
    is_activated: bool = False
    starter: Address | None = None
    on_end: Callable[[], None] | None = None
    listing: Listing | None = None
    """As last advertised. None if that may be out of date."""


class Machine:
    def __init__(
        self,
        host: Host,
        config: Config,
        claim_ids: ClaimIds,
        resources: MachineResources,
        attributes: MachineAttributes,
    ) -> None:
        self.claims = ClaimIndex[LiveClaim]()
        self.limits = HostLimits(host, config, self.claims.__len__, self._count_starting)
        self._listed_with: object = None
        self._free_listings: dict[int, tuple[object, Listing]] = {}
        self.admin_orders = AdminOrders()
        self.is_shutting_down = False
        self.attributes = attributes
        self.last_claimed = now = host.now()
        self.slots = make_slots(config, resources, now)
        self.job_starts = RecentCount()
        self.cron_ads = CronAds(host.world)
        self._job_attributes = config.words("STARTD_JOB_ATTRS")
        self._lists_children = any(slot.policy_reads(CHILD_LISTS) for slot in self.slots.values())
        """Unless policy reads them, the collector makes these lists when it is asked."""
        self._advertised_starts = 0
        self._disk = resources.whole.amounts["Disk"]
        self._host = host
        self._config = config
        self.claim_ids = claim_ids
        self._resources = resources
        self._bases: dict[int, ClassAd] = {}
        self._start_rule_hashes: dict[int, str] = {}
        ad = self._common = daemon_ad(host, config, AdType.SLOT)
        ad.update(Arch=config.text("ARCH"), OpSys=config.text("OPSYS"))
        ad.update(UidDomain=config.text("UID_DOMAIN"), TotalSlots=len(self.slots))
        ad.update(FileSystemDomain=config.text("FILESYSTEM_DOMAIN"))
        ad.update(StartdIpAddr=ad["MyAddress"], TargetType="Job", CondorLoadAvg=0.0)
        # HTCondor's clients put these in a job's Requirements. Every transfer is encrypted.
        ad.update(HasSelfCheckpointTransfers=True, HasJobDeferral=True, HasPerFileEncryption=True)

    def take_cron_ad(self, cron: CronAd) -> None:
        running = (
            (id, claim.report.began, self.claimed_ad(claim))
            for id, claim in self.claims.items()
            if claim.report.job is not None
        )
        if self.cron_ads.add(cron, running):
            self.attributes.changed.notify()

    def rebuild_ads(self) -> None:
        """Rebuild the base ads after a change of attributes or of admin orders."""
        for id, slot in self.slots.items():
            ad = self._bases[id] = self._common.copy()
            ad.update(self.attributes.ad())
            ad.update(slot.configured)
            ad.update(self.admin_orders.attributes())
            if self.drain_admitting_jobs and (drain := self.admin_orders.drain):
                ad["Start"] = ExprTree(drain[0].start)
            reserved = " && ReservationsAllow" if self.admin_orders.reservations else ""
            ad["Requirements"] = False if self.is_closed else ExprTree(f"START{reserved}")
            rules = ad.project(["Requirements", *sorted(ad.references(["Requirements"]))])
            rules.update(ad.project(["DrainTime"]))
            text = repr(rules) + self.cron_ads.rules()
            self._start_rule_hashes[id] = hashlib.sha256(text.encode()).hexdigest()[:16]
        self._update_free_slots()
        for claim in self.claims.values():
            claim.changed.notify()
        self._listed_with = None

    def measure(self) -> bool:
        """Update the figures that change with no event. Gives whether the ads have changed."""
        before = self._disk, self._advertised_starts
        limit_changed = self.limits.update()
        disk = usable_disk(self._config, self.claims.disk_in_use)
        if disk is not None and abs(disk - self._disk) > DISK_TOLERANCE * self._disk:
            self._disk = disk
        self._advertised_starts = self.job_starts.total(self._host.now())
        return limit_changed or (self._disk, self._advertised_starts) != before

    @property
    def drain_admitting_jobs(self) -> float:
        """The time of a drain with `-start`, while it waits for older claims; otherwise 0."""
        orders = self.admin_orders
        if not (orders.drain and orders.drain[0].start) or orders.off_command:
            return 0
        began = orders.drain[1].time
        return began if any(claim.record.drain != began for claim in self.claims.values()) else 0

    @property
    def _is_emptying(self) -> bool:
        return self.admin_orders.is_draining and not self.drain_admitting_jobs

    @property
    def is_closed(self) -> bool:
        return self.is_shutting_down or self._is_emptying or bool(self.attributes.out_of_order)

    def orders_for(self, claim: Claim) -> AdminOrders:
        """A job that a drain let in stays until the older ones are gone, and no longer."""
        orders = self.admin_orders
        if not orders.drain or claim.record.drain != orders.drain[1].time:
            return orders
        drain, signature = orders.drain
        if self.drain_admitting_jobs:
            return replace(orders, drain=None)
        pace = Pace.FAST if drain.pace is Pace.FAST else Pace.QUICK
        return replace(orders, drain=(replace(drain, pace=pace), signature))

    def start_rule_hash(self, slot: Slot) -> str:
        """Changes when START does. A schedd would go on reusing a claim by the old rule."""
        return self._start_rule_hashes[slot.plan.id]

    def _update_free_slots(self) -> None:
        for slot in self.free_slots():
            is_owner = bool(self.attributes.out_of_order) or self._is_owner(slot)
            event = HostChanged(self._is_emptying, bool(self.claims), is_owner)
            apply(slot.status, event, self._host.now())

    def remove(self, claim: Claim) -> None:
        self.last_claimed = now = self._host.now()
        was_admitting = self.drain_admitting_jobs
        self.claims.remove(claim.record.id)
        if self.fits_layout(claim) and not claim.record.dynamic_id:
            self.slot_of(claim).status = SlotStatus(now, now)
        if was_admitting and not self.drain_admitting_jobs:
            self.rebuild_ads()
        self._update_free_slots()
        if self.admin_orders.is_draining and not self.claims:
            self.attributes.changed.notify()

    def slot_of(self, claim: Claim) -> Slot:
        """A claim from before a change of layout borrows the first slot's policy."""
        return self.slots.get(claim.record.slot_id) or self.slots[1]

    def fits_layout(self, claim: Claim) -> bool:
        record, slot = claim.record, self.slots.get(claim.record.slot_id)
        return slot is not None and slot.plan.partitionable == bool(record.dynamic_id)

    def listings(self) -> Iterator[Listing]:
        """An ad that has not changed comes as the same object as before."""
        if (common := (self._disk, self.claim_ids.period())) != self._listed_with:
            self._listed_with = common
            self._free_listings.clear()
            for claim in self.claims.values():
                claim.listing = None
        # The collector keeps an offline host's ads.
        if self.admin_orders.off_command or not self.is_shutting_down:
            yield from map(self._free_listing, self.free_slots())
        for id, claim in self.claims.items():
            if not claim.listing or claim.record.slot_name == "slot1":
                capability = self.claim_ids.match(claim.record.slot_id, id)
                claim.listing = Listing(self.claimed_ad(claim), capability)
            yield claim.listing

    def _free_listing(self, slot: Slot) -> Listing:
        id, status = slot.plan.id, slot.status
        state = status, status.current, self.free_allocation(slot), self.limits.reason
        listed, listing = self._free_listings.get(id, (None, None))
        if not listing or listed != state or slot.plan.partitionable or id == 1:
            ad = self.free_ad(slot)
            if self.limits.reason:
                ad.update(JobLimitReason=self.limits.reason, Requirements=False)
            self._free_listings[id] = state, (listing := Listing(ad, self.claim_ids.match(id)))
        return listing

    def free_allocation(self, slot: Slot) -> SlotAllocation:
        on_slot = self.claims.on_slot[slot.plan.id].total
        own = on_slot.rest_of(self._with_current_disk(slot.plan.allocation))
        # Claims from before a change of layout may hold what is now this slot's.
        anywhere = self.claims.total.rest_of(self._with_current_disk(self._resources.whole))
        items = {
            name: [id for id in ids if id in anywhere.items[name]]
            for name, ids in own.items.items()
        }
        amounts = {name: min(there, anywhere.amounts[name]) for name, there in own.amounts.items()}
        return SlotAllocation(amounts | {name: len(ids) for name, ids in items.items()}, items)

    def free_ad(self, slot: Slot) -> ClassAd:
        ad = self._slot_ad(slot, f"slot{slot.plan.id}", self.free_allocation(slot))
        slot.status.publish(ad)
        ad["SlotType"] = "Static"
        if slot.plan.partitionable:
            ad.update(SlotType="Partitionable", PartitionableSlot=True)
            ad["NumDynamicSlots"] = len(self._claims_on(slot))
            if self._lists_children:
                children = map(self.claimed_ad, self._claims_on(slot))
                ad.update(child_lists(children, self._host.world))
        if slot.status.current is not StateActivity.UNCLAIMED:
            ad["Requirements"] = False
        return ad

    def claimed_ad(self, claim: Claim) -> ClassAd:
        record = claim.record
        ad = self._slot_ad(self.slot_of(claim), record.slot_name, record.allocation)
        ad.update(SlotID=record.slot_id, SlotType="Static")
        if record.dynamic_id:
            ad.update(SlotType="Dynamic", DynamicSlot=True, DSlotId=record.dynamic_id)
        claim.publish(ad)
        ad["LoadAvg"] = ad["CondorLoadAvg"] = ad.real("CpusUsage", 0.0)
        if (job := claim.report.job) is not None:
            ad.update(self.cron_ads.job_usage(record.id, claim.report.began))
            wanted = [name for name in self._job_attributes if name in job and name not in ad]
            ad.update({name: job.eval(name) for name in wanted})
        return ad

    def _slot_ad(self, slot: Slot, name: str, allocation: SlotAllocation) -> ClassAd:
        ad = self._bases[slot.plan.id].copy()
        ad.update(self._resources.describe(allocation), Name=f"{name}@{ad['Machine']}")
        if name == "slot1":  # in one ad only, or each start would send them all again
            ad["RecentJobStarts"] = self._advertised_starts
        ad["TotalDisk"] = self._disk
        ad["TotalSlotDisk"] = self._with_current_disk(slot.plan.allocation).amounts["Disk"]
        self.cron_ads.merge_into(ad)
        return ad

    def _with_current_disk(self, allocation: SlotAllocation) -> SlotAllocation:
        """Slots shrink in proportion as others fill the disk. Only the whole can grow."""
        planned, whole = allocation.amounts["Disk"], self._resources.whole.amounts["Disk"]
        disk = self._disk if planned == whole else min(planned, planned * self._disk // whole)
        return SlotAllocation(allocation.amounts | {"Disk": disk}, allocation.items)

    def _is_owner(self, slot: Slot) -> bool:
        if slot.configured.get("IsOwner") is False:
            return False
        return self.free_ad(slot).boolean("IsOwner", False, world=self._host.world)

    def _claims_on(self, slot: Slot) -> Collection[LiveClaim]:
        return self.claims.on_slot[slot.plan.id].claims.values()

    def _count_starting(self) -> int:
        return sum(not claim.report.runs_begun for claim in self.claims.values())

    def is_free(self, slot: Slot) -> bool:
        """A partitionable slot is free whatever is left of it, unless its name is in use."""
        return 0 not in self.claims.on_slot[slot.plan.id].claims

    def free_slots(self) -> list[Slot]:
        return list(filter(self.is_free, self.slots.values()))
