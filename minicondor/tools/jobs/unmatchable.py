"""Warnings about jobs that can never run, or not on every host."""

import contextlib
import threading
from collections.abc import Iterator, Sequence

from minicondor.classad import ClassAd, quote
from minicondor.config import load_config
from minicondor.errors import MinicondorError
from minicondor.htcondor.collector import AdType, Collector
from minicondor.model.cluster import Cluster
from minicondor.tools.views.table import printable
from minicondor.wire.analysis import MAX_JOBS_PER_ANALYSIS, AnalyzeJobs

ANALYSIS_TIMEOUT = 2.0
"""The jobs are queued by then, so a collector that hangs must not hold up the tool."""
REQUEST_ATTRIBUTES = (
    *("requirements", "requestcpus", "requestmemory", "requestdisk", "requestgpus"),
    *("requiregpus", "wanttransferpluginmethods"),
    *("jobuniverse", "maxhosts", "wantparallelschedulinggroups"),
)


def unmatchable_warnings(clusters: Sequence[Cluster], pool: str | None) -> list[str]:
    """A warning for each kind of job that no slot could ever run."""
    kinds: dict[object, tuple[str, ClassAd]] = {}
    for cluster in clusters:
        for number, proc in enumerate(cluster.procs):
            kind = cluster.id, proc.fingerprint(REQUEST_ATTRIBUTES)
            if kind not in kinds and len(kinds) < MAX_JOBS_PER_ANALYSIS:
                kinds[kind] = f"{cluster.id}.{number}", proc.own().chained_to(cluster.ad)
    return _ask(dict(kinds.values()), clusters, pool)


def unmatchable_warning(id: str, job: ClassAd, pool: str | None) -> str | None:
    return next(iter(_ask({id: job}, (), pool)), None)


def _ask(jobs: dict[str, ClassAd], clusters: Sequence[Cluster], pool: str | None) -> list[str]:
    warnings: dict[str, str] = {}
    others: list[str] = []

    def ask() -> None:
        with contextlib.suppress(MinicondorError, OSError):
            others.extend(_python_warnings(clusters, pool))
            request = AnalyzeJobs(list(jobs.values()), only_unmatchable=True)
            analyses = Collector(pool).peer.call(request).analyses
            for id, analysis in zip(jobs, analyses, strict=True):
                for reason in analysis.reasons:
                    warnings.setdefault(printable(reason.text), id)

    query = threading.Thread(target=ask, daemon=True)
    query.start()
    query.join(ANALYSIS_TIMEOUT)
    note = ", but may flock" if warnings and not pool and load_config().get("FLOCK_TO") else ""
    return others + [
        f"job {id} cannot run in the pool as it is{note}: {why}"
        for why, id in list(warnings.items())
    ]


def _python_warnings(clusters: Sequence[Cluster], pool: str | None) -> Iterator[str]:
    """Only hosts that share this one's file system are sure to have its Python environment."""
    for job in (cluster.ad for cluster in clusters if "PythonEnvironment" in cluster.ad):
        query = f"FileSystemDomain != {quote(job.text('FileSystemDomain', ''))}"
        elsewhere = Collector(pool).query(AdType.Startd, query)
        if slot := next((s for s in elsewhere if job.boolean("Requirements", target=s)), None):
            yield (
                f"if {printable(slot.text('Machine', ''))} has no {job.text('PythonEnvironment')}, "
                "the job runs there with a bare copy of Python, and its imports fail; keep it to "
                "this file system with `requirements = TARGET.FileSystemDomain == "
                "MY.FileSystemDomain`, or use a container_image"
            )
            return
