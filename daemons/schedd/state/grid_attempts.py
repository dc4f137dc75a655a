"""A job's attempt at a grid resource, which stands in for a run.

The job gets no other, and cannot leave, until its grid manager has cleared this one. It is kept in
the job's ad, so it is saved with every change of the job.
"""

from minicondor.eventlog import events as job_log
from minicondor.model.grid import GRID_ATTEMPT
from minicondor.wire.codec import from_json, to_json
from minicondor.wire.grid import GridAttempt

from .effects import TellGridManager
from .records import Job
from .transaction import Transaction


def attempt_of(job: Job) -> GridAttempt | None:
    if not job.is_on_grid:
        return None
    return from_json(job.ad.text(GRID_ATTEMPT, "").encode(), GridAttempt)


def store_attempt(job: Job, attempt: GridAttempt) -> None:
    job.ad[GRID_ATTEMPT] = to_json(attempt).decode()


def stop_attempt(tx: Transaction, job: Job) -> None:
    """If the job has one."""
    if (attempt := attempt_of(job)) and not attempt.is_stopping:
        attempt.is_stopping = True
        store_attempt(job, attempt)
        tx.effects.append(TellGridManager(job))
        if "GridJobStartDate" in job.ad:
            end_execution(tx, job)
            tx.log(job, job_log.Evicted())


def end_execution(tx: Transaction, job: Job) -> None:
    seconds = float(int(tx.now) - job.ad.integer("GridJobStartDate", int(tx.now)))
    job.increment("RemoteWallClockTime", seconds)
    job.ad["LastRemoteWallClockTime"] = seconds
    job.rename_to_last("RemoteHost")
    job.unset("GridJobStartDate")
    tx.state.deadlines.discard(job.id)
