"""A run with a node on each of several claims: how they start together, and what ends the run."""

import errno

from msgspec.structs import replace

from minicondor.classad import ClassAd
from minicondor.eventlog import events as job_log
from minicondor.model.jobs import HoldCode, VacateCode
from minicondor.model.numbers import clamp
from minicondor.model.parallel import node_count, waits_for_all
from minicondor.model.slots import resources_of
from minicondor.security.capabilities import Capability
from minicondor.security.levels import Level
from minicondor.wire.runs import (
    PROTECTED_FROM_RUNS,
    Ending,
    Evicted,
    Exited,
    Failed,
    Milestone,
    Note,
    RunEnded,
    Stop,
)

from . import events
from .job_actions import update_orders
from .parallel_procs import procs_of
from .records import Claim, Job, ParallelRun, Run
from .run_statistics import exit_for_log
from .transaction import Transaction

_SUMMED = "RemoteUserCpu", "RemoteSysCpu", "BytesSent", "BytesRecvd"
_PEAKS = "ResidentSetSize", "ImageSize", "MemoryUsage", "DiskUsage"
_MEASURED = frozenset(name.lower() for name in (*_SUMMED, *_PEAKS))


def start(tx: Transaction, job: Job, run: Run) -> None:
    first, procs = run.claims[0].info, procs_of(job)
    key = Capability.derive(first.capability.secret, Level.CLAIM, f"nodes of {run.id}")
    host = first.startd.host if first.startd else ""
    run.parallel = nodes = ParallelRun([node_count(proc.ad) for proc in procs], key, host)
    names = [claim.slot_name for claim in run.claims]
    job.ad["AllRemoteHosts"] = ",".join(names)
    for proc, count in zip(procs, nodes.counts, strict=True):
        own, names = names[:count], names[count:]
        proc.ad.update(RemoteHosts=",".join(own), CurrentHosts=count)


def node_ready(tx: Transaction, claim: Claim, event: events.NodeReady) -> None:
    if (run := claim.run) and (nodes := run.parallel) and not run.orders.stop:
        nodes.ready.add(claim.node)
        if nodes.may_start:  # until then, each node asks again after a restart
            tx.open_claim(claim)


def record_note(tx: Transaction, job: Job, claim: Claim, run: Run, note: Note) -> bool:
    """True if that is all there is to do with the note."""
    nodes = run.parallel
    assert nodes
    if note.milestone is Milestone.EXECUTING:
        run.executed = True
        nodes.executed.add(claim.node)
        facts: dict[str, job_log.Scalar] = {"CondorScratchDir": note.text}
        facts |= resources_of(claim.info.slot)
        event = job_log.NodeExecuting(claim.node, claim.startd_address, claim.slot_name, facts)
        tx.log(job, event, note.time)
        if nodes.all_executed:
            tx.open_job(job)
            job.increment("NumJobStarts")
            job.ad["JobCurrentStartExecutingDate"] = int(note.time)
            tx.log(job, job_log.Executing("MPI_job"), note.time)  # HTCondor's word
        return True
    if note.milestone in (Milestone.SUSPENDED, Milestone.CONTINUED) and not nodes.all_executed:
        return True  # the log has not said yet that the job runs
    if note.milestone is Milestone.UPDATE and note.attributes:
        _copy_to_all_nodes(tx, job, run, note.attributes)
    return bool(claim.node) and note.milestone not in (Milestone.REMARK, Milestone.WARNING)


def node_ended(tx: Transaction, job: Job | None, claim: Claim, run: Run, report: RunEnded) -> None:
    """Update the run's result, and tell the other nodes what follows. The claim has left it."""
    nodes = run.parallel
    assert nodes
    ending, used = _ending_of_node(tx, job, claim, report.ending), report.attributes
    for name in _SUMMED:
        nodes.used[name] = nodes.used.get(name, 0) + clamp(used.real(name, 0.0))
    for name in filter(used.__contains__, _PEAKS):
        nodes.used[name] = max(nodes.used.get(name, 0), used.integer(name, 0))
    if job and isinstance(ending, Exited):
        usage = job_log.Usage(*(clamp(used.real(name, 0.0)) for name in _SUMMED))
        tx.log(job, job_log.NodeTerminated(claim.node, exit_for_log(ending), usage))
    waits = bool(job and waits_for_all(job.ad))
    if _decides(run, claim.node, ending, waits):
        run.report, nodes.deciding_slot = replace(report, ending=ending, notes=[]), claim.slot_name
        if run.claims and not isinstance(ending, Exited):
            update_orders(tx, run, Stop.SOFT)
        elif run.claims and not waits:
            update_orders(tx, run, finish=True)
    if isinstance(ending, Exited) and run.claims and not nodes.has_exit:
        nodes.has_exit = True
        update_orders(tx, run)
    if job and run.claims:  # the last claim's time is charged with the run
        tx.open_job(job)
        weight = claim.info.slot.real("SlotWeight", 1.0)
        job.increment("CumulativeSlotTime", weight * (int(tx.now) - int(run.began)))
    elif job and run.report:
        run.report.attributes.update(nodes.used)
        for proc in procs_of(job):
            proc.ad["CurrentHosts"] = 0


def _decides(run: Run, node: int, ending: Ending, waits_for_all: bool) -> bool:
    """Whether this node's end is now the run's result."""
    so_far = run.report.ending if run.report else None
    if not isinstance(so_far, Exited):
        return so_far is None and (node == 0 or not isinstance(ending, Exited))
    if isinstance(ending, Evicted):
        # Node 0 may have failed because this node had gone, and been the first to say so.
        is_cause = bool(so_far.shell_status and ending.reason)
        return waits_for_all or is_cause or not (run.parallel and node in run.parallel.executed)
    return isinstance(ending, Failed)


def _ending_of_node(tx: Transaction, job: Job | None, claim: Claim, ending: Ending) -> Ending:
    if isinstance(ending, Exited) or not ending.reason:
        return ending
    reason = f"Node {claim.node}: {ending.reason}"
    if isinstance(ending, Evicted):
        usual = VacateCode.RECONNECT_FAILED if claim.disconnected else VacateCode.CLAIM_DEACTIVATED
        return Evicted(reason, ending.code or usual, ending.subcode)
    lacks_output = (ending.code, ending.subcode) == (HoldCode.TRANSFER_OUTPUT_ERROR, errno.ENOENT)
    if job and claim.node and lacks_output and ending.exited:  # often only node 0 writes it
        tx.log(job, job_log.RemoteError(claim.slot_name, reason, critical=False))
        return ending.exited
    return replace(ending, reason=reason)


def _copy_to_all_nodes(tx: Transaction, job: Job, run: Run, attributes: ClassAd) -> None:
    """What one node sets with chirp, every node can read."""
    barred = PROTECTED_FROM_RUNS | _MEASURED
    if names := [name for name in attributes if name.lower() not in barred]:
        tx.open_job(job)
        for proc in procs_of(job):
            proc.ad.update(attributes.project(names))
        if run.claims:
            update_orders(tx, run)
