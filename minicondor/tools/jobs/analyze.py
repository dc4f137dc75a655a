"""`mc_q -better-analyze`: the collector's analysis of some jobs, in words."""

from collections.abc import Iterator, Sequence

from minicondor.analysis.results import Analysis, Clause, Obstacle
from minicondor.classad import ClassAd, World
from minicondor.errors import MinicondorError
from minicondor.htcondor.collector import AdType, Collector
from minicondor.htcondor.selection import name_or_host
from minicondor.model.jobs import id_of
from minicondor.tools.jobs.unmatchable import REQUEST_ATTRIBUTES
from minicondor.tools.views.table import Column, printable, table
from minicondor.wire.analysis import MAX_JOBS_PER_ANALYSIS, AnalyzeJobs

_STATE_ATTRIBUTES = "clusterid jobstatus holdreason concurrencylimits deferraltime remotehost"
_SLOTS = {
    Obstacle.REQUIREMENTS: "do not meet the job's requirements",
    Obstacle.START: "refuse the job by their START",
    Obstacle.SLOT_CONSTRAINT: "are left out by the negotiator",
    Obstacle.OFFLINE: "are offline",
    Obstacle.OUT_OF_ORDER: "are out of order",
    Obstacle.DRAIN: "are being drained",
    Obstacle.OWNER: "are kept by their owners",
    Obstacle.RESERVATION: "are reserved",
    Obstacle.BUSY: "would run it, but are busy",
    Obstacle.NONE: "are able to run it now",
}


def report(jobs: Sequence[ClassAd], collector: Collector, *, clauses: bool) -> Iterator[str]:
    """The jobs of a cluster that have the same requests are analysed once."""
    kinds: dict[object, list[ClassAd]] = {}
    for job in jobs:
        names = [*REQUEST_ATTRIBUTES, *_STATE_ATTRIBUTES.split()]
        names += sorted(job.references(names))
        kinds.setdefault(job.fingerprint(names), []).append(job)
    groups = list(kinds.values())
    for start in range(0, len(groups), MAX_JOBS_PER_ANALYSIS):
        part = groups[start : start + MAX_JOBS_PER_ANALYSIS]
        analyses = collector.peer.call(AnalyzeJobs([group[0] for group in part])).analyses
        for group, analysis in zip(part, analyses, strict=True):
            more = f" (and {len(group) - 1} more like it)" if len(group) > 1 else ""
            yield from map(printable, _lines(f"Job {id_of(group[0])}{more}", analysis, clauses))


def report_on_slots(jobs: Sequence[ClassAd], collector: Collector, name: str) -> Iterator[str]:
    import random
    import time

    from minicondor.analysis.clauses import evaluate_clauses

    slots = collector.query(AdType.Slot, name_or_host(name))
    if not slots:
        raise MinicondorError(f"the pool has no slot or host named {name}; `mc_status` lists them")
    for job in jobs:
        for slot in slots:
            yield from ("", f"Job {id_of(job)} and {printable(slot.text('Name', ''))}:")
            for each in evaluate_clauses(job, slot, World(time.time, random.random)):
                reads = ", ".join(f"{key} = {value}" for key, value in each.reads.items())
                whose = "job" if each.is_jobs else "slot"
                line = f"  {whose:5}{each.value:10}{each.text}"
                yield printable(line if each.holds or not reads else f"{line}  with {reads}")


def _lines(subject: str, analysis: Analysis, clauses: bool) -> Iterator[str]:
    first, *others = analysis.reasons
    yield from ("", f"{subject}: {first.text}")
    yield from (f"  Also, {reason.text}" for reason in others)
    if clauses and analysis.clauses:
        rows = list(enumerate(analysis.clauses))
        columns: list[Column[tuple[int, Clause]]] = [
            Column("Step", -4, lambda row: f"[{row[0]}]"),
            Column("Slots", 6, lambda row: row[1].matched),
            Column("Left", 6, lambda row: row[1].matched_so_far),
            Column(" Clause of its Requirements", 0, lambda row: f" {row[1].text}"),
        ]
        heading, *lines = table(columns, rows)
        yield from ("", f"  {heading}")
        for line, clause in zip(lines, analysis.clauses, strict=True):
            yield f"  {line}" + (f"  <- {clause.on_offer}" if clause.on_offer else "")
    if analysis.slots:
        yield from ("", "  Slots that")
        for obstacle, words in _SLOTS.items():
            if (count := analysis.slots.get(obstacle, 0)) or obstacle is Obstacle.NONE:
                yield f"    {words:36}{count:6}"
