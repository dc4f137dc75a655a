"""What holding, releasing, removing, editing and spooling do to a job.

`transitions` has already opened the job and set its new status when it calls one of these.
"""

import msgspec

from minicondor.classad import ClassAdException, ExprTree
from minicondor.eventlog import events as job_log
from minicondor.model.jobs import HoldCode
from minicondor.wire.queue import Selection
from minicondor.wire.runs import Exited, Stop

from . import cron, events
from .effects import DropUnmaterialized, OrdersChanged
from .materialization import submit_event
from .records import HELD, REMOVED, Job, Postponed, Run
from .run_statistics import count_by_reason, record_exit
from .transaction import Transaction

_HOLD_ATTRIBUTES = "HoldReason", "HoldReasonCode", "HoldReasonSubCode"


def hold(tx: Transaction, job: Job, event: events.Hold) -> None:
    """A hold stops a running job: its run is told to stop, with the job's `hold_kill_sig`.

    `condor_hold` and the job's policy both end up here. The signal is sent in `starter/run.py`.
    """
    reason, code, subcode = event.reason, int(event.code), event.subcode
    job.ad.update(HoldReason=reason, HoldReasonCode=code, HoldReasonSubCode=subcode)
    count_by_reason(job, "NumHolds", code)
    job.unset("ReleaseReason")
    _log_after_run(tx, job, Postponed(reason, code, subcode))
    if job.run:
        job.run.stopped_by_policy |= event.by_policy
        update_orders(tx, job.run, Stop.SOFT, signal=job.ad.text("HoldKillSig"))


def release(tx: Transaction, job: Job, event: events.Release) -> None:
    job.rename_to_last(*_HOLD_ATTRIBUTES)
    job.ad["ReleaseReason"] = event.reason
    cron.forget_schedule(job)
    _log_after_run(tx, job, Postponed(event.reason))
    update_orders(tx, job.run)


def remove(tx: Transaction, job: Job, event: events.Remove) -> None:
    _drop_unmaterialized(tx, job, event)
    job.ad["RemoveReason"] = event.reason
    if job.run:
        job.run.stopped_by_policy |= event.by_policy
        if event.transfer:
            job.ad["TransferOnRemove"] = True
        is_graceful = event.transfer or job.ad.boolean("WantGracefulRemoval", True)
        stop = Stop.SOFT if is_graceful else Stop.HARD
        update_orders(tx, job.run, stop, signal=job.ad.text("RemoveKillSig"))
    elif not job.may_have_processes:
        tx.events.append(events.Abort(job.id))


def remove_completed(tx: Transaction, job: Job, event: events.Remove) -> None:
    """Its log has had its last event already. If it may leave, the history shows it completed."""
    _drop_unmaterialized(tx, job, event)
    removed = job.ad.copy()
    removed["JobStatus"] = int(REMOVED)
    if removed.boolean("LeaveJobInQueue", False, world=tx.state.world):
        job.ad["RemoveReason"] = event.reason
        tx.events.append(events.KeepRemoved(job.id))
    else:
        tx.archive(job)


def force_remove(tx: Transaction, job: Job, event: events.ForceRemove) -> None:
    if job.may_have_processes:
        update_orders(tx, job.run, Stop.HARD)
        abort(tx, job, events.Abort(job.id))


def abort(tx: Transaction, job: Job, event: events.Abort) -> None:
    """A DAG's nodes go with it only now, so that a running DAGMan could remove them itself."""
    tx.log(job, job_log.Aborted(job.ad.text("RemoveReason", "")))
    if not (text := job.ad.text("OtherJobRemoveRequirements")):
        return
    try:
        wanted = ExprTree(text)
    except ClassAdException:
        return
    reason, world = f"job {job.id}, which it belongs to, was removed", tx.state.world
    for other in tx.state.select(Selection(owners=[job.owner])):
        if other.status is not REMOVED and wanted.holds(other.ad, world=world):
            cluster = other.cluster
            whole = bool(cluster.unmaterialized) and wanted.holds(cluster.ad, world=world)
            tx.events.append(events.Remove(other.id, reason, whole_cluster=whole))


