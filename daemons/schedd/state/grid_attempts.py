"""A job's attempt at a grid resource, which stands in for a run. Other jobs never come here.

The job gets no other, and cannot leave, until its grid manager has cleared this one. It is stored
in the job's ad, so it is saved with every change of the job.
"""

from minicondor.classad import ClassAd
from minicondor.eventlog import events as job_log
from minicondor.model.grid import GRID_ATTEMPT
from minicondor.wire import grid
from minicondor.wire.codec import from_json, to_json
from minicondor.wire.runs import Exited, Failed

from . import events, usage
from .effects import TellGridManager
from .records import IDLE, REMOVED, Job
from .run_actions import job_exited
from .transaction import Transaction

STOPPED_BY = frozenset({events.Hold, events.Remove, events.Vacate})
_USAGE = "RemoteUserCpu", "RemoteSysCpu", "MemoryUsage", "ResidentSetSize", "DiskUsage"
_PLACE = "RouteName", "RoutedToResource", "GridJobId"
_DOWN = "GridResourceUnavailableTime", "GridResourceUnavailableReason"


def attempt_of(job: Job) -> grid.GridAttempt | None:
    if not job.is_on_grid:
        return None
    return from_json(job.ad.text(GRID_ATTEMPT, "").encode(), grid.GridAttempt)


def _store_attempt(job: Job, attempt: grid.GridAttempt) -> None:
    job.ad[GRID_ATTEMPT] = to_json(attempt).decode()


def stop(tx: Transaction, job: Job) -> None:
    """If the job has an attempt. Its eviction is logged before whatever caused it."""
    if (attempt := attempt_of(job)) and not attempt.is_stopping:
        attempt.is_stopping = True
        _store_attempt(job, attempt)
        tx.effects.append(TellGridManager(job))
        if "GridJobStartDate" in job.ad:
            _end_execution(tx, job)
            tx.log(job, job_log.Evicted())


def send_to_grid(tx: Transaction, job: Job, event: events.SendToGrid) -> None:
    if job.may_have_processes:
        return
    changes = ClassAd({name: job.ad.text(name, "") for name in ("GridResource", "Iwd")})
    if event.changes:
        changes.update(event.changes)
        job.ad.update(RouteName=event.route, RoutedToResource=changes.text("GridResource", ""))
    name = f"mc-{job.id}-{int(tx.state.world.random() * 2**48):012x}"
    _store_attempt(job, grid.GridAttempt(name, changes))
    tx.effects.append(TellGridManager(job))


def grid_updated(tx: Transaction, job: Job, event: events.GridUpdated) -> None:
    if not (attempt := attempt_of(job)) or attempt.name != event.name:
        return
    resource = attempt.changes.text("GridResource", "")
    match event.update:
        case grid.GridReserved(reservation):
            attempt.reservation = reservation
        case grid.GridSubmitted(remote_id) if not attempt.remote_id:
            attempt.remote_id = remote_id
            job.ad.update(GridJobId=f"{resource} {remote_id}", GridJobStatus="IDLE")
            tx.log(job, job_log.GridSubmitted(resource, f"{resource} {remote_id}"))
        case grid.GridStatus(True) if job.status is IDLE and not attempt.is_stopping:
            tx.events.append(events.StartedOnGrid(job.id, resource))
        case grid.GridStatus(False) if job.is_active and not attempt.is_stopping:
            _end_execution(tx, job)
            job.ad["GridJobStatus"] = "IDLE"
            tx.log(job, job_log.Evicted())
            tx.events.append(events.Requeue(job.id))
        case grid.GridAvailability(why_down):
            _record_availability(tx, job, resource, why_down)
        case grid.GridEnded(ending, used) if not attempt.ending:
            attempt.ending = ending
            job.ad.update((used or ClassAd()).project(_USAGE))
        case grid.GridCleared():
            _end_attempt(tx, job, attempt)
            return
    _store_attempt(job, attempt)


def started(tx: Transaction, job: Job, event: events.StartedOnGrid) -> None:
    now = int(tx.now)
    job.increment("NumJobStarts")
    job.increment("JobRunCount")
    job.ad.setdefault("JobStartDate", now)
    job.ad.update(JobCurrentStartDate=now, JobCurrentStartExecutingDate=now, GridJobStartDate=now)
    job.ad.update(GridJobStatus="RUNNING", RemoteHost=event.resource)
    tx.log(job, job_log.Executing(event.resource))


def _record_availability(tx: Transaction, job: Job, resource: str, why_down: str) -> None:
    was_down = job.ad.integer(_DOWN[0]) is not None
    if why_down:
        job.ad[_DOWN[1]] = why_down
    if why_down and not was_down:
        job.ad[_DOWN[0]] = int(tx.now)
        tx.log(job, job_log.GridResourceDown(resource))
    elif was_down and not why_down:
        for name in _DOWN:
            job.unset(name)
        tx.log(job, job_log.GridResourceUp(resource))


def _end_execution(tx: Transaction, job: Job) -> None:
    seconds = float(int(tx.now) - job.ad.integer("GridJobStartDate", int(tx.now)))
    job.increment("RemoteWallClockTime", seconds)
    job.ad["LastRemoteWallClockTime"] = seconds
    job.rename_to_last("RemoteHost")
    job.unset("GridJobStartDate")
    tx.state.deadlines.discard(job.id)


def _end_attempt(tx: Transaction, job: Job, attempt: grid.GridAttempt) -> None:
    for name in (GRID_ATTEMPT, "GridJobStatus", *_DOWN):
        job.unset(name)
    if has_run := "GridJobStartDate" in job.ad:
        _end_execution(tx, job)
        tx.ended_runs.append(job)
    ending = None if attempt.is_stopping else attempt.ending
    if isinstance(ending, Exited):
        cpu = job_log.Usage(*(job.ad.real(name, 0.0) for name in _USAGE[:2]))
        job_exited(tx, job, ending, usage.Used(cpu, cpu, ()))
        if not isinstance(tx.events[-1], events.Complete):
            job.rename_to_last(*_PLACE)
        return
    route = job.ad.text("RouteName")
    job.rename_to_last(*_PLACE)
    if route and isinstance(ending, Failed) and not attempt.remote_id:
        # The owner did not choose the route, so the job goes on waiting at home.
        job.ad["RefusedByRoutes"] = f"{job.ad.text('RefusedByRoutes', '')} {route}".strip()
        tx.log(job, job_log.Generic(f"The route {route} failed. {ending.reason}"))
        return
    if has_run:
        tx.log(job, job_log.Evicted())
    if isinstance(ending, Failed):
        tx.events.append(events.Hold(job.id, ending.reason, ending.code, ending.subcode))
    else:
        tx.events.append((events.Abort if job.status is REMOVED else events.Requeue)(job.id))
