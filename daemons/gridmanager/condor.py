"""`condor SCHEDD POOL`: another pool's schedd, to which the job is submitted with spooled files.

The reservation is a cluster id there, which that schedd queues only once. The job stays in its
queue until the outputs are home and the ending is committed.
"""

import contextlib
import os
import re
from collections.abc import AsyncIterator
from pathlib import Path

import trio

from minicondor.classad import ClassAd, ExprTree, quote
from minicondor.config import Config
from minicondor.errors import MinicondorError
from minicondor.files.destinations import retrieved_destinations
from minicondor.files.errors import TransferError
from minicondor.files.pack import pack
from minicondor.files.plan import TransferPlan
from minicondor.files.unpack import AtomicUnpacker
from minicondor.files.walk import walk
from minicondor.model.environment import job_environment, join_environment
from minicondor.model.grid import ORIGIN_VARIABLE, GridResource
from minicondor.model.jobs import HoldCode, JobId, JobStatus, Universe, id_of
from minicondor.security.levels import Level
from minicondor.security.token_files import stored_tokens
from minicondor.security.tokens import Token
from minicondor.wire import queue
from minicondor.wire.address import COLLECTOR_PORT, Address
from minicondor.wire.collector import AdType, QueryAds
from minicondor.wire.files import Batch, RetrieveOutputs, SpooledLog, SpoolInputs
from minicondor.wire.grid import GridEnded, GridStatus
from minicondor.wire.message import Cause, Done, Refused, Reply, Request
from minicondor.wire.runs import Exited, Failed

from ..host.interface import Host
from ..rpc.client import dial
from ..rpc.session import Session
from ..transfer.user_files import BatchCallback, UserFiles
from .backend import JobRefused, RemoteJob, ResourceDown, SharedListing

SILENCE_TIMEOUT = 120.0
MAX_CONNECTIONS = 4
_NAME = "SubmitterGridJobName"
_STAYS_HOME = re.compile(
    r"grid.*|(last)?route.*|periodic.*|onexit.*|timerremove|(submit_)?userlog.*|dag.*|procid"
    r"|jobmaterialize.*|acctgroup.*|accountinggroup|niceuser|jobnotification|notifyuser|num.*"
    r"|otherjobremoverequirements|allowed.*duration|jobstatusonrelease|.*date|last.*|exit.*"
    r"|remote(wallclocktime|usercpu|syscpu|host)|cumulative.*|releasereason|jobruncount",
    re.IGNORECASE,
)
"""The job's logs, policy, accounting and history are this schedd's business."""
_WATCHED = (
    *(_NAME, "ClusterId", "ProcId", "JobStatus", "ExitBySignal", "ExitCode", "ExitSignal"),
    *("HoldReason", "HoldReasonCode", "HoldReasonSubCode", "RemoteUserCpu", "RemoteSysCpu"),
    *("MemoryUsage", "ResidentSetSize", "DiskUsage"),
)


