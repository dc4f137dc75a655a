"""Collector: the ads of a pool's slots and daemons."""

import contextlib
from collections.abc import Iterable, Mapping, Sequence
from enum import IntEnum
from typing import Any

from minicondor.classad import ClassAd, ExprTree, quote
from minicondor.config.pool_folder import PoolFolder
from minicondor.errors import MinicondorError
from minicondor.htcondor.daemon_client import LOCATION, DaemonClient
from minicondor.htcondor.selection import name_or_host, text_of
from minicondor.wire import collector as wire
from minicondor.wire.address import COLLECTOR_PORT, Address
from minicondor.wire.message import Refused

_LOCATION = ["MyType", *LOCATION, "CondorVersion", "CondorPlatform"]


class AdType(IntEnum):
    Startd = 0
    Schedd = 1
    Master = 2
    StartdPrivate = 5
    Submitter = 6
    Collector = 7
    Any = 10
    Negotiator = 13
    Generic = 15
    Accounting = 23
    Slot = 24


class DaemonType(IntEnum):
    Any = 1
    Master = 2
    Schedd = 3
    Startd = 4
    Collector = 5
    Negotiator = 6
    Generic = 18


AdTypes = AdType
DaemonTypes = DaemonType

_MY_TYPES = {
    AdType.Startd: wire.AdType.SLOT,
    AdType.Slot: wire.AdType.SLOT,
    AdType.Schedd: wire.AdType.SCHEDD,
    AdType.Master: wire.AdType.MASTER,
    AdType.Submitter: wire.AdType.SUBMITTER,
    AdType.Collector: wire.AdType.COLLECTOR,
    AdType.Negotiator: wire.AdType.NEGOTIATOR,
    AdType.Accounting: "Accounting",
}
_COMMANDS = {
    "UPDATE_AD_GENERIC": "Generic",
    "UPDATE_STARTD_AD": wire.AdType.SLOT,
    "UPDATE_SCHEDD_AD": wire.AdType.SCHEDD,
    "UPDATE_MASTER_AD": wire.AdType.MASTER,
    "UPDATE_SUBMITTOR_AD": wire.AdType.SUBMITTER,
    "UPDATE_COLLECTOR_AD": wire.AdType.COLLECTOR,
    "UPDATE_NEGOTIATOR_AD": wire.AdType.NEGOTIATOR,
    "UPDATE_ACCOUNTING_AD": wire.AdType.ACCOUNTING,
}


class Collector:
    """The collector at `host[:port]` or in an ad; by default, that of the selected pool folder."""

    def __init__(self, pool: str | Mapping[str, Any] | PoolFolder | None = None) -> None:
        folder = pool if isinstance(pool, PoolFolder) else PoolFolder.locate()
        if isinstance(pool, Mapping):
            self.peer = DaemonClient.located("collector", pool, folder)
            return
        place = pool if isinstance(pool, str) and pool else _collector_elsewhere(folder)
        self.peer = DaemonClient(
            "collector", Address.parse(place, COLLECTOR_PORT) if place else None, folder
        )

    def query(
        self,
        ad_type: AdType | str = AdType.Any,
        constraint: str | ExprTree | None = None,
        projection: Sequence[str] | None = None,
        statistics: str | None = None,
    ) -> list[ClassAd]:
        """The ads of one type, which may also be a `MyType`. They always hold all `statistics`."""
        if ad_type is AdType.StartdPrivate:  # without their claim ids, which no client may have
            slots = self.query(AdType.Slot, constraint, ["Name", "MyAddress"])
            return [ClassAd({**slot, "MyType": "MachinePrivate"}) for slot in slots]
        my_type = ad_type if isinstance(ad_type, str) else _MY_TYPES.get(ad_type)
        names = [*projection, "MyType"] if projection else None
        request = wire.QueryAds(my_type, text_of(constraint), names)
        try:
            ads = self.peer.ads(request)[0]
        except Refused:
            # Scripts name a startd or a schedd as if it were a collector, to get all its ads.
            own = Collector(self.peer.pool)
            if not self.peer.address or not (daemon := own._daemon_at(self.peer.address)):
                raise
            request.type, request.direct = my_type or daemon["MyType"], daemon["Name"]
            ads = own.peer.ads(request)[0]
        if ad_type is AdType.Generic:
            return [ad for ad in ads if ad.text("MyType") not in _MY_TYPES.values()]
        return ads

    def _daemon_at(self, address: Address) -> ClassAd | None:
        there = f"MyAddress == {quote(str(address))}"
        with contextlib.suppress(MinicondorError):
            for kind in (wire.AdType.SLOT, wire.AdType.SCHEDD):
                if ads := self.peer.ads(wire.QueryAds(kind, there, _LOCATION, limit=1))[0]:
                    return ads[0]
        return None

    def directQuery(
        self,
        daemon_type: DaemonType,
        name: str | None = None,
        projection: Sequence[str] | None = None,
        statistics: str | None = None,
    ) -> ClassAd:
        """A daemon's ad as it is now, and not as it was last advertised."""
        found = self.locate(daemon_type, name)
        wanted, names = f"Name == {quote(found['Name'])}", list(projection or ()) or None
        request = wire.QueryAds(found["MyType"], wanted, names, direct=found["Name"])
        if not (ads := self.peer.ads(request)[0]):
            raise MinicondorError(f"{found['Name']} is gone")
        return ads[0]

    def locate(self, daemon_type: DaemonType, name: str | None = None) -> ClassAd:
        """Where a daemon is. `name` is its own or its host's; without it, this host's is chosen."""
        named = name and name_or_host(name)
        found = self.query(AdType[daemon_type.name], named, _LOCATION)
        if not found:
            which = f" named {name!r}" if name else ""
            raise MinicondorError(f"the collector knows no {daemon_type.name.lower()}{which}")
        if name:
            return min(found, key=lambda ad: ad.text("Name", "").lower() != name.lower())
        if len(found) > 1:
            from minicondor.config import load_config

            here = load_config(self.peer.pool).text("FULL_HOSTNAME")
            found.sort(key=lambda ad: ad.text("Machine") != here)
        return found[0]

    def locateAll(self, daemon_type: DaemonType) -> list[ClassAd]:
        """Where each daemon of a type is."""
        return self.query(AdType[daemon_type.name], projection=_LOCATION)

    def advertise(
        self,
        ad_list: Iterable[Mapping[str, Any]],
        command: str = "UPDATE_AD_GENERIC",
        use_tcp: bool = True,
    ) -> None:
        """List ads, each of which needs a `Name`. Every connection is TCP."""
        if command not in _COMMANDS:
            raise MinicondorError(f"the command must be one of {', '.join(_COMMANDS)}")
        ads = [ClassAd(ad) for ad in ad_list]
        for ad in ads:
            if not ad.text("Name"):
                raise MinicondorError("an ad needs a Name to be advertised")
            ad.setdefault("MyType", str(_COMMANDS[command]))
        self.peer.call(wire.Advertise(wire.Changes([wire.Listing(ad) for ad in ads])))


def _collector_elsewhere(folder: PoolFolder) -> str | None:
    """The address of the collector that this host reports to, unless it runs its own."""
    if folder.socket("collector").exists():
        return None
    from minicondor.config import load_config

    config = load_config(folder)
    runs_one = "collector" in config.daemon_list()
    return None if runs_one else config.text("COLLECTOR_HOST")
