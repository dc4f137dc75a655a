"""The table that the schedd runs on, and `apply`, the only way to change a job, a run or a claim.

`apply` takes one event. If it is a job's event, the table says whether the job's status allows it,
which status comes next, and which action does the rest. An action may raise further events: a run
that ends raises `Complete`, `Requeue`, `Hold` or `Abort`. When none is left, the transaction
counts, indexes and saves all that changed, and the caller gets the effects to carry out.

A status changes at once, but a run ends only when its processes are known to be gone. So a job that
is held, removed or released again may still have a run, and gets no other until that one has ended.
A completed or removed job with no run goes to the history, unless `leave_in_queue` keeps it.
"""

from collections.abc import Callable
from enum import Enum
from typing import Any, NamedTuple

from minicondor.model.jobs import HoldCode, JobStatus

from . import (
    events,
    grid_attempts,
    job_actions,
    next_runs,
    parallel_runs,
    queue_actions,
    run_actions,
    run_progress,
)
from .effects import Effect, ReportBug, StatusChanged
from .events import ClaimEvent, Event, JobEvent
from .queue_state import QueueState
from .records import COMPLETED, HELD, IDLE, REMOVED, RUNNING, SUSPENDED, Claim, Job
from .transaction import Transaction


class Next(Enum):
    """Where a row leads, if not to another status."""

    SAME = "unchanged"
    HISTORY = "the history"


class Row(NamedTuple):
    event: type[JobEvent]
    sources: tuple[JobStatus, ...]
    target: JobStatus | Next
    action: Callable[[Transaction, Job, Any], None] | None = None


ACTIVE = RUNNING, SUSPENDED

JOB_TABLE = (
    Row(events.Start, (IDLE,), RUNNING, run_actions.start),
    Row(events.StartedAhead, (IDLE,), RUNNING),
    Row(events.Complete, ACTIVE, COMPLETED),
    Row(events.Skip, (IDLE,), COMPLETED, job_actions.skip),
    Row(events.Requeue, ACTIVE, IDLE),
    Row(events.Vacate, ACTIVE, Next.SAME, job_actions.vacate),
    Row(events.Suspend, (RUNNING,), SUSPENDED, job_actions.suspend_or_continue),
    Row(events.Continue, (SUSPENDED,), RUNNING, job_actions.suspend_or_continue),
    Row(events.Hold, (IDLE, *ACTIVE), HELD, job_actions.hold),
    Row(events.Release, (HELD,), IDLE, job_actions.release),
    Row(events.Remove, (IDLE, *ACTIVE, HELD), REMOVED, job_actions.remove),
    Row(events.Remove, (COMPLETED,), Next.SAME, job_actions.remove_completed),
    Row(events.KeepRemoved, (COMPLETED,), REMOVED),
    Row(events.Abort, (REMOVED,), Next.SAME, job_actions.abort),
    Row(events.ForceRemove, (REMOVED,), Next.HISTORY, job_actions.force_remove),
    Row(events.Edit, (IDLE, *ACTIVE, HELD, REMOVED, COMPLETED), Next.SAME, job_actions.edit),
    Row(events.InputsSpooled, (HELD,), Next.SAME, job_actions.inputs_spooled),
    Row(events.ReleaseSpooled, (HELD,), IDLE),
    Row(events.OutputsRetrieved, (COMPLETED,), Next.SAME, job_actions.outputs_retrieved),
    # Only for the grid universe and the job router
    Row(events.SendToGrid, (IDLE,), Next.SAME, grid_attempts.send_to_grid),
    Row(events.GridUpdated, (IDLE, RUNNING, HELD, REMOVED), Next.SAME, grid_attempts.grid_updated),
    Row(events.StartedOnGrid, (IDLE,), RUNNING, grid_attempts.started),
)

