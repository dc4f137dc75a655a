"""What daemons and tools ask of the collector."""

from enum import StrEnum
from typing import ClassVar, NamedTuple

from msgspec import field

from minicondor.classad import ClassAd
from minicondor.security.capabilities import Capability
from minicondor.security.levels import Level
from minicondor.wire.message import Done, Message, Request


class AdType(StrEnum):
    """The `MyType` of the ads that daemons send. Tools may advertise ads of any other type."""

    SLOT = "Machine"
    SCHEDD = "Scheduler"
    SUBMITTER = "Submitter"
    MASTER = "DaemonMaster"
    NEGOTIATOR = "Negotiator"
    COLLECTOR = "Collector"
    ACCOUNTING = "Accounting"
    LIMIT = "ConcurrencyLimit"


DAEMON_AD_TYPES = {
    "negotiator": AdType.NEGOTIATOR,
    "schedd": AdType.SCHEDD,
    "startd": AdType.SLOT,
}
"""For each daemon that a job needs, the type of ad which shows that it is running."""
DAEMONS_BY_AD_TYPE: dict[str, str] = {
    **{kind: daemon for daemon, kind in DAEMON_AD_TYPES.items()},
    AdType.MASTER: "master",
    AdType.COLLECTOR: "collector",
}


class AdKey(NamedTuple):
    type: str
    name: str
    daemon: str = ""
    """Tells apart the ads of one submitter at several schedds."""

    @classmethod
    def of(cls, ad: ClassAd) -> "AdKey":
        return cls(ad.text("MyType", ""), ad.text("Name", ""), ad.text("ScheddName", ""))


class Listing(Message):
    """An ad and its capability. Only the negotiator is sent the capability."""

    ad: ClassAd
    capability: Capability | None = None


class Changes(Message):
    """Ads that are new or have changed, and ads that are gone."""

    listed: list[Listing] = field(default_factory=list)
    withdrawn: list[AdKey] = field(default_factory=list)


class Advertise(Request[Done]):
    """List or withdraw ads. Each type of ad needs its own ADVERTISE level besides.

    An ad lasts for CLASSAD_LIFETIME unless it is sent again. With `while_connected` it is also
    removed when this connection closes, so a dead daemon does not stay listed.
    The collector closes that connection if no Advertise follows within `silence_limit` seconds.
    """

    level: ClassVar = Level.READ
    changes: Changes
    while_connected: bool = False
    silence_limit: float | None = None


class QueryAds(Request[Done]):
    """List the public ads of one type, or of all, in the order of their names, as Ads messages.

    A projection also brings the attributes that the named ones refer to.
    """

    level: ClassVar = Level.READ
    type: str | None = None
    constraint: str | None = None
    projection: list[str] | None = None
    limit: int | None = None
    direct: str | None = None
    """Only the ads of the daemon with this name or on this host, which first sends them afresh."""


class ResendAds(Request[Done]):
    """Collector to daemon: bring your ads up to date now."""

    level: ClassVar = Level.DAEMON


class WatchAds(Request[Done]):
    """Send every slot, schedd and submitter ad with its capability, and then each change."""

    level: ClassVar = Level.NEGOTIATOR
