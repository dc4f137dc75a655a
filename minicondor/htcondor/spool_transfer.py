"""Handing a job's inputs to its schedd, and fetching its outputs from there."""

import functools
import os
from collections.abc import Callable, Iterable

from minicondor.classad import ClassAd, ExprTree
from minicondor.files.destinations import folder_destinations, retrieved_destinations
from minicondor.files.pack import pack
from minicondor.files.plan import TransferPlan
from minicondor.files.unpack import AtomicUnpacker, Destinations
from minicondor.files.walk import walk
from minicondor.htcondor.connection import Connection
from minicondor.htcondor.daemon_client import DaemonClient
from minicondor.model.cluster import Cluster, check_can_spool
from minicondor.model.jobs import HoldCode, JobId, JobStatus, id_of
from minicondor.wire.files import Batch, RetrieveOutputs, SpooledLog, SpoolInputs
from minicondor.wire.message import Done
from minicondor.wire.queue import QueryJobs, Selection

_TEN_DAYS = (
    "JobStatus == 4 && (CompletionDate =?= undefined || CompletionDate == 0"
    " || ((time() - CompletionDate) < 864000))"
)


def hold_for_spooling(cluster: Cluster, *, remote: bool) -> None:
    """A remote schedd cannot reach the job's log, so it keeps one for `retrieve` to bring."""
    for proc in cluster.procs:
        job = proc.own().chained_to(cluster.ad)
        check_can_spool(job)
        if job.integer("JobStatus") == JobStatus.HELD:
            proc["JobStatusOnRelease"] = int(JobStatus.HELD)
        proc.update(JobStatus=int(JobStatus.HELD), HoldReason="Spooling input data files")
        proc.update(HoldReasonCode=int(HoldCode.SPOOLING_INPUT), HoldReasonSubCode=0)
        if job.get("LeaveJobInQueue", False) is False:
            proc["LeaveJobInQueue"] = ExprTree(_TEN_DAYS)
        if remote and (log := job.text("UserLog")):
            proc.update(SUBMIT_UserLog=log, UserLog=None)


def spool(schedd: DaemonClient, clusters: Iterable[Cluster]) -> None:
    for cluster in clusters:
        for number, proc in enumerate(cluster.procs):
            plan = TransferPlan(proc.own().chained_to(cluster.ad))
            schedd.with_connection(functools.partial(_send, JobId(cluster.id, number), plan))


def retrieve(
    schedd: DaemonClient,
    selection: Selection,
    warn: Callable[[str], object],
    tell: Callable[[str], object] = lambda text: None,
) -> None:
    jobs, totals = schedd.ads(QueryJobs(selection))
    named = selection.jobs or selection.clusters or selection.owners
    jobs = [job for job in jobs if named or job.text("Owner") == totals.caller]
    if not jobs:
        warn("no such job is in the queue, so nothing was fetched")
    for job in jobs:
        id, plan = id_of(job), TransferPlan(job)
        if job.integer("JobStatus") == JobStatus.HELD and plan.has_saved_checkpoint:
            schedd.with_connection(functools.partial(_fetch_checkpoint, id, plan))
            what = "list of checkpoint files" if plan.checkpoint_destination else "checkpoint"
            tell(f"The {what} of job {id} is in {_checkpoint_folder(id, plan)}")
            if plan.spooled:
                schedd.with_connection(functools.partial(_fetch, id, plan))
        elif not plan.spooled:
            warn(f"job {id} was not spooled, and is not held with a checkpoint; nothing to fetch")
        elif job.integer("JobStatus") in (JobStatus.COMPLETED, JobStatus.HELD):
            schedd.with_connection(functools.partial(_fetch, id, plan))
        else:
            warn(f"job {id} has not finished, so there is nothing to fetch yet")


def _send(job: JobId, plan: TransferPlan, connection: Connection) -> None:
    exchange = connection.open(SpoolInputs(job))
    for batch, data in pack(walk(plan.inputs, plan.home)):
        exchange.send(batch)
        exchange.send(data)
    exchange.reply()


def _fetch(job: JobId, plan: TransferPlan, connection: Connection) -> None:
    _receive(RetrieveOutputs(job), retrieved_destinations(plan), plan, connection)


def _checkpoint_folder(job: JobId, plan: TransferPlan) -> str:
    """Apart from the job's other files, which may be its inputs, and from earlier checkpoints."""
    return os.path.join(plan.home, f"checkpoint.{job}.{plan.job.integer('CheckpointNumber', 0)}")


def _fetch_checkpoint(job: JobId, plan: TransferPlan, connection: Connection) -> None:
    destinations = folder_destinations(_checkpoint_folder(job, plan))
    _receive(RetrieveOutputs(job, checkpoint=True), destinations, plan, connection)


def _receive(
    request: RetrieveOutputs, destinations: Destinations, plan: TransferPlan, connection: Connection
) -> None:
    exchange, unpacker = connection.open(request), AtomicUnpacker(destinations, str(request.job))
    try:
        while isinstance(part := exchange.receive(Batch, SpooledLog), Batch):
            unpacker.write(part, exchange.receive_data())
    finally:
        unpacker.abandon()
    assert isinstance(part, SpooledLog)
    _add_to_log(plan.job, part.text)
    exchange.send(Done())
    exchange.reply()


def _add_to_log(job: ClassAd, events: bytes) -> None:
    """Many jobs may share the log, and each may be fetched many times."""
    if events and (name := job.text("SUBMIT_UserLog")):
        with open(os.path.join(job.text("Iwd", "/"), name), "a+b") as log:
            log.seek(0)
            if events not in log.read():
                log.write(events)
