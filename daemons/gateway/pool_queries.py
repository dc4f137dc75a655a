"""Questions for the collector: `condor_status`, `Collector.query` and `Collector.locate`."""

from minicondor.classad import ClassAd
from minicondor.model.release import platform, version
from minicondor.wire.collector import AdType, QueryAds

from .client_config import OUR_SCHEDD, address_for_clients
from .line import Line
from .proxy import Proxy
from .query_ads import expression_in, limit_in, projection_in

_SYNONYMS = {"slot": AdType.SLOT, "any": None}
_ADDRESSES = ("MyAddress", "ScheddIpAddr", "StartdIpAddr")
_WHOSE = ["MyType", "Name"]


async def query(line: Line, collector: Proxy) -> None:
    asked = (await line.receive()).ad()
    if asked.text("LocationQuery") == OUR_SCHEDD:
        await line.send_part([1, _our_schedd(collector)])
    else:
        for kind in asked.text("TargetType", "Any").replace(",", " ").split():
            await _list(line, collector, _request(asked, kind))
    await line.send(0)


def _request(asked: ClassAd, kind: str) -> QueryAds:
    """In a query for several types of ad, each may have terms of its own."""

    def term(name: str) -> str:
        return kind + name if kind + name in asked else name

    return QueryAds(
        _SYNONYMS.get(kind.lower(), kind),
        expression_in(asked, term("Requirements")),
        projection_in(asked, term("Projection")),
        limit_in(asked, term("LimitResults")),
    )


async def _list(line: Line, collector: Proxy, request: QueryAds) -> None:
    wanted = request.projection
    if wanted:
        request.projection = [*wanted, *_WHOSE]

    def shown(ad: ClassAd) -> ClassAd:
        _redirect(ad, collector)
        return ad.project([*wanted, "MyType", *ad.references(wanted)]) if wanted else ad

    async def send(ads: list[ClassAd]) -> None:
        await line.send_part(field for ad in ads for field in (1, shown(ad)))

    await collector.relay(request, send)


def _redirect(ad: ClassAd, collector: Proxy) -> None:
    """No daemon but this one would understand the client, so it is given no other address."""
    ours = collector.config.text("SCHEDD_NAME")
    elsewhere = ad.text("MyType") == AdType.SCHEDD and ad.text("Name") != ours
    address = address_for_clients(collector.host.network.address, elsewhere=elsewhere)
    ad.update({name: address for name in _ADDRESSES if name in ad})
    ad.setdefault("CondorVersion", version())
    ad.setdefault("CondorPlatform", platform())


def _our_schedd(collector: Proxy) -> ClassAd:
    """Told from the configuration, so that clients find it even while it is being restarted."""
    ad = ClassAd({"MyType": AdType.SCHEDD, "MyAddress": ""})
    ad["Name"], ad["Machine"] = map(collector.config.text, ("SCHEDD_NAME", "FULL_HOSTNAME"))
    _redirect(ad, collector)
    return ad
