"""A batch over time. A batch is the jobs of one name, or else of one cluster."""

import time
from collections import defaultdict
from dataclasses import dataclass

from minicondor.classad import ClassAd, quote
from minicondor.errors import MinicondorError
from minicondor.model.jobs import ENDED_STATUSES, JobId, JobStatus, id_of
from minicondor.trace.events import Phase, Span, spans_of
from minicondor.wire.message import Refused
from minicondor.wire.queue import Selection
from minicondor.wire.trace import Events, Marks, ReadTrace, Step

from .jobs import ROW_ATTRIBUTES, Row, parse_id, row_of
from .pool_client import PoolClient

MAX_BARS = 500
MAX_BATCHES = 50
_ATTRIBUTES = [
    *ROW_ATTRIBUTES,
    *("MemoryUsage", "RequestMemory", "JobCurrentStartDate", "JobCurrentStartExecutingDate"),
]
_NOT_DAGMAN = "DAG_NodesTotal is undefined"


@dataclass
class Bar:
    job: Row
    spans: list[Span]
    memory_used: int | None
    memory_requested: int | None


@dataclass
class Timeline:
    bars: list[Bar]
    is_cut: bool


def batches(client: PoolClient) -> list[tuple[str, str]]:
    """The latest batches, as what selects each and what to call it."""
    heads = Selection(constraint=f"(ProcId == 0 || JobStatus == 2) && {_NOT_DAGMAN}")
    ads = client.queued(heads, ROW_ATTRIBUTES, MAX_BARS)
    ads += client.finished(Selection(constraint=_NOT_DAGMAN), ROW_ATTRIBUTES, MAX_BARS)
    found: dict[str, str] = {}
    for ad in sorted(ads, key=id_of, reverse=True):
        row = row_of(ad)
        unnamed = f"Cluster {id_of(ad).cluster}: {row.command.split(' ')[0]}"
        found.setdefault(row.batch, (ad.text("JobBatchName") or unnamed)[:80])
    return list(found.items())[:MAX_BATCHES]


def of_batch(client: PoolClient, batch: str) -> Timeline:
    """Of a long batch, the jobs that ended last and those that come next."""
    match batch.partition(":"):
        case "name", _, name:
            selection = Selection(constraint=f"JobBatchName is {quote(name)} && {_NOT_DAGMAN}")
        case "cluster", _, number:
            selection = Selection(clusters=[parse_id(f"{number}.0").cluster])
        case _:
            raise MinicondorError(f"{batch!r} names no batch")
    queued = client.queued(selection, _ATTRIBUTES, MAX_BARS + 1)
    finished = client.finished(
        selection, _ATTRIBUTES, MAX_BARS + 1 - min(len(queued), MAX_BARS // 5)
    )
    ads = list({id_of(ad): ad for ad in queued + finished}.values())
    shown = sorted(ads, key=id_of)[:MAX_BARS]
    events, now = _events(client, [id_of(ad) for ad in shown]), time.time()
    return Timeline([_bar(ad, events[id_of(ad)], now) for ad in shown], len(ads) > len(shown))


def _bar(ad: ClassAd, events: list[Step], now: float) -> Bar:
    row, is_whole = row_of(ad), any(step.name == "Submitted" and step.body for step in events)
    changes = [step.name for step in events if step.name in ("Held", "Released")]
    held = changes[0] == "Released" if changes else row.status == "Held"
    spans = spans_of(events, now, held=held) if is_whole else _spans_in(ad, now)
    return Bar(row, spans, ad.integer("MemoryUsage"), ad.integer("RequestMemory"))


def _events(client: PoolClient, jobs: list[JobId]) -> dict[JobId, list[Step]]:
    found: dict[JobId, list[Step]] = defaultdict(list)
    marks: Marks = {}
    more = bool(jobs)
    while more:
        try:
            part = client.schedd.peer.call(ReadTrace(Events(marks, jobs)))
        except Refused:  # no trace is kept
            break
        marks, more = part.marks, part.more
        for step in part.steps:
            assert step.job
            step.time = min(step.when or step.time, step.time)
            for job in [step.job] if step.jobs == 1 else jobs:
                if job.cluster == step.job.cluster:
                    step.time = max(step.time, found[job][-1].time) if found[job] else step.time
                    found[job].append(step)
    return found


def _spans_in(ad: ClassAd, now: float) -> list[Span]:
    """For a job that the trace has forgotten: its last run, in whole seconds."""
    is_over = ad.integer("JobStatus") in ENDED_STATUSES
    starts = [(Phase.WAITING, ad.integer("QDate", 0))]
    if is_over or ad.integer("JobStatus") in (JobStatus.RUNNING, JobStatus.SUSPENDED):
        starts.append((Phase.INPUT, ad.integer("JobCurrentStartDate", 0)))
        starts.append((Phase.RUNNING, ad.integer("JobCurrentStartExecutingDate", 0)))
    starts = [start for start in starts if start[1]]
    ends = [since for _, since in starts[1:]]
    last = ad.integer("EnteredCurrentStatus", 0) if is_over else now
    return [Span(*start, end) for start, end in zip(starts, [*ends, last], strict=False)]
