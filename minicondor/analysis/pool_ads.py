"""A pool's ads, arranged for an analysis."""

from collections.abc import Iterable
from typing import NamedTuple

from minicondor.classad import ClassAd
from minicondor.model.slots import parent_name, with_claims_released


class WholeSlot(NamedTuple):
    """A configured slot, together with whatever has been carved from it."""

    now: ClassAd
    empty: ClassAd
    """As it would be with no claim on it."""
    claimed: list[ClassAd]


class PoolAds:
    def __init__(self, ads: Iterable[ClassAd]) -> None:
        self._by_type: dict[str, list[ClassAd]] = {}
        for ad in ads:
            self._by_type.setdefault(ad.text("MyType", ""), []).append(ad)

    def of(self, my_type: str) -> list[ClassAd]:
        return self._by_type.get(my_type, [])

    def named(self, my_type: str, name: str) -> ClassAd:
        """An empty ad if there is none."""
        alike = (ad for ad in self.of(my_type) if ad.text("Name", "").lower() == name.lower())
        return next(alike, ClassAd())

    def slots(self) -> Iterable[WholeSlot]:
        parts: dict[str, list[ClassAd]] = {}
        whole = []
        for ad in self.of("Machine"):
            if ad.boolean("DynamicSlot"):
                parts.setdefault(parent_name(ad), []).append(ad)
            else:
                whole.append(ad)
        for ad in whole:
            if carved := parts.get(ad.text("Name", "")):
                yield WholeSlot(ad, with_claims_released(ad, carved), carved)
            else:
                yield WholeSlot(ad, ad, [ad] if "PublicClaimId" in ad else [])
