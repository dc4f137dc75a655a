"""Queries: `condor_q`, `condor_history`, `condor_status`, and the same calls in the bindings.

A list of jobs ends with an ad whose Owner is 0, which holds the totals or the error.
"""

from collections import Counter
from collections.abc import Awaitable, Callable, Mapping

from minicondor.classad import ClassAd, ExprTree, quote
from minicondor.classad.wire import projector
from minicondor.model.jobs import JobStatus, Universe
from minicondor.wire.collector import AdType, QueryAds
from minicondor.wire.message import Cause, Refused
from minicondor.wire.queue import QueryHistory, QueryJobs, Selection
from minicondor.words import split_list

from ..service.advertiser import daemon_ad
from .client_config import OUR_HOST, OUR_SCHEDD, address_for_clients
from .connection import CedarConnection
from .proxy import Proxy

_NOT_OFFERED = {
    "QueryDefaultAutocluster": "autoclusters",
    "ProjectionIsGroupBy": "grouped jobs",
    "IncludeClusterAd": "the ads of clusters",
    "IncludeJobsetAds": "job sets",
    "NoProcAds": "anything but jobs",
    "HistoryRecordSource": "any history but that of finished jobs",
    "ScanLimit": "a history by -scanlimit; use -limit or -since",
}
_SYNONYMS = {"slot": AdType.SLOT, "any": None}
_OLD_ADDRESS_NAMES: dict[str, str] = {AdType.SCHEDD: "ScheddIpAddr", AdType.SLOT: "StartdIpAddr"}
_NEEDED_TO_COMPLETE = ["MyType", "Name", "MyAddress", "LoadAvg"]


async def queue(connection: CedarConnection, schedd: Proxy) -> None:
    await _answer_job_query(connection, schedd, _list_queue)


async def history(connection: CedarConnection, schedd: Proxy) -> None:
    await _answer_job_query(connection, schedd, _list_history)


async def _answer_job_query(
    connection: CedarConnection,
    schedd: Proxy,
    send_jobs: Callable[[CedarConnection, Proxy, ClassAd], Awaitable[ClassAd]],
) -> None:
    request_ad = (await connection.receive()).ad()
    try:
        _check_offered(request_ad)
        last = await send_jobs(connection, schedd, request_ad)
    except Refused as refusal:
        last = ClassAd({"Owner": 0, "ErrorCode": 1, "ErrorString": str(refusal)})
    await connection.send(last)


async def _list_queue(connection: CedarConnection, schedd: Proxy, request_ad: ClassAd) -> ClassAd:
    only_totals = request_ad.boolean("SummaryOnly", False)
    wanted = ["JobStatus"] if only_totals else projection_in(request_ad)
    if wanted and request_ad.boolean("SendServerTime", True):
        wanted.append("ServerTime")
    # HTCondor counts DAGMan, and other jobs of the scheduler universe, apart.
    listed: dict[str, Counter[int]] = {"": Counter(), "Scheduler": Counter()}

    async def send(ads: list[ClassAd]) -> None:
        for ad in ads:
            prefix = "Scheduler" if ad.integer("JobUniverse") == Universe.SCHEDULER else ""
            listed[prefix][ad.integer("JobStatus", 0)] += 1
        if not only_totals:
            await connection.send_each(map(projector(wanted), ads))

    request = QueryJobs(
        Selection(constraint=expression_in(request_ad, "Requirements")),
        wanted and [*wanted, "JobStatus", "JobUniverse"],
        limit_in(request_ad),
        mine=request_ad.get("MyJobs", False) is not False,
    )
    totals = await schedd.relay(request, send)
    last = ClassAd({"Owner": 0, "MyType": "Summary", "ServerTime": int(schedd.host.now())})
    last.update(ErrorCode=0, **_counts("Allusers", totals.everyone))
    for prefix, counts in listed.items():
        last.update(_counts(prefix, counts))
    if request.mine and not totals.superuser:
        last.update(MyName=totals.caller, **_counts("My", totals.mine))
    return last


