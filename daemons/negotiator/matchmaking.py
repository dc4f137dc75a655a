"""Matching demands with slots."""

from minicondor.classad import World
from minicondor.model.slots import consumption
from minicondor.wire.collector import Listing
from minicondor.wire.negotiation import Demand, Match, Submitter


def match(submitters: list[Submitter], offers: list[Listing], world: World) -> list[Match]:
    """What is matched is taken out of the offers' ads, until the startd sends new ones."""
    matches: dict[str, Match] = {}
    for demand in (demand for submitter in submitters for demand in submitter.demands):
        wanted = demand.count
        for offer in sorted(offers, key=lambda offer: -demand.ad.real("Rank", 0, target=offer.ad)):
            while wanted and _take(demand, offer, world):
                assert offer.capability
                found = Match(offer.ad, offer.capability, [])
                matches.setdefault(offer.ad["Name"], found).groups.append(demand.group)
                wanted -= 1
    return list(matches.values())


def _take(demand: Demand, offer: Listing, world: World) -> bool:
    slot = offer.ad
    taken = consumption(demand.ad, slot) if slot.symmetricMatch(demand.ad, world=world) else None
    for name, amount in (taken or {}).items():
        slot[name] -= amount
    return taken is not None