class Condor:
    def __init__(self, host: Host, config: Config, resource: GridResource) -> None:
        self._host = host
        self._config = config
        self._resource = resource
        self._files = UserFiles(host.disk, host.accounts.own)
        self._listing = SharedListing(self._list, config.real("GRIDMANAGER_JOB_PROBE_INTERVAL"))
        self._connections = trio.Semaphore(MAX_CONNECTIONS)
        self._login: tuple[Address, Token] | None = None

    async def reserve(self, job: RemoteJob) -> str:
        async with self._schedd(may_refuse=True) as (schedd, _):
            return str((await schedd.call(queue.NewCluster())).cluster)

    async def submit(self, job: RemoteJob) -> str:
        id, plan = JobId(int(job.attempt.reservation), 0), TransferPlan(job.ad)
        async with self._schedd(may_refuse=True) as (schedd, timeout):
            await self._queue(schedd, job)
            with schedd.open(SpoolInputs(id)) as exchange:
                try:
                    batches = pack(walk(plan.inputs, plan.home))
                    await self._files.send(batches, exchange, _extending(timeout))
                except TransferError as error:
                    code = HoldCode.TRANSFER_INPUT_ERROR
                    raise JobRefused(f"The job's inputs cannot be sent: {error}", code) from None
                await exchange.reply()
        self._listing.invalidate(job.attempt.name)
        return str(id)

    async def poll(self, job: RemoteJob) -> GridStatus | GridEnded:
        remote, where = await self._listing.row(job.attempt.name), self._resource.schedd
        if remote is None or (status := remote.integer("JobStatus")) == JobStatus.REMOVED:
            raise JobRefused(f"The job was removed from the queue of {where}")
        if status not in (JobStatus.HELD, JobStatus.COMPLETED):
            return GridStatus(is_running=status != JobStatus.IDLE)
        await self._retrieve(job, id_of(remote))
        if status == JobStatus.HELD:
            codes = (remote.integer(f"HoldReason{what}", 0) for what in ("Code", "SubCode"))
            reason = f"The job was held at {where}: {remote.text('HoldReason', '')}"
            return GridEnded(Failed(next(codes), next(codes), reason))
        if remote.boolean("ExitBySignal"):
            return GridEnded(Exited(signal=remote.integer("ExitSignal")), remote)
        return GridEnded(Exited(remote.integer("ExitCode", 0)), remote)

    async def clear(self, job: RemoteJob) -> bool:
        attempt = job.attempt
        selection = queue.Selection(constraint=f"{_NAME} == {quote(attempt.name)}")
        async with self._schedd(may_refuse=False) as (schedd, _):
            if not attempt.remote_id:  # this waits for a submission that a crash left in flight
                with contextlib.suppress(Refused):
                    await self._queue(schedd, job)
            await schedd.call(
                queue.ActOnJobs(queue.Action.REMOVE, selection, "by its grid manager")
            )
            left = await _ads(schedd, queue.QueryJobs(selection, [_NAME]))
        self._listing.invalidate(attempt.name)
        return not left

    async def _queue(self, schedd: Session, job: RemoteJob) -> None:
        """It is held there until its inputs have come."""
        ad = job.ad.project([name for name in job.ad if not _STAYS_HOME.fullmatch(name)])
        ad["JobUniverse"] = int(Universe.VANILLA)
        for name in job.ad:
            if name.lower().startswith("remote_"):
                ad[name[len("remote_") :]] = job.ad.lookup(name)
        ad.update(JobStatus=int(JobStatus.HELD), HoldReason="Spooling input data files")
        ad.update(HoldReasonCode=int(HoldCode.SPOOLING_INPUT), HoldReasonSubCode=0)
        ad.update({_NAME: job.attempt.name, "LeaveJobInQueue": ExprTree("JobStatus == 4")})
        ad.update(SubmitterGlobalJobId=job.ad.text("GlobalJobId", ""), NumJobStarts=0)
        origin = {ORIGIN_VARIABLE: str(id_of(job.ad))}
        ad["Environment"] = join_environment(job_environment(ad) | origin)
        with schedd.open(queue.Submit()) as exchange:
            await exchange.send(queue.ClusterAd(int(job.attempt.reservation), ad))
            await exchange.send(queue.ProcAds([ClassAd()]))
            await exchange.send(queue.Commit())
            await exchange.reply()

    async def _retrieve(self, job: RemoteJob, id: JobId) -> None:
        unpacker = AtomicUnpacker(retrieved_destinations(TransferPlan(job.ad)), job.attempt.name)
        async with self._schedd(may_refuse=False) as (schedd, timeout):
            with schedd.open(RetrieveOutputs(id)) as exchange:
                try:
                    await self._files.receive(unpacker, exchange, _extending(timeout))
                except TransferError as error:
                    reason = f"The job's outputs cannot be brought back: {error}"
                    raise JobRefused(reason, HoldCode.TRANSFER_OUTPUT_ERROR) from None
                await exchange.receive(SpooledLog)
                await exchange.send(Done())
                await exchange.reply()

    async def _list(self) -> dict[str, ClassAd]:
        selection = queue.Selection(constraint=f"{_NAME} isnt undefined")
        async with self._schedd(may_refuse=False) as (schedd, _):
            ads = await _ads(schedd, queue.QueryJobs(selection, list(_WATCHED), mine=True))
        return {ad.text(_NAME, ""): ad for ad in ads}

    @contextlib.asynccontextmanager
    async def _schedd(self, *, may_refuse: bool) -> AsyncIterator[tuple[Session, trio.CancelScope]]:
        """Once a job is there, even a refusal is waited out, or the job would be left behind."""
        name, refusal = self._resource.schedd, None
        try:
            async with self._connections:
                with trio.move_on_after(SILENCE_TIMEOUT) as timeout:
                    address, token = self._login = self._login or await self._locate()
                    async with dial(self._host, address, token) as schedd:
                        try:
                            yield schedd, timeout
                        except JobRefused as error:
                            refusal = error
        except MinicondorError as error:
            self._login = None
            is_final = isinstance(error, Refused) and error.cause is not Cause.UNAVAILABLE
            if may_refuse and is_final:
                raise JobRefused(f"{name} refused the job: {error}") from None
            raise ResourceDown(f"{name}: {error}") from None
        if timeout.cancelled_caught:
            raise ResourceDown(f"{name} does not answer")
        if refusal:
            raise refusal

    async def _locate(self) -> tuple[Address, Token]:
        """Ask the collector for the schedd, with each of the owner's tokens until one is taken."""
        _, name, pool = self._resource
        try:
            collector = Address.parse(pool, COLLECTOR_PORT)
        except MinicondorError as error:
            raise Refused(Cause.INVALID, str(error)) from None
        request = QueryAds(AdType.SCHEDD, f"Name == {quote(name)}", ["MyAddress"])
        why = ""
        for token in await self._files.do(self._tokens):
            try:
                async with dial(self._host, collector, token) as session:
                    ads = await _ads(session, request)
            except Refused as refusal:
                why = f" ({refusal})"
                continue
            if not ads:
                raise Refused(Cause.UNAVAILABLE, f"the collector {pool} lists no such schedd")
            return Address.parse(ads[0].text("MyAddress", "")), token
        text = f"{self._files.user.name} has no token that {pool} accepts{why}"
        raise Refused(Cause.AUTHENTICATION, f"{text}; put one in ~/.condor/tokens.d")

    def _tokens(self) -> list[Token]:
        home = Path(os.path.expanduser(f"~{self._files.user.name}"), ".condor", "tokens.d")
        folders = self._config.path("SEC_TOKEN_DIRECTORY"), home
        tokens = (token for folder in folders for token in stored_tokens(folder))
        return [
            each for each in tokens if Level.WRITE in each.claims.holder(frozenset(Level)).levels
        ]


def _extending(timeout: trio.CancelScope) -> BatchCallback:
    async def extend(batch: Batch) -> None:
        timeout.relative_deadline = SILENCE_TIMEOUT

    return extend


async def _ads(session: Session, request: Request[Reply]) -> list[ClassAd]:
    ads: list[ClassAd] = []
    with session.open(request) as exchange:
        while isinstance(part := await exchange.receive(queue.Ads, exchange.reply_type), queue.Ads):
            ads += part.ads
    return ads
