"""What a run does to its job and its claims: its start, lost contact, and its end."""

from minicondor.classad import ClassAd
from minicondor.eventlog import events as job_log
from minicondor.model.jobs import HoldCode, VacateCode
from minicondor.wire.runs import (
    Evicted,
    Exited,
    Failed,
    RunEnded,
    RunId,
)

from . import cron, events, parallel_runs, retries, run_statistics, usage
from .effects import DeleteClaim, InsertClaim
from .job_actions import log_postponed, update_orders
from .next_runs import begin_next, next_dropped
from .parallel_procs import proc_of_each_node
from .records import REMOVED, Claim, Job, Run
from .run_progress import merge, record_notes
from .substitution import Unmatched, substitute
from .transaction import Transaction


def add_claim(tx: Transaction, event: events.AddClaim) -> None:
    claim = Claim(event.info)
    tx.state.claims[claim.id] = claim
    tx.effects.append(InsertClaim(claim))


def restore_claim(tx: Transaction, event: events.RestoreClaim) -> None:
    claim = tx.state.claims[event.claim.id] = event.claim
    claim.lease_was_renewed = True
    for run in filter(None, (claim.run, claim.next_run)):
        if job := tx.state.job(run.id.job):
            job.run = run
            tx.state.autoclusters.discard(job)
    if claim.next_run:
        tx.state.claims_with_next[claim] = None
    tx.events.append(events.Disconnected(claim.id, "The schedd was restarted"))


def assign_claims(tx: Transaction, event: events.AssignClaims) -> None:
    """Start the job, unless it must wait or its `$$()` references have no value in the slot."""
    state = tx.state
    job, claims = state.job(event.job), [state.claims[id] for id in event.claims]
    if not (job and job.autocluster) or any(claim.run or claim.is_retired for claim in claims):
        return
    autocluster = state.autoclusters[job.autocluster]
    if (deferred := tx.defer(job)) or state.deferrals.note_start(job, tx.now):
        for other in [other for other in autocluster.jobs.values() if other is not job]:
            tx.defer(other)
    if deferred:
        return
    for claim in claims:
        claim.last_signature = autocluster.signature
    try:
        matched = substitute(job.ad, claims[0].info.slot, tx.state.world)[1]
        if job.cluster.is_parallel:
            for proc, claim in zip(proc_of_each_node(job), claims, strict=True):
                substitute(proc.ad, claim.info.slot, state.world)
    except Unmatched as error:
        tx.events.append(events.Hold(job.id, str(error), HoldCode.UNSPECIFIED))
    else:
        tx.events.append(events.Start(job.id, event.claims, event.lease, matched))


def start(tx: Transaction, job: Job, event: events.Start) -> None:
    """Give the job its next run number, which is committed before any starter hears of it."""
    claims = [tx.state.claims[id] for id in event.claims]
    job.ad.update(event.matched)
    run_statistics.record_start(job, claims[0], tx.now, tx.state.settings, tx.state.world)
    job.run = Run(RunId(job.id, job.ad.integer("NumShadowStarts", 1)), event.lease, tx.now, claims)
    for node, claim in enumerate(claims):
        claim.run, claim.node, claim.seen, claim.disconnected = job.run, node, 0, False
    if job.cluster.is_parallel:
        parallel_runs.start(tx, job, job.run)
    tx.open_claim(claims[0])


def lease_renewed(tx: Transaction, claim: Claim, event: events.LeaseRenewed) -> None:
    claim.lease_was_renewed = True


def stop_run(tx: Transaction, claim: Claim, event: events.StopRun) -> None:
    update_orders(tx, claim.run, event.stop)
    update_orders(tx, claim.next_run, event.stop)


def retire_claim(tx: Transaction, claim: Claim, event: events.RetireClaim) -> None:
    claim.is_retired = True


def disconnected(tx: Transaction, claim: Claim, event: events.Disconnected) -> None:
    if claim.run and claim.lease_was_renewed and not claim.disconnected:
        claim.disconnected = True
        if _is_another_disconnected(tx, claim):
            return
        _log(tx, claim, job_log.Disconnected(event.reason, claim.slot_name, claim.startd_address))
        if job := tx.state.job_on(claim):
            tx.open_job(job)
            job.ad["JobDisconnectedDate"] = int(tx.now)


def reconnected(tx: Transaction, claim: Claim, event: events.Reconnected) -> None:
    if claim.run and claim.disconnected:
        claim.disconnected = False
        if _is_another_disconnected(tx, claim):
            return
        _log(tx, claim, job_log.Reconnected(claim.slot_name, claim.startd_address, event.starter))
        if job := tx.state.job_on(claim):
            tx.open_job(job)
            job.increment("NumJobReconnects")
            job.unset("JobDisconnectedDate")


def _is_another_disconnected(tx: Transaction, claim: Claim) -> bool:
    """The log says that a parallel job is disconnected once, for as long as any node is."""
    tx.open_claim(claim)
    claims = claim.run.claims if claim.run else []
    return any(each.disconnected for each in claims if each is not claim)


