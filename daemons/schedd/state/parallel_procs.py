"""The procs of a parallel job, one for each `queue` statement.

Proc 0 stands for the whole job: it is matched, has the run, takes every event but an edit, and is
the one that the log names. The other procs describe their nodes, and show proc 0's status.
"""

from minicondor.classad import ClassAd
from minicondor.classad.wire import strings_holding
from minicondor.model.parallel import NODE_PLACEHOLDER, node_count

from .records import Job, ParallelRun

_SHARED = (
    *("JobStatus", "LastJobStatus", "EnteredCurrentStatus", "CompletionDate", "NumJobStarts"),
    *("HoldReason", "HoldReasonCode", "HoldReasonSubCode", "ReleaseReason", "RemoveReason"),
    *("ExitCode", "ExitBySignal", "ExitSignal", "TransferOnRemove", "AllRemoteHosts"),
    *("JobStartDate", "JobCurrentStartDate", "ShadowBday", "RemoteWallClockTime"),
    *("NumShadowStarts", "JobRunCount", "NumJobMatches", "NumHolds", "LastRemoteWallClockTime"),
)


def procs_of(job: Job) -> list[Job]:
    return list(job.cluster.jobs.values())


def proc_of_each_node(job: Job) -> list[Job]:
    return [proc for proc in procs_of(job) for _ in range(node_count(proc.ad))]


def copy_status(first: Job, other: Job) -> None:
    other.status = first.status
    for name in _SHARED:
        if name in first.ad:
            other.ad[name] = first.ad[name]
        else:
            other.unset(name)


def proc_of_node(first: Job, nodes: ParallelRun, node: int) -> Job:
    for proc, count in enumerate(nodes.counts):
        if (node := node - count) < 0:
            return first.cluster.jobs[proc]
    raise IndexError("the run has no such node")


def fill_in_node(ad: ClassAd, first: Job, nodes: ParallelRun, node: int) -> None:
    """Make a copy of a proc's ad into that of one of its nodes."""
    for stream in ("Out", "Err") if node else ():
        path, procs = ad.text(stream, "/dev/null"), zip(procs_of(first), nodes.counts, strict=True)
        is_shared = sum(n for p, n in procs if path in (p.ad.text("Out"), p.ad.text("Err"))) > 1
        if is_shared and NODE_PLACEHOLDER not in path and not path.startswith("/dev/"):
            ad[stream] = f"{path}.{node}"  # or the nodes would overwrite each other's
    for name, text in strings_holding(ad, NODE_PLACEHOLDER):
        ad[name] = text.replace(NODE_PLACEHOLDER, str(node))
    if ad.text("WhenToTransferOutput") == "ON_EXIT_OR_EVICT":
        ad["WhenToTransferOutput"] = "ON_EXIT"
    ad.update(Node=node, TotalNodes=nodes.size, FirstNodeHost=nodes.first_host)
    ad["SomeNodeHasExited"] = nodes.has_exit
