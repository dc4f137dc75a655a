"""Gathering a job's trace from every host that was involved."""

from collections import defaultdict

from msgspec.structs import replace

from minicondor.errors import MinicondorError
from minicondor.htcondor.collector import Collector
from minicondor.htcondor.job_records import JobRecords
from minicondor.htcondor.schedd import Schedd
from minicondor.model.jobs import JobId, JobStatus
from minicondor.trace.job_trace import JobTrace, build_job_trace
from minicondor.trace.redaction import redact_body
from minicondor.wire.codec import to_json
from minicondor.wire.trace import OfJob, OfStays, ReadTrace, Stay, Step, TracePart, What


def fetch_job_trace(job: JobId, schedd: Schedd, collector: Collector) -> JobTrace:
    records = JobRecords(schedd.peer)
    status = JobStatus(records.ad(job, ["JobStatus"]).integer("JobStatus", 1))
    part = records.trace(ReadTrace(OfJob(job)))
    if not part.steps:
        raise MinicondorError(
            f"the trace no longer holds job {job}; newer steps have taken its place\n"
            f"`mc_history -long {job}` has its ad. A larger MAX_TRACE_LOG keeps more."
        )
    notes = []
    if not any(step.name == "Submitted" for step in part.steps):
        notes.append("The beginning is lost: newer steps have taken its place (MAX_TRACE_LOG).")
    if not any(step.body for step in part.steps):
        notes.append("This is another user's job, so its events, times and ads are left out.")
    if part.gap:
        notes.append("The trace is too long, so its middle is left out.")
    steps = set(map(to_json, part.steps))
    elsewhere: list[Step] = []
    for host, wanted in _wanted_elsewhere(part).items():
        try:
            found = collector.peer.call(ReadTrace(wanted, host), repeatable=False).steps
            # Only the schedd speaks for the job itself.
            news = (step for step in found if to_json(step) not in steps and not step.job)
            elsewhere += (replace(step, body=redact_body(step.body), when=0) for step in news)
        except MinicondorError as error:
            notes.append(f"What only {host or 'the central manager'} saw is missing: {error}.")
    trace = build_job_trace(job, status.name.title(), [*part.steps, *elsewhere], part.now)
    trace.notes = notes
    return trace


def _wanted_elsewhere(part: TracePart) -> dict[str | None, OfStays]:
    """What to ask of which host. None stands for the collector's."""
    seen_here = {
        step.thread for step in part.steps if (step.what, step.sender) == (What.STATE, "startd")
    }
    stays: dict[str | None, list[Stay]] = defaultdict(list)
    for stay in part.stays:
        if stay.claim not in seen_here and "@" in stay.slot:
            stays[stay.slot.rpartition("@")[2]].append(stay)
    wanted = {host: OfStays(part.now, its_own) for host, its_own in stays.items()}
    cycles = [step.time for step in part.steps if step.name == "Negotiate"]
    if cycles and not any(step.name == "Changes" for step in part.steps):
        wanted[None] = OfStays(part.now, cycles=cycles)
    return wanted
