"""All that the schedd knows about its jobs and claims, and the ways to look something up."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from minicondor.classad import World
from minicondor.model.jobs import JobId
from minicondor.wire.queue import Selection

from .autoclusters import AutoClusters
from .deferrals import Deferrals, DueTimes
from .policy import Policy
from .records import COMPLETED, REMOVED, Claim, Cluster, Job, JobCounts
from .run_statistics import RunSettings


@dataclass(eq=False)
class QueueState:
    world: World
    """The time of day and the random numbers, for expressions and for time stamps."""
    policy: Policy
    address: str
    """The schedd's, which submit events name."""
    settings: RunSettings = field(default_factory=RunSettings)
    clusters: dict[int, Cluster] = field(default_factory=dict)
    claims: dict[str, Claim] = field(default_factory=dict)
    claims_with_next: dict[Claim, None] = field(default_factory=dict)
    """Those to which a job has been sent ahead."""
    counts: JobCounts = field(default_factory=JobCounts)
    autoclusters: AutoClusters = field(default_factory=AutoClusters)
    deferrals: Deferrals = field(default_factory=Deferrals)
    deadlines: DueTimes = field(default_factory=DueTimes)
    """When each running job passes an allowed duration, so that it is held on time."""

    @property
    def job_count(self) -> int:
        return sum(self.counts.values())

    def job(self, id: JobId) -> Job | None:
        cluster = self.clusters.get(id.cluster)
        return cluster.jobs.get(id.proc) if cluster else None

    def job_on(self, claim: Claim) -> Job | None:
        """None if the claim is free, or its job was forced out of the queue."""
        return self.job(claim.run.id.job) if claim.run else None

    def select(self, selection: Selection) -> Iterator[Job]:
        """In order, the jobs that a selection's lists name. The queue may change meanwhile."""
        ids, whole, owners = set(selection.jobs), set(selection.clusters), set(selection.owners)
        everything = not (ids or whole or owners)
        if ids and not (whole or owners):
            yield from filter(None, map(self.job, sorted(ids)))
            return
        named = whole | {id.cluster for id in ids}
        for number in sorted(self.clusters if everything or owners else named):
            cluster = self.clusters.get(number)
            for job in list(cluster.jobs.values()) if cluster else ():
                chosen = everything or number in whole or job.owner in owners or job.id in ids
                if chosen and job.id.proc in job.cluster.jobs:
                    yield job

    def may_leave(self, job: Job) -> bool:
        """Whether it has ended for good, and `leave_in_queue` does not keep it."""
        return (
            job.status in (COMPLETED, REMOVED)
            and not (job.may_have_processes or job.follows_first_proc)
            and not job.ad.boolean("LeaveJobInQueue", False, world=self.world)
        )
