"""Recording a run in the job's ad and log: its beginning, its notes, and how it ended."""

import contextlib
from collections.abc import Iterator

from minicondor.classad import ClassAd
from minicondor.eventlog import events
from minicondor.model.jobs import HoldCode
from minicondor.model.slots import resources_of
from minicondor.wire.runs import (
    NOT_FOR_RUNS,
    Evicted,
    Exited,
    Failed,
    Milestone,
    Note,
    RunEnded,
    RunId,
)

from . import lifecycle, usage
from .claim import Claim, RunRecord
from .job import COMPLETED, IDLE, REMOVED, RUNNING, SUSPENDED, Job
from .policy import Fate
from .queue import Queue
from .substitution import Unmatched, substitute

_TRANSFERS = {
    Milestone.INPUT_STARTED: events.FileTransfer("Started", "input"),
    Milestone.INPUT_FINISHED: events.FileTransfer("Finished", "input"),
    Milestone.OUTPUT_STARTED: events.FileTransfer("Started", "output"),
    Milestone.OUTPUT_FINISHED: events.FileTransfer("Finished", "output"),
}


@contextlib.contextmanager
def guarded(queue: Queue, claim: Claim, job: Job | None) -> Iterator[None]:
    """For a step taken while no process of the job runs. If it fails, only that job suffers.

    Otherwise one odd ad could end the schedd, and again at every restart.
    """
    try:
        yield
    except Exception as error:
        queue.host.log.bug(f"recording a run on the claim {claim.id}", error)
        claim.run = None
        queue.store.save_run(claim)
        if job and queue.get(job.id):
            job.claim = None
            if job.is_active or job.status is IDLE:
                reason = f"The schedd failed on this job ({error!r}); its log has the details"
                lifecycle.hold(queue, job, reason, HoldCode.UNSPECIFIED)


def begin(queue: Queue, claim: Claim, job: Job, lease: float) -> None:
    """Give the idle job the next run number. It is committed before the starter hears of it."""
    now, slot = queue.host.now(), claim.terms.slot
    try:
        job.ad.update(substitute(job.ad, slot, queue.host.world)[1])
    except Unmatched as error:
        lifecycle.hold(queue, job, str(error), HoldCode.UNSPECIFIED)
        return
    for counter in ("NumShadowStarts", "NumJobMatches", "JobRunCount"):
        job.count(counter)
    if "JobCurrentStartDate" in job.ad:
        job.ad["JobLastStartDate"] = job.ad["JobCurrentStartDate"]
        job.unset("JobCurrentStartExecutingDate")
    job.ad.setdefault("JobStartDate", int(now))
    job.ad.update(JobCurrentStartDate=int(now), ShadowBday=int(now), PublicClaimId=claim.id)
    job.ad.update(RemoteHost=claim.slot_name, StartdIpAddr=claim.startd_address)
    job.ad.update({f"{name}Provisioned": amount for name, amount in resources_of(slot).items()})
    job.claim = claim
    claim.run = RunRecord(RunId(job.id, job.ad.integer("NumShadowStarts", 1)), lease, now)
    queue.set_status(job, RUNNING)
    queue.store.save(job)
    queue.store.save_run(claim)


def ad_for_starter(queue: Queue, claim: Claim, run: RunRecord) -> ClassAd:
    job = queue.get(run.id.job)
    try:
        ad = substitute(job.ad, claim.terms.slot, queue.host.world)[0] if job else ClassAd()
    except Unmatched:  # edited since the run began
        assert job
        ad = job.ad.copy()
    ad["JobLeaseDuration"] = int(run.lease)
    if not claim.terms.startd:
        ad["ShouldTransferFiles"] = "NO"
    return ad


def progress(queue: Queue, claim: Claim, notes: list[Note]) -> None:
    if job := _take_notes(queue, claim, notes):
        queue.save(job)
        queue.store.save_run(claim)


def disconnected(queue: Queue, claim: Claim, reason: str) -> None:
    if (run := claim.run) and not run.disconnected and claim.may_have_run:
        run.disconnected = True
        _log(queue, run, events.Disconnected(reason, claim.slot_name, claim.startd_address))
        queue.store.save_run(claim)


def reconnected(queue: Queue, claim: Claim) -> None:
    if (run := claim.run) and run.disconnected:
        run.disconnected = False
        addresses = claim.startd_address, str(claim.starter)
        _log(queue, run, events.Reconnected(claim.slot_name, *addresses))
        queue.store.save_run(claim)


def lost(queue: Queue, claim: Claim, reason: str) -> None:
    """The claim is over and its run, if it had one, is known to be dead."""
    if run := claim.run:
        disconnected(queue, claim, reason)
        if run.disconnected:
            _log(queue, run, events.ReconnectFailed(reason, claim.slot_name))
        end(queue, claim, RunEnded(run.id, Evicted(reason), ClassAd()))


