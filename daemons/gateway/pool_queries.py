"""Questions for the collector: `condor_status`, `Collector.query` and `Collector.locate`."""

from minicondor.classad import ClassAd, ExprTree, quote
from minicondor.classad.wire import projector
from minicondor.wire.collector import AdType, QueryAds
from minicondor.words import split_list

from ..service.advertiser import daemon_ad
from .client_config import OUR_HOST, OUR_SCHEDD, address_for_clients
from .connection import CedarConnection
from .proxy import Proxy
from .query_ads import expression_in, limit_in, projection_in

_SYNONYMS = {"slot": AdType.SLOT, "any": None}
_OLD_ADDRESS_NAMES: dict[str, str] = {AdType.SCHEDD: "ScheddIpAddr", AdType.SLOT: "StartdIpAddr"}
_NEEDED_TO_COMPLETE = ["MyType", "Name", "MyAddress", "LoadAvg"]


async def query(line: CedarConnection, collector: Proxy) -> None:
    asked = (await line.receive()).ad()
    if asked.text("LocationQuery") == OUR_SCHEDD:
        await line.send_part([1, _our_schedd(collector)])
    else:
        if _seeks_a_daemon_on_its_own_host(asked):
            here = collector.config.text("FULL_HOSTNAME")
            asked["Requirements"] = ExprTree(f"Machine == {quote(here)}")
        for kind in split_list(asked.text("TargetType", "Any")):
            await _list(line, collector, _request(asked, kind))
    await line.send(0)


def _seeks_a_daemon_on_its_own_host(asked: ClassAd) -> bool:
    is_for_startd = expression_in(asked, "Requirements") == f'((Machine == "{OUR_HOST}"))'
    return is_for_startd or asked.text("LocationQuery") == OUR_HOST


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


async def _list(line: CedarConnection, collector: Proxy, request: QueryAds) -> None:
    wanted = request.projection
    if wanted:
        request.projection = [*wanted, *_NEEDED_TO_COMPLETE]

    def shown(ad: ClassAd) -> ClassAd:
        _complete(ad, collector)
        return projector(wanted and [*wanted, "MyType"])(ad)

    async def send(ads: list[ClassAd]) -> None:
        await line.send_part(field for ad in ads for field in (1, shown(ad)))

    await collector.relay(request, send)


def _complete(ad: ClassAd, collector: Proxy) -> None:
    """Add what clients expect. No other daemon would understand them, so each address is ours."""
    kind, here = ad.text("MyType", ""), collector.host.network.address
    elsewhere = kind == AdType.SCHEDD and ad.text("Name") != collector.config.text("SCHEDD_NAME")
    if "MyAddress" in ad:
        names = ("MyAddress", _OLD_ADDRESS_NAMES.get(kind, "MyAddress"))
        ad.update(dict.fromkeys(names, address_for_clients(here, elsewhere=elsewhere)))
    if "LoadAvg" in ad:
        ad.setdefault("CondorLoadAvg", ad["LoadAvg"])


def _our_schedd(collector: Proxy) -> ClassAd:
    """Told from the configuration, so that clients find it even while it is being restarted."""
    host, config = collector.host, collector.config
    ad = daemon_ad(host, config, AdType.SCHEDD, config.text("SCHEDD_NAME"))
    _complete(ad, collector)
    return ad