CLAIM_TABLE: dict[type[Event], Callable[[Transaction, Claim, Any], None]] = {
    events.LeaseRenewed: run_actions.lease_renewed,
    events.RunProgressed: run_progress.run_progressed,
    events.NodeReady: parallel_runs.node_ready,
    events.RunFinished: run_actions.run_finished,
    events.SendAhead: next_runs.send_ahead,
    events.WithdrawNext: next_runs.withdraw_next,
    events.NextDropped: next_runs.next_dropped,
    events.Disconnected: run_actions.disconnected,
    events.Reconnected: run_actions.reconnected,
    events.StopRun: run_actions.stop_run,
    events.RetireClaim: run_actions.retire_claim,
    events.ClaimEnded: run_actions.claim_ended,
}

QUEUE_TABLE: dict[type[Event], Callable[[Transaction, Any], None]] = {
    events.AddCluster: queue_actions.add_cluster,
    events.IndexJobs: queue_actions.index_jobs,
    events.AddClaim: run_actions.add_claim,
    events.RestoreClaim: run_actions.restore_claim,
    events.AssignClaims: run_actions.assign_claims,
    events.CheckPolicy: queue_actions.check_policy,
    events.DeferralsDue: queue_actions.deferrals_due,
    events.SignificantAttributes: queue_actions.significant_attributes,
}

_ROWS = {(status, row.event): row for row in JOB_TABLE for status in row.sources}


def row_for(status: JobStatus, event: type[JobEvent]) -> Row | None:
    return _ROWS.get((status, event))


def apply(state: QueueState, event: Event) -> list[Effect]:
    """An event that does not apply, such as one for a job that has left, changes nothing."""
    tx = Transaction(state, event)
    effects = _run(tx)
    while left := tx.events:  # raised by the commit, for jobs that it indexed
        tx = Transaction(state, left.popleft())
        tx.events += left
        effects += _run(tx)
    return effects


def _run(tx: Transaction) -> list[Effect]:
    state = tx.state
    while tx.events:
        event = tx.events.popleft()
        try:
            if isinstance(event, JobEvent):
                _apply_to_job(tx, event)
            elif not isinstance(event, ClaimEvent):
                QUEUE_TABLE[type(event)](tx, event)
            elif claim := state.claims.get(event.claim):
                CLAIM_TABLE[type(event)](tx, claim, event)
        except Exception as error:
            _handle_bug(tx, event, error)
    return tx.commit()


def _apply_to_job(tx: Transaction, event: JobEvent) -> None:
    if not ((job := tx.state.job(event.job)) and (row := row_for(job.status, type(event)))):
        return
    if job.follows_first_proc and not isinstance(event, events.Edit):
        job = job.cluster.jobs[0]
    tx.open_job(job)
    if isinstance(row.target, JobStatus):
        starts_on = tx.state.claims[event.claims[0]] if isinstance(event, events.Start) else None
        claim = job.run.claims[0] if job.run else starts_on
        tx.effects.append(StatusChanged(job.id, job.status, row.target, claim))
        job.ad.update(LastJobStatus=int(job.status), JobStatus=int(row.target))
        job.ad["EnteredCurrentStatus"] = int(tx.now)
        job.status = row.target
    if row.event in grid_attempts.STOPPED_BY:
        grid_attempts.stop(tx, job)
    if row.action:
        row.action(tx, job, event)
    if row.target is Next.HISTORY:
        tx.archive(job)


def _handle_bug(tx: Transaction, event: Event, error: Exception) -> None:
    """A bug that one odd ad meets must not end the schedd, and again at every restart.

    A job that it kept from starting, or left running with no run, is held.
    """
    tx.effects.append(ReportBug(f"applying {type(event).__name__}", error))
    reason = f"The schedd failed on this job ({error!r}); its log has the details"
    jobs = (job for job in tx.open_jobs if not job.follows_first_proc)
    stranded = [job.id for job in jobs if job.is_active and not job.may_have_processes]
    for id in [event.job] if isinstance(event, events.AssignClaims) else stranded:
        tx.events.append(events.Hold(id, reason, HoldCode.UNSPECIFIED))
