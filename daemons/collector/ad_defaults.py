"""What the collector writes into an ad, whatever its author says."""

from minicondor.classad import ClassAd, ExprTree, quote
from minicondor.security.identities import pilot_host, pilot_of
from minicondor.wire.message import Cause, Refused


def set_collector_attributes(ad: ClassAd, author: str, now: float) -> None:
    ad.update(LastHeardFrom=int(now), AuthenticatedIdentity=author)
    if pilot := pilot_of(author):
        _confine(ad, *pilot)


def _confine(ad: ClassAd, id: str, owner: str) -> None:
    """Any user may run a pilot, so it must pose as no other host and get no other user's job."""
    host = pilot_host(id)
    if {ad.text("Machine"), ad.text("Name", "").rpartition("@")[2]} != {host}:
        raise Refused(Cause.PERMISSION, f"this pilot may advertise only as {host}")
    own = ad.lookup("Requirements") if "Requirements" in ad else "true"
    ad["Requirements"] = ExprTree(f"TARGET.User =?= {quote(owner)} && ({own})")
    ad["PilotOwner"] = owner
