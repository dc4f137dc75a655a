"""A pool's own history as a workload."""

import math
from collections.abc import Iterable

from minicondor.classad import ClassAd
from minicondor.htcondor.collector import AdType, Collector
from minicondor.htcondor.schedd import Schedd
from minicondor.model.jobs import JobStatus, Universe
from minicondor.model.numbers import clamp

from .workload import HostSize, Workload, WorkloadJob, in_order


def read_pool(schedd: Schedd, collector: Collector) -> Workload:
    """With the hosts that the pool has now."""
    slots = collector.query(AdType.Slot, projection=["Machine", "TotalCpus", "TotalMemory"])
    hosts = {
        ad.text("Machine"): HostSize(int(ad.real("TotalCpus", 1)), int(ad.real("TotalMemory", 0)))
        for ad in slots
    }
    return from_ads(schedd.history())._replace(hosts=list(hosts.values()))


def from_ads(ads: Iterable[ClassAd]) -> Workload:
    found = [_job(ad) for ad in ads][::-1]  # a history has the latest first
    jobs = [job for job in found if job]
    return Workload(in_order(jobs), [], len(found) - len(jobs))


def _job(ad: ClassAd) -> WorkloadJob | None:
    runtime = ad.real("LastRemoteWallClockTime", ad.real("RemoteWallClockTime", -1))
    submitted = ad.real("QDate")
    needs_no_slot = ad.integer("JobUniverse") in (Universe.LOCAL, Universe.SCHEDULER)
    has_run = ad.integer("JobStatus") == JobStatus.COMPLETED or runtime > 0
    if submitted is None or runtime < 0 or needs_no_slot or not has_run:
        return None
    return WorkloadJob(
        clamp(submitted),
        clamp(runtime),
        max(1, math.ceil(clamp(ad.real("RequestCpus", 1)))),
        ad.text("AccountingGroup") or ad.text("Owner", "unknown"),
        clamp(ad.real("AllowedExecuteDuration", 0)) or math.inf,
        math.ceil(clamp(ad.real("MemoryProvisioned", ad.real("RequestMemory", 0)))),
    )
