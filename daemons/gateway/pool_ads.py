"""The collector's ads: `condor_status`, `Collector.query` and `advertise`, `Schedd.get_claims`."""

import itertools

from msgspec.structs import replace

from minicondor.classad import ClassAd, ExprTree, quote
from minicondor.classad.wire import projector
from minicondor.security.levels import Level
from minicondor.wire.collector import (
    DAEMONS_BY_AD_TYPE,
    AdKey,
    AdType,
    Advertise,
    Changes,
    Listing,
    QueryAds,
)
from minicondor.wire.message import Cause, Refused
from minicondor.words import split_list

from ..rpc.query_results import parse_constraint
from ..service.advertiser import daemon_ad
from .client_config import OUR_HOST, OUR_SCHEDD
from .command_ads import expression_in, limit_in, projection_in
from .connection import CedarConnection
from .proxy import Proxy

ANY, GENERIC, STARTD = "Any", "Generic", "StartD"
QUERIES = {
    5: AdType.SLOT,
    6: AdType.SCHEDD,
    7: AdType.MASTER,
    9: "CkptServer",
    12: AdType.SUBMITTER,
    20: AdType.COLLECTOR,
    43: "License",
    46: "Storage",
    48: ANY,
    50: AdType.NEGOTIATOR,
    53: ANY,
    56: "HAD",
    71: "Grid",
    74: GENERIC,
    78: AdType.ACCOUNTING,
}
"""By HTCondor's number, the type of ad that a query is for unless it names others."""
_ADVERTISED: list[tuple[int, int, str, Level]] = [
    (0, 13, AdType.SLOT, Level.ADVERTISE_STARTD),
    (1, 14, AdType.SCHEDD, Level.ADVERTISE_SCHEDD),
    (2, 15, AdType.MASTER, Level.ADVERTISE_MASTER),
    (11, 18, AdType.SUBMITTER, Level.ADVERTISE_SCHEDD),
    (49, 51, AdType.NEGOTIATOR, Level.NEGOTIATOR),
    (77, 79, AdType.ACCOUNTING, Level.NEGOTIATOR),
    (58, 59, GENERIC, Level.WRITE),
]
UPDATES = {number: (kind, level) for number, _, kind, level in _ADVERTISED}
INVALIDATIONS = {number: (kind, level) for _, number, kind, level in _ADVERTISED}
_NO_MORE_ADS = 60011

_DAEMONS = {**DAEMONS_BY_AD_TYPE, AdType.SUBMITTER: "schedd", STARTD: "startd"}
_OLD_ADDRESS_NAMES = {"schedd": "ScheddIpAddr", "startd": "StartdIpAddr", "master": "MasterIpAddr"}
_COMPLETED = {name.lower() for name in ("MyAddress", "CondorLoadAvg", *_OLD_ADDRESS_NAMES.values())}
_NEEDED_TO_COMPLETE = ["MyType", "Name", "Machine", "ScheddName", "MyAddress", "LoadAvg"]
_OF_A_WHOLE_HOST = split_list(
    "Machine MyAddress CondorVersion CondorPlatform DaemonStartTime LastHeardFrom Arch OpSys "
    "OpSysAndVer DetectedCpus DetectedMemory TotalCpus TotalMemory TotalDisk TotalGPUs TotalSlots"
)


async def query(default: str, connection: CedarConnection, collector: Proxy) -> None:
    request_ad = (await connection.receive()).ad()
    if request_ad.text("LocationQuery") == OUR_SCHEDD:
        await connection.send_part([1, _our_schedd(collector)])
    else:
        if _is_for_local_daemon(request_ad):
            here = collector.config.text("FULL_HOSTNAME")
            request_ad["Requirements"] = ExprTree(f"Machine == {quote(here)}")
        for kind in split_list(request_ad.text("TargetType") or default):
            await _list_ads(connection, collector, _request(request_ad, kind))
    await connection.send(0)


async def query_directly(kind: str, connection: CedarConnection, collector: Proxy) -> None:
    """Only the ads of the daemon that the client has called, as they are now."""
    request = _request((await connection.receive()).ad(), kind)
    await _list_ads(connection, collector, replace(request, direct=collector.caller.target.name))
    await connection.send(0)


async def claims(connection: CedarConnection, collector: Proxy) -> None:
    """The slots that the schedd has claimed."""
    request = _request((await connection.receive()).ad(), AdType.SLOT)
    # The bindings send Python's None as text.
    wanted = "true" if request.constraint in (None, "None") else request.constraint
    claimed = f"RemoteScheddName =?= {quote(collector.caller.target.name)} && ({wanted})"
    await _list_ads(connection, collector, replace(request, constraint=claimed))
    await connection.send(0)


