"""The negotiator's copy of the collector's ads, kept up to date change by change."""

import trio

from minicondor.wire.collector import AdKey, AdType, Changes, Listing, WatchAds

from ..core.session import Session
from ..core.tasks import Bell


class Mirror:
    def __init__(self) -> None:
        self._listings: dict[AdKey, Listing] = {}
        self._fresh = False
        self._bell = Bell()

    async def follow(self, collector: Session) -> None:
        self._listings.clear()
        with collector.open(WatchAds()) as exchange:
            while True:
                changes = await exchange.receive(Changes)
                for key in changes.withdrawn:
                    self._listings.pop(key, None)
                for listing in changes.listed:
                    if listing.capability:
                        self._listings[AdKey.of(listing.ad)] = listing
                        self._fresh = True
                self._bell.ring()

    async def news(self) -> None:
        await trio.lowlevel.checkpoint()
        await self._bell.until(lambda: self._fresh)
        self._fresh = False

    def offers(self) -> list[Listing]:
        return [slot for slot in self._of(AdType.SLOT) if slot.ad["State"] == "Unclaimed"]

    def schedds_with_idle_jobs(self) -> list[Listing]:
        return [each for each in self._of(AdType.SCHEDD) if each.ad.integer("TotalIdleJobs")]

    def significant(self) -> list[str]:
        """The attributes that some slot may read from a job."""
        names: set[str] = set()
        for slot in self._of(AdType.SLOT):
            names |= slot.ad.references(["Requirements", "Rank"])
        return sorted(names)

    def _of(self, kind: AdType) -> list[Listing]:
        return [listing for key, listing in self._listings.items() if key.type == kind]
