"""What a starter's notes on a run do to the job: its attributes, and the events in its log."""

from minicondor.classad import ClassAd, Value
from minicondor.eventlog import events as job_log
from minicondor.model.slots import resources_of
from minicondor.wire.runs import (
    PROTECTED_FROM_RUNS,
    Milestone,
    Note,
)
from minicondor.words import split_list

from . import events, parallel_runs, run_statistics, usage
from .records import Claim, Job, Run
from .transaction import Transaction

_TRANSFERS = {
    Milestone.INPUT_STARTED: job_log.FileTransfer("Started", "input"),
    Milestone.INPUT_FINISHED: job_log.FileTransfer("Finished", "input"),
    Milestone.OUTPUT_STARTED: job_log.FileTransfer("Started", "output"),
    Milestone.OUTPUT_FINISHED: job_log.FileTransfer("Finished", "output"),
}


def run_progressed(tx: Transaction, claim: Claim, event: events.RunProgressed) -> None:
    if claim.run:
        record_notes(tx, claim, claim.run, event.notes)


def record_notes(tx: Transaction, claim: Claim, run: Run, notes: list[Note]) -> None:
    job = tx.state.job(run.id.job)
    for note in notes:
        if note.number <= claim.seen:
            continue
        tx.open_claim(claim)
        claim.seen = note.number
        if job and not (run.parallel and parallel_runs.record_note(tx, job, claim, run, note)):
            tx.open_job(job)
            memory = job.ad.integer("MemoryUsage")
            if note.attributes:
                merge(job, note.attributes)
            if event := _record_milestone(tx, claim, run, job, note):
                tx.log(job, event, note.time)
            if note.milestone is Milestone.UPDATE and job.ad.integer("MemoryUsage") != memory:
                tx.log(job, usage.image_size(job.ad), note.time)


def _record_milestone(
    tx: Transaction, claim: Claim, run: Run, job: Job, note: Note
) -> job_log.Event | None:
    """Gives the event for the job's log, if the milestone has one."""
    match note.milestone:
        case Milestone.EXECUTING:
            run.executed = True
            job.increment("NumJobStarts")
            job.ad["JobCurrentStartExecutingDate"] = int(note.time)
            job.ad["ActivationSetupDuration"] = max(0, int(note.time - run.began))
            facts: dict[str, job_log.Scalar] = {"CondorScratchDir": note.text}
            facts |= resources_of(claim.info.slot)
            if "UserLogExecuteEventAttrs" in job.ad:
                facts |= _chosen_slot_values(tx, job, claim.info.slot)
            return job_log.Executing(claim.startd_address, claim.slot_name, facts)
        case Milestone.SUSPENDED:
            job.increment("TotalSuspensions")
            job.ad["LastSuspensionTime"] = int(note.time)
            tx.events.append(events.Suspend(job.id, by_user=False))
            return job_log.Suspended(int(note.text) if note.text.isdecimal() else 0)
        case Milestone.CONTINUED:
            since = job.ad.integer("LastSuspensionTime") or note.time
            job.increment("CumulativeSuspensionTime", int(note.time - since))
            job.ad["LastSuspensionTime"] = 0
            tx.events.append(events.Continue(job.id, by_user=False))
            return job_log.Unsuspended()
        case Milestone.REMARK:
            return job_log.Generic(note.text)
        case Milestone.WARNING:
            return job_log.RemoteError(claim.slot_name, note.text, critical=False)
        case Milestone.SKIPPED:
            return job_log.DataflowSkipped(note.text)
        case Milestone.CHECKPOINT_STARTED:
            job.ad["TransferringOutput"] = True
            return job_log.FileTransfer("Started", "output", detail=note.text)
        case Milestone.CHECKPOINT_SAVED:
            job.ad.pop("TransferringOutput", None)
            run_statistics.commit_time(job, claim.info.slot, run, int(tx.now))
            job.ad["JobLastCheckpointTime"] = job.ad["JobCurrentStartExecutingDate"] = int(tx.now)
            saved = f"Checkpoint {job.ad.integer('CheckpointNumber', 0)} is saved"
            if note.text:
                return job_log.FileTransfer("Finished", "output", detail=f"{saved} {note.text}")
            return job_log.Generic(f"{saved} in the job's own folder")
    if transfer := _TRANSFERS.get(note.milestone):
        is_start = transfer.stage == "Started"
        run_statistics.record_transfer(job, transfer.files.title(), is_start, int(note.time))
    return transfer


def _chosen_slot_values(tx: Transaction, job: Job, slot: ClassAd) -> dict[str, job_log.Scalar]:
    names = filter(str.isidentifier, split_list(job.ad.text("UserLogExecuteEventAttrs", "")))
    values = {n: run_statistics.slot_value(n, slot, job.ad, tx.state.world) for n in names}
    return {
        name: value
        for name, value in values.items()
        if isinstance(value, str | int | float) and not isinstance(value, Value)
    }


def merge(job: Job, attributes: ClassAd, but: frozenset[str] = frozenset()) -> None:
    barred = PROTECTED_FROM_RUNS | but
    job.ad.update(attributes.project([name for name in attributes if name.lower() not in barred]))
