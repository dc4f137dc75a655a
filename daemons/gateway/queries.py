"""Queries: `condor_q`, `condor_history`, and the same calls in the bindings.

A list of jobs ends with an ad whose Owner is 0, which holds the totals or the error.
"""

from collections import Counter
from collections.abc import Awaitable, Callable

from minicondor.classad import ClassAd
from minicondor.classad.wire import projector
from minicondor.model.epochs import EPOCH
from minicondor.model.jobs import Universe, summary_counts
from minicondor.wire.message import Cause, Refused
from minicondor.wire.queue import QueryHistory, QueryJobs, Selection
from minicondor.words import split_list

from ..rpc.query_results import parse_constraint
from .command_ads import expression_in, limit_in, projection_in
from .connection import CedarConnection
from .job_sets import job_set_ads
from .proxy import Proxy

_NOT_OFFERED = {
    "QueryDefaultAutocluster": "autoclusters",
    "ProjectionIsGroupBy": "grouped jobs",
    "IncludeClusterAd": "the ads of clusters",
    "ScanLimit": "a history by -scanlimit; use -limit or -since",
}
_EPOCHS = "JOB_EPOCH"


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
    if request_ad.boolean("IncludeJobsetAds", False) and not only_totals:
        await connection.send_each(await _job_sets(schedd, request))
    if request_ad.boolean("NoProcAds", False):
        request.limit = 0
    totals = await schedd.relay(request, send)
    last = ClassAd({"Owner": 0, "MyType": "Summary", "ServerTime": int(schedd.host.now())})
    last.update(ErrorCode=0, **summary_counts("Allusers", totals.everyone))
    for prefix, counts in listed.items():
        last.update(summary_counts(prefix, counts))
    if request.mine and not totals.superuser:
        last.update(MyName=totals.caller, **summary_counts("My", totals.mine))
    return last


async def _job_sets(schedd: Proxy, request: QueryJobs) -> list[ClassAd]:
    constraint, world = parse_constraint(request.selection.constraint), schedd.host.world
    used = [
        *(request.projection or ["num"]),
        *(constraint.references() if constraint is not None else ()),
    ]
    counted = any(name.lower().startswith("num") for name in used)
    sets = await job_set_ads(schedd, mine=request.mine, counted=counted)
    matching = [ad for ad in sets if constraint is None or constraint.holds(ad, world=world)]
    return list(map(projector(request.projection), matching[: request.limit]))


async def _list_history(connection: CedarConnection, schedd: Proxy, request_ad: ClassAd) -> ClassAd:
    source, sent = request_ad.text("HistoryRecordSource", "").upper(), 0
    kinds = {*split_list(request_ad.text("HistoryAdTypeFilter", "").upper())}
    if source not in ("", _EPOCHS) or not kinds <= {EPOCH if source else "JOB"}:
        text = "minicondor keeps no history but that of finished jobs and of their runs"
        raise Refused(Cause.INVALID, text)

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
        epochs=source == _EPOCHS,
    )
    await schedd.relay(request, send)
    return ClassAd({"Owner": 0, "NumJobMatches": sent, "MalformedAds": 0})


def _check_offered(request_ad: ClassAd) -> None:
    for name, what in _NOT_OFFERED.items():
        if request_ad.get(name, False) is not False:
            raise Refused(Cause.INVALID, f"minicondor's gateway does not list {what}")
