"""The queue and the history, a page at a time."""

import contextlib
import functools
import math
import re
import time
from collections import Counter
from dataclasses import dataclass

from minicondor.classad import ClassAd, ExprTree, quote
from minicondor.errors import MinicondorError
from minicondor.model.jobs import JobId, JobStatus, id_of
from minicondor.trace.redaction import redact_text
from minicondor.wire.analysis import AnalyzeJobs
from minicondor.wire.queue import QueryJobs, Selection

from .jobs import ROW_ATTRIBUTES, Row, parse_id, row_of
from .pool_client import PoolClient

PAGE_SIZE = 50
MAX_FINISHED = 5000
REANALYZE_AFTER = 3
"""Seconds for which the reasons of a page's idle jobs are kept."""
_IDS = ["ClusterId", "ProcId"]
_NAMES = ("Owner", "AccountingGroup", "JobBatchName", "JobDescription", "DAGNodeName")
_ARGUMENTS = 'Args ?: "", Arguments ?: ""'


@dataclass
class Page:
    rows: list[Row]
    number: int
    """From 1. It is the last page if a later one was asked for."""
    pages: int
    first: int
    total: int
    is_cut: bool
    counts: dict[str, int]


def page(client: PoolClient, status: str, search: str, number: int) -> Page:
    totals, tests = client.totals(), _parse_search(search.strip())
    counts = Counter(totals.everyone) + Counter(totals.scheduler_jobs)
    chosen = JobStatus.__members__.get(status.upper())
    if status not in ("", "Finished") and not chosen:
        raise MinicondorError(f"no job has the status {status!r}")
    is_searched = bool(tests)
    tests = [f"JobStatus == {chosen:d}", *tests] if chosen else tests
    selection = Selection(constraint=" && ".join(tests) or None)
    if status == "Finished":
        ids = list(map(id_of, client.finished(selection, _IDS, MAX_FINISHED + 1)))
        total = len(ids)
    elif is_searched:
        ids = list(map(id_of, client.queued(selection, _IDS, PAGE_SIZE + 1)))
        total = len(ids) if len(ids) <= PAGE_SIZE else client.count(selection)
        if total <= PAGE_SIZE:  # the queue need not be searched again
            selection = Selection(ids)
    else:
        total = counts[chosen] if chosen else counts.total()
    is_cut = status == "Finished" and total > MAX_FINISHED
    pages = max(1, math.ceil((total - is_cut) / PAGE_SIZE))
    number = min(max(1, number), pages)
    skip = PAGE_SIZE * (number - 1)
    if not total:
        ads = []
    elif status == "Finished":
        shown = ids[skip : skip + PAGE_SIZE]
        found = {
            id_of(ad): ad for ad in client.finished(Selection(shown), ROW_ATTRIBUTES, PAGE_SIZE)
        }
        ads = [found[id] for id in shown if id in found]
    else:
        ads = client.schedd.peer.ads(QueryJobs(selection, ROW_ATTRIBUTES, PAGE_SIZE, skip=skip))[0]
    named = {JobStatus(each).name.title(): count for each, count in sorted(counts.items())}
    return Page(_rows(client, ads), number, pages, skip + 1, total - is_cut, is_cut, named)


def _rows(client: PoolClient, ads: list[ClassAd]) -> list[Row]:
    rows = {id_of(ad): row_of(ad) for ad in ads}
    if idle := tuple(id for id, row in rows.items() if row.status == "Idle"):
        with contextlib.suppress(MinicondorError):  # the queue is worth seeing with no collector
            for id, reason in _why_idle(client, idle, time.time() // REANALYZE_AFTER).items():
                rows[id].remark = reason
    return list(rows.values())


@functools.lru_cache(4)
def _why_idle(client: PoolClient, jobs: tuple[JobId, ...], period: float) -> dict[JobId, str]:
    """The first sentence of each one's chief reason."""
    ads = client.queued(Selection(list(jobs)), None, len(jobs))
    analyses = client.collector.peer.call(AnalyzeJobs(ads)).analyses
    return {
        id_of(ad): redact_text(re.split(r"\. (?=[A-Z])", analysis.reasons[0].text)[0])
        for ad, analysis in zip(ads, analyses, strict=True)
        if analysis.reasons
    }


def _parse_search(text: str) -> list[str]:
    """`=EXPRESSION` is a constraint. Other text is looked for; a number also as an id."""
    if not text:
        return []
    if text.startswith("="):
        return [f"({ExprTree(text[1:])!r})"]
    pattern = "".join(sign if sign.isalnum() else f"\\{sign}" for sign in text)
    names = ', " ", '.join(f'{name} ?: ""' for name in _NAMES)
    try:
        job = parse_id(text if "." in text else f"{text}.0")
    except MinicondorError:
        reasons = 'HoldReason ?: "", " ", RemoveReason ?: ""'
        fields = f'{names}, " ", {reasons}, " ", Cmd ?: "", " ", {_ARGUMENTS}'
        return [f'regexp({quote(pattern)}, strcat({fields}), "i")']
    # Paths and reasons are full of numbers, so they are left out.
    is_id = f"ClusterId == {job.cluster}" + (f" && ProcId == {job.proc}" if "." in text else "")
    whole_number = quote(rf"(?<![\d.+]){pattern}(?!\.?\d)")
    return [f'({is_id} || regexp({whole_number}, strcat({names}, " ", {_ARGUMENTS})))']
