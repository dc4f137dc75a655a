"""Job sets, for `htcondor jobset`. A set is the jobs of one user that share a JobSetName.

Nothing is stored but each job's JobSetId, which is the set's first cluster. A set lasts while one
of its jobs is in the queue, and its ad is worked out when it is asked for.
"""

from collections import Counter, defaultdict

from minicondor.classad import ClassAd, quote
from minicondor.model.cluster import Cluster
from minicondor.model.jobs import JobStatus, Universe
from minicondor.wire.queue import QueryHistory, QueryJobs, Selection

from .proxy import Proxy

_IDENTITY = ["JobSetId", "JobSetName", "Owner", "User"]
_STATE = ["JobStatus", "JobUniverse"]


async def assign_ids(schedd: Proxy, clusters: list[Cluster]) -> None:
    ids: dict[str, int] = {}
    for cluster in clusters:
        if not (name := cluster.ad.text("JobSetName")):
            continue
        if name not in ids:
            same = f"JobSetName == {quote(name)} && User == {quote(schedd.caller.identity)}"
            query = QueryJobs(Selection(constraint=f"{same} && JobSetId > 0"), ["JobSetId"], 1)
            members, _ = await schedd.ads(query)
            ids[name] = members[0].integer("JobSetId", 0) if members else cluster.id
        cluster.ad["JobSetId"] = ids[name]


async def job_set_ads(schedd: Proxy, *, mine: bool, counted: bool) -> list[ClassAd]:
    """To be `counted`, the jobs that have left are looked for in the history, which takes time."""
    in_a_set = Selection(constraint="JobSetId > 0")
    jobs, _ = await schedd.ads(QueryJobs(in_a_set, _IDENTITY + _STATE, mine=mine))
    sets = {_key(job): job.project(_IDENTITY) for job in jobs}
    if sets and counted:
        oldest = min(id for _, id in sets)
        past = QueryHistory(Selection(constraint=f"JobSetId >= {oldest}"), _IDENTITY + _STATE)
        jobs += (await schedd.ads(past))[0]
    counts: dict[tuple[str, int], Counter[str]] = defaultdict(Counter)
    for job in jobs:
        prefix = "NumScheduler" if job.integer("JobUniverse") == Universe.SCHEDULER else "Num"
        counts[_key(job)].update([f"{prefix}Jobs", prefix + _STATUSES[job.integer("JobStatus", 1)]])
    names = [
        each + name for each in ("Num", "NumScheduler") for name in {"Jobs", *_STATUSES.values()}
    ]
    for key, ad in sets.items():
        ad.update({name: counts[key][name] for name in sorted(names)}, MyType="JobSet")
    return list(sets.values())


_STATUSES = {int(status): status.name.title() for status in JobStatus}
_STATUSES[JobStatus.TRANSFERRING_OUTPUT] = "Running"


def _key(job: ClassAd) -> tuple[str, int]:
    return job.text("User", ""), job.integer("JobSetId", 0)
