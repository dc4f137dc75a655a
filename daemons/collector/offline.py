"""The last ads of hosts that were turned off. They stay listed, even across a restart."""

import math
from collections.abc import Iterable, Mapping

from minicondor.classad import ClassAd
from minicondor.config import Config
from minicondor.wire.codec import from_json, to_json
from minicondor.wire.collector import AdKey, AdType, Listing

from ..host.interface import Host
from ..service.database import Database
from .ad_store import AdStore, StoredAd

MIGRATIONS = ["CREATE TABLE offline (name TEXT PRIMARY KEY, author TEXT, ad BLOB NOT NULL)"]


class OfflineHosts:
    def __init__(self, host: Host, config: Config, store: AdStore) -> None:
        self.db = Database(host, config.path("SPOOL") / "collector.sqlite", MIGRATIONS)
        self._store = store
        self._records: dict[AdKey, StoredAd] = {}
        for author, stored in self.db.read("SELECT author, ad FROM offline").fetchall():
            ad = from_json(stored, ClassAd)
            self._records[AdKey.of(ad)] = StoredAd(Listing(ad), author, math.inf, None)
        self.restore(self._records)

    def restore(self, keys: Iterable[AdKey]) -> None:
        for key in keys:
            if record := self._records.get(key):
                self._store.put(key, record)

    async def record(self, listed: Mapping[AdKey, Listing], withdrawn: list[AdKey]) -> None:
        slots = {key: each.ad for key, each in listed.items() if key.type == AdType.SLOT}
        offline = {key: ad for key, ad in slots.items() if ad.boolean("Offline")}
        if not (offline or self._records):
            return
        entries = self._store.entries
        back = {
            (ad.text("Machine"), entries[k].author) for k, ad in slots.items() if k not in offline
        }
        for key, record in list(self._records.items()):
            is_back = (record.listing.ad.text("Machine"), record.author) in back
            if is_back or key in withdrawn:
                del self._records[key]
                self.db.write("DELETE FROM offline WHERE name = ?", key.name)
                if entries.get(key) is record:
                    self._store.withdraw([key])
        for key, ad in offline.items():
            if "PublicClaimId" not in ad:
                author = entries[key].author
                self._records[key] = StoredAd(Listing(ad), author, math.inf, None)
                self.db.write(
                    "REPLACE INTO offline VALUES (?, ?, ?)", key.name, author, to_json(ad)
                )
        await self.db.saved_or_failing()
