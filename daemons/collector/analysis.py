"""Answering why jobs do not run."""

import trio

from minicondor.analysis.analyze import analyze
from minicondor.analysis.pool_ads import PoolAds
from minicondor.analysis.results import Analysis
from minicondor.analysis.unmatchable import why_unmatchable
from minicondor.classad import World
from minicondor.wire.analysis import MAX_JOBS_PER_ANALYSIS, Analyses, AnalyzeJobs
from minicondor.wire.message import Cause, Refused

from .ad_store import AdStore


async def answer(board: AdStore, request: AnalyzeJobs, world: World) -> Analyses:
    if len(request.jobs) > MAX_JOBS_PER_ANALYSIS:
        raise Refused(Cause.INVALID, f"ask about at most {MAX_JOBS_PER_ANALYSIS} jobs at a time")
    pool, analyses = PoolAds(entry.listing.ad for entry in board.entries.values()), []
    for job in request.jobs:
        brief = request.only_hopeless
        analyses.append(
            Analysis(why_unmatchable(job, pool, world)) if brief else analyze(job, pool, world)
        )
        await trio.lowlevel.checkpoint()
    return Analyses(analyses)
