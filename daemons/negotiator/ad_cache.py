"""The negotiator's copy of the collector's ads, kept up to date change by change."""

from collections.abc import Callable

from minicondor.classad import REAL_WORLD, World
from minicondor.classad.attribute_index import AttributeIndex
from minicondor.config import Config
from minicondor.wire.collector import AdKey, AdType, Changes, Listing, WatchAds
from minicondor.wire.negotiation import Negotiate

from ..rpc.session import Session
from .failures import Failures
from .slot_offers import SlotOffer, may_be_preempted

RANK_KNOBS = ("NEGOTIATOR_PRE_JOB_RANK", "NEGOTIATOR_POST_JOB_RANK")
PREEMPTION_KNOBS = ("PREEMPTION_REQUIREMENTS", "PREEMPTION_RANK")
MIN_PAGE = 100


class AdCache:
    def __init__(self, config: Config, world: World = REAL_WORLD) -> None:
        self.offers: dict[str, SlotOffer] = {}
        self.schedds: dict[str, Listing] = {}
        self.usage: dict[str, float] = {}
        """The slot weight that each submitter holds."""
        self.attributes = AttributeIndex()
        self.failures = Failures()
        self._config = config
        self._world = world
        self._slot_constraint = config.expression("NEGOTIATOR_SLOT_CONSTRAINT")

    def request_for_demand(self) -> Negotiate:
        """A page holds enough autoclusters for one submitter to fill every free core."""
        offers = self.offers.values()
        free = sum(max(0, each.resources.get("Cpus", 1)) for each in offers if each.is_open)
        slots = sum(not each.is_dynamic for each in offers)
        return Negotiate(self.significant(), MIN_PAGE + int(free), slots)

    def significant(self) -> list[str]:
        """The job attributes that a slot or the negotiator may read. They define autoclusters."""
        rules = map(self._config.expression, RANK_KNOBS + PREEMPTION_KNOBS)
        names = {name for rule in rules if rule is not None for name in rule.references()}
        names = names.union(*self.attributes.references.values())
        items = (name for name in self.attributes.defined if name.startswith("available"))
        return sorted(names | {name.replace("available", "require", 1) for name in items})

    async def follow(self, collector: Session, on_change: Callable[[], None]) -> None:
        """`on_change` is called after a change that could alter what a cycle decides."""
        self.offers, self.schedds, self.usage = {}, {}, {}
        with collector.open(WatchAds()) as exchange:
            while True:
                if self.apply(await exchange.receive(Changes)):
                    on_change()

    def apply(self, changes: Changes) -> bool:
        changed = [self._replace(key, None) for key in changes.withdrawn]
        changed += [self._replace(AdKey.of(each.ad), each) for each in changes.listed]
        return any(changed)

    def _replace(self, key: AdKey, listing: Listing | None) -> bool:
        if listing and not listing.capability:
            listing = None  # an offline ad, or one that a tool sent
        if key.type == AdType.SLOT:
            return self._replace_slot(key.name, listing)
        return key.type == AdType.SCHEDD and self._replace_schedd(key.name, listing)

    def _replace_schedd(self, name: str, new: Listing | None) -> bool:
        old = self.schedds.pop(name, None)
        if new:
            self.schedds[name] = new
        if not (old and new) or old.capability != new.capability:
            return True
        return old.ad.integer("RescheduleCount") != new.ad.integer("RescheduleCount")

    def _replace_slot(self, name: str, listing: Listing | None) -> bool:
        old, new = self.offers.get(name), None
        wanted = self._slot_constraint
        if listing and wanted is not None and not wanted.holds(listing.ad, world=self._world):
            listing = None
        if listing and listing.capability:
            with self.failures.caught(name):
                self.attributes.learn(listing.ad)
                new = SlotOffer.of(listing.ad, listing.capability)
        if new:
            self.offers[name] = new
        elif old:
            del self.offers[name]
        for offer, sign in ((old, -1), (new, +1)):
            if offer and (current := offer.current):
                weight = self.usage.pop(current.submitter, 0) + sign * offer.weight
                if weight >= 1e-6:
                    self.usage[current.submitter] = weight
        if old and new and old.current and new.current and old.current.claim == new.current.claim:
            is_same_job = old.current.is_evictable and old.ad.get("JobId") == new.ad.get("JobId")
            return may_be_preempted(new, self._config) and not is_same_job
        return True
