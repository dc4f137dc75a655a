"""`mc_submit`'s warning about jobs that can never run."""

import contextlib
import threading
from collections.abc import Sequence

from minicondor.classad import ClassAd
from minicondor.config import load_config
from minicondor.errors import MinicondorError
from minicondor.htcondor.collector import Collector
from minicondor.model.cluster import Cluster
from minicondor.tools.views.table import printable
from minicondor.wire.analysis import MAX_JOBS_PER_ANALYSIS, AnalyzeJobs

ANALYSIS_TIMEOUT = 2.0
"""The jobs are queued by then, so a collector that hangs must not hold up the tool."""
REQUEST_ATTRIBUTES = (
    *("requirements", "requestcpus", "requestmemory", "requestdisk", "requestgpus"),
    *("requiregpus", "wanttransferpluginmethods"),
)


def unmatchable_warnings(clusters: Sequence[Cluster], pool: str | None) -> list[str]:
    """A warning for each kind of job that no slot could ever run."""
    kinds: dict[object, tuple[str, ClassAd]] = {}
    for cluster in clusters:
        for number, proc in enumerate(cluster.procs):
            kind = cluster.id, proc.fingerprint(REQUEST_ATTRIBUTES)
            if kind not in kinds and len(kinds) < MAX_JOBS_PER_ANALYSIS:
                kinds[kind] = f"{cluster.id}.{number}", proc.own().chained_to(cluster.ad)
    warnings: dict[str, str] = {}

    def ask() -> None:
        with contextlib.suppress(MinicondorError, OSError):
            request = AnalyzeJobs([ad for _, ad in kinds.values()], only_hopeless=True)
            analyses = Collector(pool).peer.call(request).analyses
            for (id, _), analysis in zip(kinds.values(), analyses, strict=True):
                for reason in analysis.reasons:
                    warnings.setdefault(printable(reason.text), id)

    query = threading.Thread(target=ask, daemon=True)
    query.start()
    query.join(ANALYSIS_TIMEOUT)
    note = ", but may flock" if warnings and not pool and load_config().get("FLOCK_TO") else ""
    return [
        f"job {id} cannot run in the pool as it is{note}: {why}"
        for why, id in list(warnings.items())
    ]
