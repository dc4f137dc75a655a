"""Asking the collector, which holds every ad, why jobs do not run."""

from typing import ClassVar

from minicondor.analysis.results import Analysis
from minicondor.classad import ClassAd
from minicondor.security.levels import Level
from minicondor.wire.message import Message, Request

MAX_JOBS_PER_ANALYSIS = 50


class Analyses(Message):
    """One analysis for each job, in order."""

    analyses: list[Analysis]


class AnalyzeJobs(Request[Analyses]):
    """Analyse up to 50 jobs. With `only_unmatchable`, say only why no slot could ever run them."""

    level: ClassVar = Level.READ
    jobs: list[ClassAd]
    only_unmatchable: bool = False
