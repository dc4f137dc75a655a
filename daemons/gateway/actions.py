"""Holding, releasing, removing and the like: `condor_rm`, `condor_hold`, and `Schedd.act`."""

import re

from minicondor.classad import ClassAd
from minicondor.model.jobs import JobId, id_of
from minicondor.wire.message import Cause, Refused
from minicondor.wire.queue import (
    ACTION_BY_NUMBER,
    Action,
    ActOnJobs,
    Outcome,
    Outcomes,
    QueryJobs,
    Reschedule,
    Selection,
)
from minicondor.words import split_list

from .command_ads import expression_in
from .connection import CedarConnection
from .proxy import Proxy

_OUTCOMES = {
    Outcome.SUCCESS: 1,
    Outcome.NOT_FOUND: 2,
    Outcome.BAD_STATUS: 3,
    Outcome.ALREADY_DONE: 4,
    Outcome.PERMISSION_DENIED: 5,
    Outcome.LIMIT_EXCEEDED: 6,
}
_JOB_BY_JOB = 1
_ID = re.compile(r"([0-9]{1,18})(?:\.([0-9]{1,18})|\.-1)?")


async def act(connection: CedarConnection, schedd: Proxy) -> None:
    request_ad = (await connection.receive()).ad()
    request = _request(request_ad)
    if request_ad.integer("ActionResultType") == _JOB_BY_JOB:
        request.selection = await _expand_constraint(schedd, request.selection)
    outcomes = await schedd.call(request)
    report = _report(request_ad, outcomes)
    report["TotalJobAds"] = sum((await schedd.totals()).everyone.values())
    await connection.send(report)
    if report["ActionResult"]:
        # HTCondor's schedd commits only when the client has answered. Ours has committed already.
        await connection.receive()
        await connection.send(1)


async def reschedule(connection: CedarConnection, schedd: Proxy) -> None:
    await schedd.call(Reschedule())


def _request(request_ad: ClassAd) -> ActOnJobs:
    if (number := request_ad.integer("JobAction", 0)) not in ACTION_BY_NUMBER:
        raise Refused(Cause.INVALID, f"minicondor has no action {number}")
    action = ACTION_BY_NUMBER[number]
    verb = {Action.FORCE_REMOVE: Action.REMOVE, Action.VACATE_FAST: Action.VACATE}.get(
        action, action
    )
    reason = f"{verb.name.title()}Reason"
    subcode = request_ad.integer("HoldReasonSubCode", 0)
    return ActOnJobs(action, _selection(request_ad), request_ad.text(reason), subcode)


def _selection(request_ad: ClassAd) -> Selection:
    """An empty selection matches no job."""
    if constraint := expression_in(request_ad, "ActionConstraint"):
        return Selection(constraint=constraint)
    words = split_list(request_ad.text("ActionIds", ""))
    ids = [found for word in words if (found := _ID.fullmatch(word))]
    if len(ids) < len(words):
        raise Refused(Cause.INVALID, "a job is named as CLUSTER or as CLUSTER.PROC")
    jobs = [JobId(int(id[1]), int(id[2])) for id in ids if id[2]]
    clusters = [int(id[1]) for id in ids if not id[2]]
    return Selection(jobs, clusters, constraint=None if ids else "false")


async def _expand_constraint(schedd: Proxy, selection: Selection) -> Selection:
    """The schedd tells the outcome for each job only if each is named."""
    if not selection.constraint:
        return selection
    ads, _ = await schedd.ads(QueryJobs(selection, ["ClusterId", "ProcId"]))
    jobs = [id_of(ad) for ad in ads]
    return Selection(jobs, constraint=selection.constraint if jobs else "false")


def _report(request_ad: ClassAd, outcomes: Outcomes) -> ClassAd:
    report = request_ad.project(["JobAction", "ActionResultType"])
    report["ActionResult"] = int(Outcome.SUCCESS in outcomes.totals)
    if request_ad.integer("ActionResultType") == _JOB_BY_JOB:
        for job, outcome in outcomes.named:
            report[f"job_{job.cluster}_{job.proc}"] = _OUTCOMES[outcome]
    else:
        report["result_total_0"] = 0
        for outcome, number in _OUTCOMES.items():
            report[f"result_total_{number}"] = outcomes.totals.get(outcome, 0)
    return report