def claim_ended(tx: Transaction, claim: Claim, event: events.ClaimEnded) -> None:
    del tx.state.claims[claim.id]
    tx.effects.append(DeleteClaim(claim))
    if run := claim.run:
        if not run.report:  # or another node has ended the run already
            disconnected(tx, claim, events.Disconnected(claim.id, event.reason))
        if claim.disconnected and not _is_another_disconnected(tx, claim):
            _log(tx, claim, job_log.ReconnectFailed(event.reason, claim.slot_name))
        _end_on_claim(tx, claim, run, RunEnded(run.id, Evicted(event.reason), ClassAd()))
    if run := begin_next(tx, claim, is_lost=True):
        _end_on_claim(tx, claim, run, RunEnded(run.id, Evicted(event.reason), ClassAd()))


def run_finished(tx: Transaction, claim: Claim, event: events.RunFinished) -> None:
    if claim.run and claim.run.id == event.report.run:
        claim.is_retired |= event.report.claim_is_spent
        _end_on_claim(tx, claim, claim.run, event.report)
        if event.report.next_began:
            begin_next(tx, claim)
        else:
            next_dropped(tx, claim, events.NextDropped(claim.id))


def _end_on_claim(tx: Transaction, claim: Claim, run: Run, report: RunEnded) -> None:
    """The last of a run's claims ends the run."""
    job = tx.state.job(run.id.job)
    tx.open_claim(claim)
    claim.run = None
    run.claims.remove(claim)
    if job and not run.claims:
        job.run = None
    record_notes(tx, claim, run, report.notes)
    if run.parallel:
        parallel_runs.node_ended(tx, job, claim, run, report)
    else:
        run.report = report
    if job and run.report and not run.claims:
        _end_run(tx, job, claim, run, run.report)


def _end_run(tx: Transaction, job: Job, claim: Claim, run: Run, report: RunEnded) -> None:
    tx.open_job(job)
    tx.ended_runs.append(job)
    merge(job, report.attributes, but=usage.PER_RUN)
    used = usage.charge(job, claim.info.slot, run, report, tx.now)
    job.rename_to_last("RemoteHost", "PublicClaimId")
    for name in ("TransferringInput", "TransferringOutput", "JobDisconnectedDate"):
        job.ad.pop(name, None)
    cron.forget_schedule(job)
    tx.state.deadlines.discard(job.id)
    ending = report.ending
    if job.is_active and isinstance(ending, Exited):
        job_exited(tx, job, ending, used)
        return
    if job.is_active and isinstance(ending, Failed):
        ending = retries.retry(job, claim.info.slot, ending, tx.state.world) or ending
    if job.is_active and isinstance(ending, Evicted):
        usual = VacateCode.SCHEDD_VACATE if run.orders.stop else VacateCode.CLAIM_DEACTIVATED
        usual = VacateCode.RECONNECT_FAILED if claim.disconnected else usual
        run_statistics.record_vacate(job, run, ending, usual, tx.now)
    failure = ending if isinstance(ending, Failed) and job.is_active else None
    if failure:
        if failure.exited:
            run_statistics.record_exit(job, failure.exited)
        why = failure.reason, failure.code, failure.subcode
        where = run.parallel.deciding_slot if run.parallel else claim.slot_name
        tx.log(job, job_log.RemoteError(where, *why))
        tx.events.append(events.Hold(job.id, *why))
        job.ad.update(VacateReason=why[0], VacateReasonCode=int(why[1]), VacateReasonSubCode=why[2])
    else:
        tx.events.append((events.Abort if job.status is REMOVED else events.Requeue)(job.id))
    if isinstance(ending, Evicted) and ending.code:
        why = ending.reason, ending.code, ending.subcode
        tx.log(job, job_log.Evicted(used.run, used.resources, *why))
        job.ad["LastVacateTime"] = int(tx.now)
    elif failure or (run.executed and not run.stopped_by_policy):
        tx.log(job, job_log.Evicted(used.run, used.resources))
        job.ad["LastVacateTime"] = int(tx.now)
    if isinstance(ending, Evicted) and ending.reason:
        job.ad["VacateReason"] = ending.reason
    for change in run.postponed:
        log_postponed(tx, job, change)


def job_exited(tx: Transaction, job: Job, exited: Exited, used: usage.Used) -> None:
    how = run_statistics.record_exit(job, exited)
    job.increment("NumJobCompletions")
    tx.events.append(verdict := tx.state.policy.on_exit(job))
    if isinstance(verdict, events.Complete):
        job.ad["CompletionDate"] = int(tx.now)
        tx.log(job, job_log.Terminated(how, used.run, used.total, used.resources, tx.now))
    elif isinstance(verdict, events.Requeue):
        run_statistics.count_by_reason(job, "NumVacates", VacateCode.JOB_SHOULD_REQUEUE)
        tx.log(job, job_log.Requeued(how, verdict.reason, used.run))


def _log(tx: Transaction, claim: Claim, event: job_log.Event) -> None:
    tx.open_claim(claim)
    if job := tx.state.job_on(claim):
        tx.log(job, event)
