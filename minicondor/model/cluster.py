"""Jobs as they are submitted: what they share once, and then what differs."""

from typing import NamedTuple

from minicondor.classad import ClassAd
from minicondor.errors import MinicondorError
from minicondor.model.jobs import SLOT_UNIVERSES, Universe


class Cluster(NamedTuple):
    id: int
    ad: ClassAd
    procs: list[ClassAd]
    """One ad for each job, holding `ProcId` and whatever else differs from the cluster's."""

    @property
    def logged_jobs(self) -> int:
        """How many jobs its log tells of. A parallel job's procs are one."""
        return 1 if self.ad.get("JobUniverse") == Universe.PARALLEL else len(self.procs)


def uses_late_materialization(cluster: ClassAd) -> bool:
    """Whether `max_materialize` or `max_idle` lets its jobs into the queue only gradually."""
    return "JobMaterializeLimit" in cluster or "JobMaterializeMaxIdle" in cluster


def check_can_spool(job: ClassAd) -> None:
    if uses_late_materialization(job):
        raise MinicondorError("jobs with max_materialize or max_idle cannot be spooled")
    if job.integer("JobUniverse") not in SLOT_UNIVERSES:
        raise MinicondorError(
            "only jobs of the vanilla, java and parallel universes can be spooled"
        )
