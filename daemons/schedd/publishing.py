"""The schedd's ads: its own, and one for each submitter."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from minicondor.classad import ClassAd
from minicondor.model.jobs import JobStatus, Universe
from minicondor.security.capabilities import Capability
from minicondor.wire.collector import AdType, Listing

from .claims import Claims
from .queue import Queue


def listings(
    common: ClassAd, capability: Capability, queue: Queue, claims: Claims, pleas: int
) -> Iterator[Listing]:
    counts: dict[str, Counter[JobStatus]] = defaultdict(Counter)
    for (_, submitter, status, _), count in queue.tally.items():
        counts[submitter][status] += count
    ad = common.copy()
    ad.update(_job_counts(sum(counts.values(), Counter()), "Total"))
    ad.update(TotalJobAds=len(queue), NumUsers=len(counts), RescheduleCount=pleas)
    held, groups = claims.held.values(), queue.idle.groups.values()
    local = [claim.terms.slot["JobUniverse"] for claim in held if not claim.terms.startd]
    ad.update(ShadowsRunning=len(held), TotalSchedulerJobsRunning=local.count(Universe.SCHEDULER))
    waiting = (len(group.jobs) for group in groups if group.universe == Universe.SCHEDULER)
    ad["TotalSchedulerJobsIdle"] = sum(waiting)
    yield Listing(ad, capability)
    for submitter, own in counts.items():
        ad = common.copy()
        ad.update(_job_counts(own, ""), MyType=AdType.SUBMITTER, Name=submitter)
        ad["ScheddName"] = common["Name"]
        yield Listing(ad)


def _job_counts(counts: Counter[JobStatus], prefix: str) -> dict[str, int]:
    shown = JobStatus.IDLE, JobStatus.RUNNING, JobStatus.HELD, JobStatus.REMOVED
    return {f"{prefix}{status.name.title()}Jobs": counts[status] for status in shown}