async def advertise(connection: CedarConnection, collector: Proxy) -> None:
    """Each ad after the first comes with its own command."""
    number, message = collector.caller.command, await connection.receive()
    while number != _NO_MORE_ADS:
        if number in UPDATES:
            (ad := message.ad()).setdefault("MyType", str(UPDATES[number][0]))
            changes = Changes([Listing(ad)])
        elif number in INVALIDATIONS:
            changes = await _withdrawal(collector, INVALIDATIONS[number][0], message.ad())
        else:
            raise Refused(Cause.INVALID, f"command {number} is not one that advertises")
        await collector.call(Advertise(changes))
        number = (message := await connection.receive()).integer()


async def _withdrawal(collector: Proxy, default: str, request_ad: ClassAd) -> Changes:
    name = request_ad.text("Name")
    named = f"Name == {quote(name)}" if name else expression_in(request_ad, "Requirements")
    kind = (request_ad.text("TargetType") if default == GENERIC else None) or default
    request = _generalized(QueryAds(kind, named or "false", list(_NEEDED_TO_COMPLETE)))
    return Changes(withdrawn=[AdKey.of(ad) for ad in (await collector.ads(request))[0]])


def _is_for_local_daemon(request_ad: ClassAd) -> bool:
    is_for_startd = expression_in(request_ad, "Requirements") == f'((Machine == "{OUR_HOST}"))'
    return is_for_startd or request_ad.text("LocationQuery") == OUR_HOST


def _request(request_ad: ClassAd, kind: str) -> QueryAds:
    """In a query for several types of ad, each may have terms of its own."""

    def term(name: str) -> str:
        return kind + name if kind + name in request_ad else name

    return QueryAds(
        kind,
        expression_in(request_ad, term("Requirements")),
        projection_in(request_ad, term("Projection")),
        limit_in(request_ad, term("LimitResults")),
    )


def _generalized(request: QueryAds) -> QueryAds:
    """In our collector's terms, if the type is one that stands for others."""
    kind = (request.type or ANY).lower()
    if kind == GENERIC.lower():
        others = [f'MyType != "{each}"' for each in AdType]
        constraint = " && ".join([*others, f"({request.constraint or 'true'})"])
        return replace(request, type=None, constraint=constraint)
    return replace(request, type={"slot": AdType.SLOT, ANY.lower(): None}.get(kind, request.type))


async def _list_ads(connection: CedarConnection, collector: Proxy, request: QueryAds) -> None:
    request = _generalized(request)
    project = projector(request.projection and [*request.projection, "MyType"])
    constraint = parse_constraint(request.constraint)

    async def send(ads: list[ClassAd]) -> None:
        shown = (project(_completed(ad, collector)) for ad in ads)
        await connection.send_part(field for ad in shown for field in (1, ad))

    if (request.type or "").lower() == STARTD.lower():
        ads = await _startd_ads(collector)
    elif constraint is not None and not _COMPLETED.isdisjoint(constraint.references()):
        # The collector would compare with other values than those that clients are shown.
        ads, _ = await collector.ads(QueryAds(request.type, direct=request.direct))
    else:
        needed = request.projection and [*request.projection, *_NEEDED_TO_COMPLETE]
        await collector.relay(replace(request, projection=needed), send)
        return
    world = collector.host.world
    matching = (
        ad
        for ad in ads
        if constraint is None or constraint.holds(_completed(ad, collector), world=world)
    )
    for ad in itertools.islice(matching, request.limit):
        await send([ad])


async def _startd_ads(collector: Proxy) -> list[ClassAd]:
    """Our startds list only slots. What all of a host's have in common makes up its own ad."""
    slots, _ = await collector.ads(QueryAds(AdType.SLOT, "DynamicSlot =!= true", _OF_A_WHOLE_HOST))
    hosts = {slot.text("Machine", ""): slot for slot in slots}
    for name, ad in hosts.items():
        ad.update(MyType=STARTD, Name=name)
    return list(hosts.values())


def _completed(ad: ClassAd, collector: Proxy) -> ClassAd:
    """Add what clients expect. No other daemon would understand them, so each address is ours."""
    if "MyAddress" in ad and (daemon := _DAEMONS.get(ad.text("MyType", ""))):
        name = ad.text("ScheddName") or ad.text("Name") if daemon == "schedd" else None
        name = name or ad.text("Machine", "")
        address = str(collector.caller.target._replace(daemon=daemon, name=name))
        ad.update({"MyAddress": address, _OLD_ADDRESS_NAMES.get(daemon, "MyAddress"): address})
    if "LoadAvg" in ad:
        ad.setdefault("CondorLoadAvg", ad["LoadAvg"])
    return ad


def _our_schedd(collector: Proxy) -> ClassAd:
    """Built from the configuration, so that clients find it even while it is being restarted."""
    host, config = collector.host, collector.config
    return _completed(daemon_ad(host, config, AdType.SCHEDD, config.text("SCHEDD_NAME")), collector)
