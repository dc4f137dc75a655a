"""Holding, releasing, removing and stopping a job, whoever asked for it."""

from collections.abc import Iterator

import msgspec

from minicondor.classad import ClassAdException, ExprTree
from minicondor.eventlog import events
from minicondor.model.accounts import Account
from minicondor.model.jobs import HoldCode, JobStatus
from minicondor.wire.queue import Selection
from minicondor.wire.runs import Stop

from .claim import Postponed
from .job import COMPLETED, HELD, IDLE, REMOVED, Job
from .policy import Fate, Verdict
from .queue import Queue


def hold(queue: Queue, job: Job, reason: str, code: int, subcode: int = 0) -> None:
    job.ad.update(HoldReason=reason, HoldReasonCode=int(code), HoldReasonSubCode=subcode)
    job.count("NumHolds")
    job.unset("ReleaseReason")
    queue.set_status(job, HELD)
    _log_after_run(queue, job, Postponed(reason, code, subcode))
    order(queue, job, stop=Stop.SOFT, signal=job.ad.text("HoldKillSig"))
    queue.save(job)


def account_or_hold(queue: Queue, job: Job) -> Account | None:
    if not (owner := queue.host.accounts.find(job.owner)):
        reason = f"There is no account named {job.owner} on the submit host"
        hold(queue, job, reason, HoldCode.FAILED_TO_ACCESS_USER_ACCOUNT)
    return owner


def release(queue: Queue, job: Job, reason: str) -> None:
    job.keep_as_last("HoldReason", "HoldReasonCode", "HoldReasonSubCode")
    job.ad["ReleaseReason"] = reason
    queue.set_status(job, IDLE)
    _log_after_run(queue, job, Postponed(reason))
    order(queue, job)
    queue.save(job)


def remove(queue: Queue, job: Job, reason: str) -> None:
    if _remove_alone(queue, job, reason):
        _remove_dependents(queue, job)


def _remove_alone(queue: Queue, job: Job, reason: str) -> bool:
    """True if it is aborted now, and not when its run has ended."""
    if job.status is COMPLETED:  # it has had its last event
        queue.leave(job)
        return False
    job.ad["RemoveReason"] = reason
    queue.set_status(job, REMOVED)
    if job.claim:
        stop = Stop.SOFT if job.ad.boolean("WantGracefulRemoval", True) else Stop.HARD
        order(queue, job, stop=stop, signal=job.ad.text("RemoveKillSig"))
        queue.save(job)
        return False
    _abort_alone(queue, job)
    return True


def force_out(queue: Queue, job: Job) -> None:
    """Let a removed job leave now, though its run may not have been seen to end."""
    if job.claim:
        order(queue, job, stop=Stop.HARD)
        queue.log(job, events.Aborted(job.ad.text("RemoveReason", "")))
        _remove_dependents(queue, job)
    queue.leave(job)


def abort(queue: Queue, job: Job) -> None:
    _abort_alone(queue, job)
    _remove_dependents(queue, job)


def _abort_alone(queue: Queue, job: Job) -> None:
    queue.log(job, events.Aborted(job.ad.text("RemoveReason", "")))
    retire(queue, job)


def _remove_dependents(queue: Queue, job: Job) -> None:
    """As a DAG's nodes go with it. This comes last, so a running DAGMan can do it in good order."""
    aborted = [job]  # no recursion, since a chain may be as long as the queue
    while aborted:
        for other in _dependents(queue, gone := aborted.pop()):
            if _remove_alone(queue, other, f"job {gone.id}, which it belongs to, was removed"):
                aborted.append(other)


def _dependents(queue: Queue, job: Job) -> Iterator[Job]:
    """Those that are dormant are dropped on the way."""
    if not (text := job.ad.text("OtherJobRemoveRequirements")):
        return
    try:
        wanted = ExprTree(text)
    except ClassAdException:
        return
    for other in queue.candidates(Selection(owners=[job.owner])):
        if other.status is not REMOVED and wanted.holds(other.ad, world=queue.host.world):
            if other.cluster.dormant and wanted.holds(other.cluster.ad, world=queue.host.world):
                queue.drop_dormant(other.cluster)
            yield other


def retire(queue: Queue, job: Job) -> None:
    """The job has ended for good. It leaves, unless `leave_in_queue` keeps it."""
    if is_kept(queue, job):
        queue.save(job)
    else:
        queue.leave(job)


def is_kept(queue: Queue, job: Job) -> bool:
    return job.ad.boolean("LeaveJobInQueue", False, world=queue.host.world)


def order(queue: Queue, job: Job, stop: Stop = Stop.NO, **changes: object) -> None:
    """Change what the job's run, if it has one, is told. A stop is never taken back."""
    if (claim := job.claim) and (run := claim.run):
        run.orders = msgspec.structs.replace(run.orders, stop=max(stop, run.orders.stop), **changes)
        queue.store.save_run(claim)
        claim.changed.ring()


def apply_periodic_policy(queue: Queue, job: Job) -> None:
    if job.status in (COMPLETED, REMOVED) and not job.claim and not is_kept(queue, job):
        queue.leave(job)
    elif job.status is not JobStatus.REMOVED and (
        verdict := queue.policy.periodic(job.ad, job.status)
    ):
        if job.claim and job.claim.run and job.is_active and verdict.fate is not Fate.VACATE:
            job.claim.run.stopped_by_policy = True
        carry_out(queue, job, verdict)


def carry_out(queue: Queue, job: Job, verdict: Verdict) -> None:
    match verdict.fate:
        case Fate.HOLD:
            hold(queue, job, verdict.reason, verdict.code, verdict.subcode)
        case Fate.RELEASE:
            release(queue, job, verdict.reason)
        case Fate.REMOVE:
            remove(queue, job, verdict.reason)
        case Fate.VACATE:
            order(queue, job, stop=Stop.SOFT)


def postponed_event(change: Postponed) -> events.Event:
    if change.code is None:
        return events.Released(change.reason)
    return events.Held(change.reason, change.code, change.subcode)


def _log_after_run(queue: Queue, job: Job, change: Postponed) -> None:
    if job.claim and job.claim.run:
        job.claim.run.postponed.append(change)
    else:
        queue.log(job, postponed_event(change))