async def _list_history(connection: CedarConnection, schedd: Proxy, request_ad: ClassAd) -> ClassAd:
    sent = 0

    async def send(ads: list[ClassAd]) -> None:
        nonlocal sent
        sent += len(ads)
        await connection.send_part(ads)

    request = QueryHistory(
        Selection(constraint=expression_in(request_ad, "Requirements")),
        projection_in(request_ad),
        limit_in(request_ad, "NumJobMatches"),
        expression_in(request_ad, "Since"),
        forwards=request_ad.boolean("HistoryReadForwards", False),
    )
    await schedd.relay(request, send)
    return ClassAd({"Owner": 0, "NumJobMatches": sent, "MalformedAds": 0})


def _check_offered(request_ad: ClassAd) -> None:
    for name, what in _NOT_OFFERED.items():
        if request_ad.get(name, False) is not False:
            raise Refused(Cause.INVALID, f"minicondor's gateway does not list {what}")


def _counts(prefix: str, by_status: Mapping[int, int]) -> dict[str, int]:
    counts = {status.name.title(): by_status.get(status, 0) for status in JobStatus}
    counts["Running"] += counts.pop("Transferring_Output")
    counts["Jobs"] = sum(by_status.values())
    return {prefix + name: count for name, count in counts.items()}


async def pool_ads(connection: CedarConnection, collector: Proxy) -> None:
    request_ad = (await connection.receive()).ad()
    if request_ad.text("LocationQuery") == OUR_SCHEDD:
        await connection.send_part([1, _our_schedd(collector)])
    else:
        if _is_for_local_daemon(request_ad):
            here = collector.config.text("FULL_HOSTNAME")
            request_ad["Requirements"] = ExprTree(f"Machine == {quote(here)}")
        for kind in split_list(request_ad.text("TargetType", "Any")):
            await _list_ads(connection, collector, _request(request_ad, kind))
    await connection.send(0)


def _is_for_local_daemon(request_ad: ClassAd) -> bool:
    is_for_startd = expression_in(request_ad, "Requirements") == f'((Machine == "{OUR_HOST}"))'
    return is_for_startd or request_ad.text("LocationQuery") == OUR_HOST


def _request(request_ad: ClassAd, kind: str) -> QueryAds:
    """In a query for several types of ad, each may have terms of its own."""

    def term(name: str) -> str:
        return kind + name if kind + name in request_ad else name

    return QueryAds(
        _SYNONYMS.get(kind.lower(), kind),
        expression_in(request_ad, term("Requirements")),
        projection_in(request_ad, term("Projection")),
        limit_in(request_ad, term("LimitResults")),
    )


async def _list_ads(connection: CedarConnection, collector: Proxy, request: QueryAds) -> None:
    wanted = request.projection
    if wanted:
        request.projection = [*wanted, *_NEEDED_TO_COMPLETE]

    def shown(ad: ClassAd) -> ClassAd:
        _complete(ad, collector)
        return projector(wanted and [*wanted, "MyType"])(ad)

    async def send(ads: list[ClassAd]) -> None:
        await connection.send_part(field for ad in ads for field in (1, shown(ad)))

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
    """Built from the configuration, so that clients find it even while it is being restarted."""
    host, config = collector.host, collector.config
    ad = daemon_ad(host, config, AdType.SCHEDD, config.text("SCHEDD_NAME"))
    _complete(ad, collector)
    return ad


def expression_in(query: ClassAd, name: str) -> str | None:
    return repr(query.lookup(name)) if name in query else None


def projection_in(query: ClassAd, name: str = "Projection") -> list[str] | None:
    """Clients send a list, or a string of names. With no names, they want every attribute."""
    names = query.get(name)
    if isinstance(names, str):
        names = split_list(names)
    return [str(each) for each in names] if isinstance(names, list) and names else None


def limit_in(query: ClassAd, name: str = "LimitResults") -> int | None:
    return limit if (limit := query.integer(name, -1)) >= 0 else None
