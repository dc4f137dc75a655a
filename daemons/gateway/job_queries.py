"""Listing jobs: `condor_q`, `condor_history`, `Schedd.query` and `Schedd.history`.

Both answers end with an ad whose Owner is 0, which holds the totals or says what went wrong.
"""

from collections import Counter
from collections.abc import Awaitable, Callable, Mapping

from minicondor.classad import ClassAd
from minicondor.classad.wire import projector
from minicondor.model.jobs import JobStatus, Universe
from minicondor.wire.message import Cause, Refused
from minicondor.wire.queue import QueryHistory, QueryJobs, Selection

from .connection import CedarConnection
from .proxy import Proxy
from .query_ads import expression_in, limit_in, projection_in

_NOT_OFFERED = {
    "QueryDefaultAutocluster": "autoclusters",
    "ProjectionIsGroupBy": "grouped jobs",
    "IncludeClusterAd": "the ads of clusters",
    "IncludeJobsetAds": "job sets",
    "NoProcAds": "anything but jobs",
    "HistoryRecordSource": "any history but that of finished jobs",
    "ScanLimit": "a history by -scanlimit; use -limit or -since",
}


async def queue(line: CedarConnection, schedd: Proxy) -> None:
    await _answer(line, schedd, _list_queue)


async def history(line: CedarConnection, schedd: Proxy) -> None:
    await _answer(line, schedd, _list_history)


async def _answer(
    line: CedarConnection,
    schedd: Proxy,
    send_jobs: Callable[[CedarConnection, Proxy, ClassAd], Awaitable[ClassAd]],
) -> None:
    asked = (await line.receive()).ad()
    try:
        _check_offered(asked)
        last = await send_jobs(line, schedd, asked)
    except Refused as refusal:
        last = ClassAd({"Owner": 0, "ErrorCode": 1, "ErrorString": str(refusal)})
    await line.send(last)


async def _list_queue(line: CedarConnection, schedd: Proxy, asked: ClassAd) -> ClassAd:
    only_totals = asked.boolean("SummaryOnly", False)
    wanted = ["JobStatus"] if only_totals else projection_in(asked)
    if wanted and asked.boolean("SendServerTime", True):
        wanted.append("ServerTime")
    # HTCondor counts DAGMan, and other jobs of the scheduler universe, apart.
    listed: dict[str, Counter[int]] = {"": Counter(), "Scheduler": Counter()}

    async def send(ads: list[ClassAd]) -> None:
        for ad in ads:
            prefix = "Scheduler" if ad.integer("JobUniverse") == Universe.SCHEDULER else ""
            listed[prefix][ad.integer("JobStatus", 0)] += 1
        if not only_totals:
            await line.send_each(map(projector(wanted), ads))

    request = QueryJobs(
        Selection(constraint=expression_in(asked, "Requirements")),
        wanted and [*wanted, "JobStatus", "JobUniverse"],
        limit_in(asked),
        mine=asked.get("MyJobs", False) is not False,
    )
    totals = await schedd.relay(request, send)
    last = ClassAd({"Owner": 0, "MyType": "Summary", "ServerTime": int(schedd.host.now())})
    last.update(ErrorCode=0, **_counts("Allusers", totals.everyone))
    for prefix, counts in listed.items():
        last.update(_counts(prefix, counts))
    if request.mine and not totals.superuser:
        last.update(MyName=totals.caller, **_counts("My", totals.mine))
    return last


async def _list_history(line: CedarConnection, schedd: Proxy, asked: ClassAd) -> ClassAd:
    sent = 0

    async def send(ads: list[ClassAd]) -> None:
        nonlocal sent
        sent += len(ads)
        await line.send_part(ads)

    request = QueryHistory(
        Selection(constraint=expression_in(asked, "Requirements")),
        projection_in(asked),
        limit_in(asked, "NumJobMatches"),
        expression_in(asked, "Since"),
        forwards=asked.boolean("HistoryReadForwards", False),
    )
    await schedd.relay(request, send)
    return ClassAd({"Owner": 0, "NumJobMatches": sent, "MalformedAds": 0})


def _check_offered(asked: ClassAd) -> None:
    for name, what in _NOT_OFFERED.items():
        if asked.get(name, False) is not False:
            raise Refused(Cause.INVALID, f"minicondor's gateway does not list {what}")


def _counts(prefix: str, by_status: Mapping[int, int]) -> dict[str, int]:
    counts = {status.name.title(): by_status.get(status, 0) for status in JobStatus}
    counts["Running"] += counts.pop("Transferring_Output")
    counts["Jobs"] = sum(by_status.values())
    return {prefix + name: count for name, count in counts.items()}
