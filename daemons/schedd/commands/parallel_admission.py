"""What a cluster must be like to run as one parallel job."""

from minicondor.classad import ClassAd
from minicondor.model.cluster import uses_late_materialization
from minicondor.model.jobs import HoldCode, Universe
from minicondor.model.parallel import MAX_NODE_GROUPS, MAX_NODES

from ..state.records import Cluster


def why_not_parallel(cluster: Cluster, new: list[ClassAd]) -> str | None:
    """`new` are the procs that are being added. One of them, or the cluster, is parallel."""
    procs = [*(job.ad for job in cluster.jobs.values()), *new]
    if not cluster.is_parallel or any(ad["JobUniverse"] != Universe.PARALLEL for ad in new):
        return "a parallel job is a whole cluster; submit other universes in another file"
    if uses_late_materialization(cluster.ad):
        return "a parallel job cannot have max_materialize or max_idle"
    if len(procs) > MAX_NODE_GROUPS:
        return f"all that a file queues is one parallel job, of {MAX_NODE_GROUPS} procs at most"
    counts = [ad.integer("MaxHosts", 0) for ad in procs]
    if min(counts) < 1 or sum(counts) > MAX_NODES:
        return f"a parallel job's machine_count must add up to between 1 and {MAX_NODES}"
    if len({ad["JobStatus"] for ad in procs}) > 1:
        return "`hold` must be the same for all of a parallel job's `queue` statements"
    if len(procs) > 1 and procs[0].integer("HoldReasonCode") == HoldCode.SPOOLING_INPUT:
        return "a parallel job with several `queue` statements cannot be spooled"
    if any("SuccessCheckpointExitCode" in ad for ad in new):
        return "a parallel job cannot have checkpoint_exit_code"
    return None
