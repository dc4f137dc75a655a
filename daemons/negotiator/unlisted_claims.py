"""Recalling the claims on hosts that the collector no longer lists, such as a revoked one.

A schedd reuses a claim without asking anybody, so it would go on sending jobs there. If the host
is only out of touch for a moment, a recall costs no more than a new match.
"""

from collections.abc import Mapping

from minicondor.wire.negotiation import Matches, Recall

from .cycle_usage import Reports
from .slot_offers import SlotOffer


def recall_unlisted(
    decided: dict[str, Matches], reports: Reports, offers: Mapping[str, SlotOffer]
) -> None:
    listed = {offer.tenant.claim.id for offer in offers.values() if offer.tenant}
    for schedd, submitters in reports.items():
        claims = (claim for submitter in submitters for claim in submitter.claims if claim.id)
        # A new claim may have no ad yet, but it names the slot that it was taken from.
        if ids := [each.id for each in claims if each.id not in listed and each.slot not in offers]:
            decided.setdefault(schedd, Matches()).recalls.append(Recall(ids, len(ids)))