def end(queue: Queue, claim: Claim, report: RunEnded) -> None:
    job, run = _take_notes(queue, claim, report.notes), claim.run
    assert run
    claim.run = None
    queue.store.save_run(claim)
    if not job:
        return
    _merge(job, report.attributes, but=usage.PER_RUN)
    used = usage.settle(job, claim, run, report, queue.host.now())
    job.keep_as_last("RemoteHost", "PublicClaimId")
    for name in ("TransferringInput", "TransferringOutput"):
        job.ad.pop(name, None)
    job.claim = None
    if job.is_active and isinstance(report.ending, Exited):
        _exited(queue, job, report.ending, used)
        return
    failure = report.ending if isinstance(report.ending, Failed) and job.is_active else None
    if failure:
        if failure.exited:
            _record_exit(job, failure.exited)
        queue.log(job, events.RemoteError(claim.slot_name, *_why(failure)))
    if failure or (run.executed and not run.stopped_by_policy):
        queue.log(job, events.Evicted(used.run, used.resources))
        job.ad["LastVacateTime"] = int(queue.host.now())
    if isinstance(report.ending, Evicted) and report.ending.reason:
        job.ad["VacateReason"] = report.ending.reason
    for change in run.postponed:
        queue.log(job, lifecycle.postponed_event(change))
    if failure:
        lifecycle.hold(queue, job, *_why(failure))
    elif job.status is REMOVED:
        lifecycle.abort(queue, job)
    else:
        if job.is_active:
            queue.set_status(job, IDLE)
        queue.save(job)


def _why(failure: Failed) -> tuple[str, int, int]:
    return failure.reason, failure.code, failure.subcode


def _record_exit(job: Job, exited: Exited) -> events.Exit:
    by_signal = exited.code is None
    how = events.Exit((exited.signal if by_signal else exited.code) or 0, by_signal)
    job.ad.update(ExitBySignal=by_signal, JobCoreDumped=exited.core_dumped)
    job.ad["ExitSignal" if by_signal else "ExitCode"] = how.number
    job.unset("ExitCode" if by_signal else "ExitSignal")
    return how


def _exited(queue: Queue, job: Job, exited: Exited, used: usage.Used) -> None:
    how = _record_exit(job, exited)
    job.count("NumJobCompletions")
    verdict = queue.policy.on_exit(job.ad)
    if verdict.fate is Fate.COMPLETE:
        now = queue.host.now()
        job.ad["CompletionDate"] = int(now)
        queue.log(job, events.Terminated(how, used.run, used.total, used.resources, now))
        queue.set_status(job, COMPLETED)
        lifecycle.retire(queue, job)
    elif verdict.fate is Fate.RUN_AGAIN:
        queue.log(job, events.Requeued(how, verdict.reason, used.run))
        queue.set_status(job, IDLE)
        queue.save(job)
    else:
        lifecycle.carry_out(queue, job, verdict)


def _take_notes(queue: Queue, claim: Claim, notes: list[Note]) -> Job | None:
    run = claim.run
    assert run
    job = queue.get(run.id.job)
    for note in notes:
        if job and note.number > run.seen:
            run.seen = note.number
            memory = job.ad.integer("MemoryUsage")
            if note.attributes:
                _merge(job, note.attributes)
            if event := _event_for(queue, claim, run, job, note):
                queue.log(job, event, note.time)
            if note.milestone is Milestone.UPDATE and job.ad.integer("MemoryUsage") != memory:
                queue.log(job, usage.image_size(job.ad), note.time)
    return job


def _event_for(
    queue: Queue, claim: Claim, run: RunRecord, job: Job, note: Note
) -> events.Event | None:
    """Count what the note reports, and give the event that tells of it."""
    match note.milestone:
        case Milestone.EXECUTING:
            run.executed = True
            job.count("NumJobStarts")
            job.ad["JobCurrentStartExecutingDate"] = int(note.time)
            facts: dict[str, str | int | float] = {"CondorScratchDir": note.text}
            facts |= resources_of(claim.terms.slot)
            return events.Executing(claim.startd_address, claim.slot_name, facts)
        case Milestone.SUSPENDED:
            job.count("TotalSuspensions")
            job.ad["LastSuspensionTime"] = int(note.time)
            if job.status is RUNNING:
                queue.set_status(job, SUSPENDED)
            return events.Suspended(int(note.text) if note.text.isdecimal() else 0)
        case Milestone.CONTINUED:
            since = job.ad.integer("LastSuspensionTime") or note.time
            job.count("CumulativeSuspensionTime", int(note.time - since))
            job.ad["LastSuspensionTime"] = 0
            if job.status is SUSPENDED:
                queue.set_status(job, RUNNING)
            return events.Unsuspended()
        case Milestone.REMARK:
            return events.Generic(note.text)
    if transfer := _TRANSFERS.get(note.milestone):
        job.ad[f"Transferring{transfer.files.title()}"] = transfer.stage == "Started"
    return transfer


def _merge(job: Job, attributes: ClassAd, but: frozenset[str] = frozenset()) -> None:
    barred = NOT_FOR_RUNS | but
    job.ad.update(attributes.project([name for name in attributes if name.lower() not in barred]))


def _log(queue: Queue, run: RunRecord, event: events.Event) -> None:
    if job := queue.get(run.id.job):
        queue.log(job, event)
