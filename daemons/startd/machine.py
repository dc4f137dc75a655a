"""The machine as one partitionable slot, the claims carved from it, and their ads."""

import itertools
import shutil
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from minicondor.classad import ClassAd, ExprTree
from minicondor.config import Config
from minicondor.model.slots import Activity, Resources, State
from minicondor.wire.claims import SlotOrders, StarterStatus
from minicondor.wire.collector import AdType, Listing

from ..core.advertising import daemon_ad
from ..core.host import Host, Process
from ..core.tasks import Bell
from .keys import Keys
from .store import Terms

SLOT_ID = 1


@dataclass(eq=False)
class Claim:
    terms: Terms
    activity_since: float
    changed: Bell = field(default_factory=Bell)
    wanted: bool = False
    """A shadow has asked for its starter."""
    starter: Process | None = None
    status: StarterStatus = field(default_factory=StarterStatus)
    orders: SlotOrders = field(default_factory=SlotOrders)

    @property
    def activity(self) -> Activity:
        if self.status.job is None:
            return Activity.IDLE
        return Activity.SUSPENDED if self.status.suspended else Activity.BUSY


class Machine:
    def __init__(
        self, host: Host, config: Config, keys: Keys, abilities: Mapping[str, object]
    ) -> None:
        self.claims: dict[str, Claim] = {}
        self.closing = False
        self._keys = keys
        self._total = {
            "Cpus": config.integer("NUM_CPUS"),
            "Memory": config.integer("MEMORY"),
            "Disk": shutil.disk_usage(config.path("EXECUTE")).free >> 10,
        }
        ad = self._common = daemon_ad(host, config, AdType.SLOT)
        ad.update(Arch=config.text("ARCH"), OpSys=config.text("OPSYS"), SlotID=SLOT_ID)
        ad.update(abilities, UidDomain=config.text("UID_DOMAIN"), LoadAvg=0.0)
        ad.update(FileSystemDomain=config.text("FILESYSTEM_DOMAIN"), Rank=0)
        ad.update(Start=config.expression("START"), Requirements=ExprTree("START"))
        ad.update(SlotWeight=ExprTree("Cpus"), MachineResources=" ".join(self._total))
        ad.update(MachineMaxVacateTime=config.expression("MachineMaxVacateTime"))
        for name, amount in self._total.items():
            ad[f"Total{name}"] = amount
            ad[f"Consumption{name}"] = config.expression(f"MODIFY_REQUEST_EXPR_REQUEST{name}")

    def free_dynamic_id(self) -> int:
        taken = {claim.terms.dynamic_id for claim in self.claims.values()}
        return next(number for number in itertools.count(1) if number not in taken)

    def listings(self) -> Iterator[Listing]:
        if not self.closing:
            yield Listing(self.partitionable_ad(), self._keys.offer(SLOT_ID))
        yield from (Listing(self.claimed_ad(claim)) for claim in self.claims.values())

    def partitionable_ad(self) -> ClassAd:
        free = {
            name: total - sum(claim.terms.resources[name] for claim in self.claims.values())
            for name, total in self._total.items()
        }
        ad = self._slot_ad(f"slot{SLOT_ID}", free, self._common["DaemonStartTime"])
        ad.update(
            SlotType="Partitionable", PartitionableSlot=True, NumDynamicSlots=len(self.claims)
        )
        ad.update(State=State.UNCLAIMED, Activity=Activity.IDLE)
        return ad

    def claimed_ad(self, claim: Claim) -> ClassAd:
        terms = claim.terms
        ad = self._slot_ad(
            f"slot{SLOT_ID}_{terms.dynamic_id}", terms.resources, claim.activity_since
        )
        ad.update(SlotType="Dynamic", DynamicSlot=True, PublicClaimId=terms.id)
        ad.update(
            State=State.CLAIMED, Activity=claim.activity, EnteredCurrentState=int(terms.since)
        )
        ad.update(RemoteUser=terms.user, RemoteOwner=terms.user, AccountingGroup=terms.submitter)
        ad["RemoteScheddName"] = terms.schedd
        if (job := claim.status.job) is not None:
            ad["JobId"] = f"{job.integer('ClusterId')}.{job.integer('ProcId')}"
        return ad

    def _slot_ad(self, slot: str, resources: Resources, activity_since: float) -> ClassAd:
        ad = self._common.copy()
        ad.update(resources, Name=f"{slot}@{ad['Machine']}")
        ad.update(EnteredCurrentActivity=int(activity_since))
        return ad
