"""The schedd's ads: its own, and one for each submitter."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from minicondor.config import Config
from minicondor.model.jobs import JobStatus, Universe
from minicondor.security.capabilities import Capability
from minicondor.wire.collector import AdType, Listing

from ...host.interface import Host
from ...service.advertiser import daemon_ad
from ...service.statistics import RecentCount
from ..job_queue import JobQueue
from ..state import effects
from ..state.records import COMPLETED, HELD, IDLE, REMOVED, RUNNING


class ScheddAds:
    def __init__(self, host: Host, config: Config, queue: JobQueue) -> None:
        self.reschedules = 0
        """How often a negotiation cycle has been asked for. A change wakes the negotiator."""
        self._host = host
        self._state = queue.state
        self._stream = queue.stream
        self._common = daemon_ad(host, config, AdType.SCHEDD, config.text("SCHEDD_NAME"))
        self._common["MaxJobsRunning"] = config.integer("MAX_JOBS_RUNNING")
        self._common["MaxRunningLocalJobs"] = config.integer("MAX_RUNNING_LOCAL_JOBS")
        self._started, self._completed = RecentCount(), RecentCount()
        queue.on(effects.StatusChanged, self._count_recent)

    def build(self, capability: Capability) -> Iterator[Listing]:
        state, now = self._state, self._host.now()
        counts: dict[str, Counter[JobStatus]] = defaultdict(Counter)
        for key, count in state.counts.items():
            counts[key.submitter][key.status] += count
        claims, autoclusters = state.claims.values(), state.autoclusters.local.values()
        local = [claim.info.slot["JobUniverse"] for claim in claims if not claim.info.startd]
        ad = self._common.copy()
        ad.update(
            _job_counts(sum(counts.values(), Counter()), "Total"),
            TotalJobAds=state.job_count,
            NumUsers=len(counts),
            RescheduleCount=self.reschedules,
            ShadowsRunning=len(claims),
            TotalSchedulerJobsRunning=local.count(Universe.SCHEDULER),
            TotalSchedulerJobsIdle=sum(
                len(each.jobs) for each in autoclusters if each.universe == Universe.SCHEDULER
            ),
            RecentJobsStarted=self._started.total(now),
            RecentJobsCompleted=self._completed.total(now),
        )
        if self._stream.problem:
            ad.update(EventSinkProblem=self._stream.problem, EventBacklog=self._stream.backlog())
        yield Listing(ad, capability)
        for submitter, own in counts.items():
            ad = self._common.copy()
            ad.update(_job_counts(own, ""), MyType=AdType.SUBMITTER, Name=submitter)
            ad["ScheddName"] = self._common["Name"]
            yield Listing(ad)

    def _count_recent(self, change: effects.StatusChanged) -> None:
        if change.new is COMPLETED:
            self._completed.add(self._host.now())
        elif change.old is IDLE and change.new is RUNNING:
            self._started.add(self._host.now())


def _job_counts(counts: Counter[JobStatus], prefix: str) -> dict[str, int]:
    shown = IDLE, RUNNING, HELD, REMOVED
    return {f"{prefix}{status.name.title()}Jobs": counts[status] for status in shown}
