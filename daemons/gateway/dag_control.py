"""Halting, resuming and throttling a DAG: `htcondor dag`, and `DAGMan` in the bindings.

A client asks the schedd where DAGMan listens, and then calls it. Ours does not listen. The client
is sent back to us, and its order becomes an edit of DAGMan's job.
"""

import trio

from minicondor.classad import ClassAd
from minicondor.dag.control import (
    HALT,
    HALT_REASON,
    MAX_AGE,
    REQUEST,
    REQUEST_DONE,
    THROTTLES,
    Halt,
)
from minicondor.model.jobs import Universe
from minicondor.wire.message import Cause, Refused
from minicondor.wire.queue import EditJobs, Outcome, QueryJobs, Selection

from .command_ads import failure
from .connection import CedarConnection
from .proxy import Proxy

_HALT, _RESUME, _THROTTLE = 1, 2, 3
ANSWER_TIMEOUT = 15.0
_LIMITS = [each.attribute for each in THROTTLES.values()]


async def contact_info(connection: CedarConnection, schedd: Proxy) -> None:
    cluster = (await connection.receive()).ad().integer("ClusterId", 0)
    try:
        await _dagman_ad(schedd, cluster)
    except Refused as refusal:
        await connection.send(failure(refusal))
        return
    address = str(schedd.caller.target._replace(daemon="dagman", name=str(cluster)))
    # No secret is needed: the schedd decides who may edit the job.
    await connection.send(ClassAd({"Result": True, "Address": address, "Secret": "none"}))


async def command(connection: CedarConnection, schedd: Proxy) -> None:
    request_ad, name = (await connection.receive()).ad(), schedd.caller.target.name
    try:
        answer = await _obey(schedd, int(name[:18]) if name.isdecimal() else 0, request_ad)
        answer["Result"] = True
    except Refused as refusal:
        answer = failure(refusal)
    answer["Trusted"] = True
    await connection.send(answer)


async def _obey(schedd: Proxy, cluster: int, request_ad: ClassAd) -> ClassAd:
    order = request_ad.integer("DagCommand")
    if order == _THROTTLE:
        return await _throttle(schedd, cluster, request_ad)
    if order not in (_HALT, _RESUME):
        raise Refused(Cause.INVALID, f"minicondor's DAGMan has no command {order}")
    halt = Halt.PAUSE if request_ad.boolean("IsPause", False) else Halt.HALT
    changes = ClassAd({HALT: str(halt if order == _HALT else Halt.NONE)})
    changes[HALT_REASON] = request_ad.text("HaltReason", "")
    await _edit(schedd, cluster, changes)
    await trio.sleep(MAX_AGE)
    return ClassAd()


async def _throttle(schedd: Proxy, cluster: int, request_ad: ClassAd) -> ClassAd:
    changes = ClassAd({REQUEST: schedd.host.random.randbytes(16).hex()})
    for each in THROTTLES.values():
        if each.attribute in request_ad:
            if not 0 <= (limit := request_ad.integer(each.attribute, -1)) < 2**31:
                raise Refused(Cause.INVALID, "a limit must be a whole number, 0 or more")
            changes[each.requested] = limit
    await _edit(schedd, cluster, changes)
    with trio.move_on_after(ANSWER_TIMEOUT):
        while (ad := await _dagman_ad(schedd, cluster)).text(REQUEST_DONE) != ad.text(REQUEST):
            await trio.sleep(MAX_AGE)
        return ad.project(_LIMITS)
    text = f"DAG {cluster} is not running; the limits will apply when it does"
    raise Refused(Cause.UNAVAILABLE, text)


async def _edit(schedd: Proxy, cluster: int, changes: ClassAd) -> None:
    await _dagman_ad(schedd, cluster)
    outcomes = await schedd.call(EditJobs(Selection(clusters=[cluster]), changes))
    if Outcome.SUCCESS not in outcomes.totals:
        raise Refused(Cause.PERMISSION, f"DAG {cluster} has ended, or belongs to another user")


async def _dagman_ad(schedd: Proxy, cluster: int) -> ClassAd:
    names = ["JobUniverse", REQUEST, REQUEST_DONE, *_LIMITS]
    ads, _ = await schedd.ads(QueryJobs(Selection(clusters=[cluster]), names, limit=1))
    if not ads or ads[0].integer("JobUniverse") != Universe.SCHEDULER:
        raise Refused(Cause.NOT_FOUND, f"there is no DAG {cluster} in the queue")
    return ads[0]
