"""The ads that the collector holds: who may replace them, what it adds, and who watches them."""

from collections.abc import Iterable
from dataclasses import dataclass

from minicondor.classad import ClassAd, ExprTree, quote
from minicondor.security.identities import annex_of, pilot_host, pilot_of
from minicondor.security.levels import Level, Principal
from minicondor.wire.collector import AdKey, AdType, Changes, Listing
from minicondor.wire.message import Cause, Refused

from ..tasks import Notifier

LEVEL_TO_ADVERTISE = {
    AdType.SLOT.lower(): Level.ADVERTISE_STARTD,
    AdType.SCHEDD.lower(): Level.ADVERTISE_SCHEDD,
    AdType.SUBMITTER.lower(): Level.ADVERTISE_SCHEDD,
    AdType.MASTER.lower(): Level.ADVERTISE_MASTER,
    AdType.NEGOTIATOR.lower(): Level.NEGOTIATOR,
    AdType.ACCOUNTING.lower(): Level.NEGOTIATOR,
    AdType.LIMIT.lower(): Level.NEGOTIATOR,
    AdType.COLLECTOR.lower(): Level.DAEMON,
}


@dataclass
class StoredAd:
    listing: Listing
    author: str
    expires: float
    connection: object
    """If set, the ad is removed when this connection closes."""


class AdStore:
    def __init__(self) -> None:
        self.entries: dict[AdKey, StoredAd] = {}
        self.changed = Notifier()
        self.watchers: list[dict[AdKey, None]] = []
        """For each watcher, in order, the keys that have changed since it last looked."""

    def check_permission(self, author: Principal, key: AdKey) -> None:
        if not (key.type and key.name):
            raise Refused(Cause.INVALID, "an ad needs a MyType and a Name, both strings")
        level = LEVEL_TO_ADVERTISE.get(key.type.lower(), Level.WRITE)
        if level not in author.levels:
            raise Refused(Cause.PERMISSION, author.lack_of(level, f"an ad of type {key.type}"))
        entry = self.entries.get(key)
        if entry and entry.author != author.name and Level.ADMINISTRATOR not in author.levels:
            raise Refused(Cause.PERMISSION, f"the name {key.name} is in use by {entry.author}")

    def put(self, key: AdKey, entry: StoredAd) -> None:
        self.entries[key] = entry
        self._notify_watchers(key)

    def withdraw(self, keys: Iterable[AdKey]) -> None:
        for key in list(keys):
            if self.entries.pop(key, None):
                self._notify_watchers(key)

    def changes(self, keys: list[AdKey]) -> Changes:
        listed = [self.entries[key].listing for key in keys if key in self.entries]
        return Changes(listed, [key for key in keys if key not in self.entries])

    def _notify_watchers(self, key: AdKey) -> None:
        for unseen in self.watchers:
            unseen[key] = None
        self.changed.notify()


def set_collector_attributes(ad: ClassAd, author: str, now: float) -> None:
    ad.update(LastHeardFrom=int(now), AuthenticatedIdentity=author)
    if pilot := pilot_of(author):
        _restrict_pilot(ad, *pilot)


def _restrict_pilot(ad: ClassAd, id: str, owner: str) -> None:
    """Any user may run a pilot, so it is limited to its own host name and that user's jobs."""
    host = pilot_host(id, ad.text("Machine", "").partition(".")[0])
    if {ad.text("Machine"), ad.text("Name", "").rpartition("@")[2]} != {host}:
        raise Refused(Cause.PERMISSION, f"this pilot may advertise only as {host}")
    own = ad.lookup("Requirements") if "Requirements" in ad else "true"
    if annex := annex_of(id):
        ad["AnnexName"], own = annex, f"TARGET.MayUseAWS =?= true && ({own})"
    ad["Requirements"] = ExprTree(f"TARGET.User =?= {quote(owner)} && ({own})")
    ad["PilotOwner"] = owner
