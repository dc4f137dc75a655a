"""The attributes of a parallel job. Its procs are groups of alike nodes, and run as one job."""

from minicondor.classad import ClassAd

NODE_PLACEHOLDER = "#pArAlLeLnOdE#"
"""What `$(Node)` is in the queue. Each node's starter gets the node's number in its place."""
MAX_NODES = 1000
MAX_NODE_GROUPS = 100
KEY_VARIABLE = "_CONDOR_PARALLEL_SECRET"
"""In a node's environment: what the nodes of one run know, and nobody else."""
MPI_FOLDER = ".mc_mpirun"
"""In a node's sandbox."""


def node_count(proc: ClassAd) -> int:
    return max(1, min(MAX_NODES, proc.integer("MaxHosts", 1)))


def waits_for_all(job: ClassAd) -> bool:
    return job.text("ParallelShutdownPolicy", "").upper() == "WAIT_FOR_ALL"


def scheduling_group(job: ClassAd, slot: ClassAd) -> str | None:
    """All of a job's slots must have the same. None if the job cannot use this slot."""
    if not job.boolean("WantParallelSchedulingGroups", False):
        return ""
    return slot.text("ParallelSchedulingGroup") or None
