"""A job that is sent ahead, to begin on a claim as soon as the claim's run has ended.

It has a run, so it goes nowhere else, but it is still Idle and its ad is unchanged. That lasts
until the starter says that it has begun or never will, or until the claim is over. Any change to
the job withdraws it.
"""

from minicondor.classad import ClassAd
from minicondor.classad.wire import strings_holding
from minicondor.wire.runs import RunId

from . import events
from .effects import OrdersChanged
from .job_actions import log_postponed
from .queue_state import QueueState
from .records import IDLE, REMOVED, RUNNING, Claim, Job, Run
from .run_statistics import record_start
from .transaction import Transaction


def send_ahead(tx: Transaction, claim: Claim, event: events.SendAhead) -> None:
    """Only a job that needs nothing decided at its start, behind a run that has one claim."""
    state, run = tx.state, claim.run
    if not (run and run.claims == [claim] and run.lease == event.lease and not run.orders.stop):
        return
    if claim.next_run or claim.is_retired or not (job := state.job(event.job)):
        return
    if not job.autocluster or state.deferrals.affects(job) or strings_holding(job.ad, "$$("):
        return
    claim.last_signature = state.autoclusters[job.autocluster].signature
    state.autoclusters.discard(job)
    id = RunId(job.id, job.ad.integer("NumShadowStarts", 0) + 1)
    claim.next_run = job.run = Run(id, event.lease, tx.now, [claim])
    state.claims_with_next[claim] = None
    tx.open_claim(claim)


def withdraw_next(tx: Transaction, claim: Claim, event: events.WithdrawNext) -> None:
    if (run := claim.next_run) and not run.is_withdrawn:
        run.is_withdrawn = True
        tx.effects.append(OrdersChanged(claim))


def next_dropped(tx: Transaction, claim: Claim, event: events.NextDropped) -> None:
    """Nothing ran, so the job is as it was, apart from what users did to it meanwhile."""
    if (run := _take_next(tx, claim)) and (job := tx.state.job(run.id.job)):
        tx.open_job(job)
        job.run = None
        for change in run.postponed:
            log_postponed(tx, job, change)
        if job.status is REMOVED:
            tx.events.append(events.Abort(job.id))


def begin_next(tx: Transaction, claim: Claim, *, is_lost: bool = False) -> Run | None:
    """Make it the claim's run. If the claim is lost it may have begun, so its number is used up."""
    if run := _take_next(tx, claim):
        claim.run, claim.seen, run.began = run, 0, tx.now
        if job := tx.state.job(run.id.job):
            tx.open_job(job)
            record_start(job, claim, tx.now, tx.state.settings, tx.state.world)
            if job.status is IDLE and not (run.orders.stop or is_lost):
                tx.events.append(events.StartedAhead(job.id))
    return run


def ad_for_next_run(state: QueueState, claim: Claim, job: Job) -> ClassAd:
    """The job's own attributes, as they will be once it has begun."""
    assert job.run
    ad, now = job.ad.own().chained_to(job.cluster.ad), state.world.now()
    begun = Job(job.id, ad, job.cluster, RUNNING, job.owner, job.submitter)
    record_start(begun, claim, now, state.settings, state.world)
    ad.update(LastJobStatus=int(IDLE), JobStatus=int(RUNNING), EnteredCurrentStatus=int(now))
    ad["JobLeaseDuration"] = int(job.run.lease)
    return ad.own()


def _take_next(tx: Transaction, claim: Claim) -> Run | None:
    run, claim.next_run = claim.next_run, None
    if run:
        del tx.state.claims_with_next[claim]
        tx.open_claim(claim)
    return run