def vacate(tx: Transaction, job: Job, event: events.Vacate) -> None:
    job.ad["VacateReasonCode"] = int(event.code)
    update_orders(tx, job.run, event.stop)


def skip(tx: Transaction, job: Job, event: events.Skip) -> None:
    code, signal = (job.ad.integer(f"NoopJobExit{what}") for what in ("Code", "Signal"))
    exited = Exited(0) if code is None and signal is None else Exited(code, signal)
    job.ad["CompletionDate"] = int(tx.now)
    tx.log(job, job_log.Terminated(record_exit(job, exited)))


def suspend_or_continue(tx: Transaction, job: Job, event: events.Suspend | events.Continue) -> None:
    if event.by_user:
        update_orders(tx, job.run, suspend=isinstance(event, events.Suspend))


def edit(tx: Transaction, job: Job, event: events.Edit) -> None:
    priority = job.ad.integer("JobPrio", 0)
    job.ad.update(event.changes)
    if not job.run and any(name.lower().startswith("cron") for name in event.changes):
        cron.forget_schedule(job)
    if "JobPrio" in event.changes and (new := job.ad.integer("JobPrio", 0)) != priority:
        tx.log(job, job_log.AttributeChanged("JobPrio", str(priority), str(new)))
    update_orders(tx, job.run)
    tx.events.append(events.CheckPolicy(job.id))


def inputs_spooled(tx: Transaction, job: Job, event: events.InputsSpooled) -> None:
    job.ad.update(StageInStart=int(event.began), StageInFinish=int(tx.now))
    if "SUBMIT_UserLog" in job.ad:
        job.ad["UserLog"] = event.log
        tx.log(job, submit_event(job.ad, tx.state.address), job.ad.integer("QDate"))
    job.rename_to_last(*_HOLD_ATTRIBUTES)
    if job.ad.integer("JobStatusOnRelease") == HELD:
        job.ad["HoldReason"] = "submitted on hold at user's request"
        job.ad.update(HoldReasonCode=int(HoldCode.SUBMITTED_ON_HOLD), HoldReasonSubCode=0)
    else:
        job.ad["ReleaseReason"] = "Data files spooled"
        tx.events.append(events.ReleaseSpooled(job.id))


def outputs_retrieved(tx: Transaction, job: Job, event: events.OutputsRetrieved) -> None:
    job.ad.update(StageOutStart=int(event.began), StageOutFinish=int(tx.now))
    tx.events.append(events.CheckPolicy(job.id))


def update_orders(
    tx: Transaction, run: Run | None, stop: Stop = Stop.NO, **changes: object
) -> None:
    """Send a run new orders, and with them its job's ad. A stop can only get harder."""
    if run:
        run.orders = msgspec.structs.replace(run.orders, stop=max(stop, run.orders.stop), **changes)
        run.is_withdrawn |= run is run.claims[0].next_run
        tx.open_claim(run.claims[0])
        tx.effects += map(OrdersChanged, run.claims)


def log_postponed(tx: Transaction, job: Job, change: Postponed) -> None:
    if change.code is None:
        tx.log(job, job_log.Released(change.reason))
    else:
        tx.log(job, job_log.Held(change.reason, change.code, change.subcode))


def _log_after_run(tx: Transaction, job: Job, change: Postponed) -> None:
    """Readers of a log expect a run's eviction before the hold that caused it."""
    if job.run:
        job.run.postponed.append(change)
    else:
        log_postponed(tx, job, change)


def _drop_unmaterialized(tx: Transaction, job: Job, event: events.Remove) -> None:
    if event.whole_cluster and (cluster := job.cluster).unmaterialized:
        total = cluster.ad.integer("TotalSubmitProcs", 0)
        cluster.ad["TotalSubmitProcs"] = total - len(cluster.unmaterialized)
        cluster.unmaterialized.clear()
        tx.effects.append(DropUnmaterialized(cluster.id))
