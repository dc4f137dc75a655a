"""The files that the schedd keeps for jobs: spooled inputs and outputs, and checkpoints."""

import contextlib
import os
from collections import defaultdict
from pathlib import Path
from typing import Any

import trio

from minicondor.config import Config
from minicondor.files.destinations import folder_destinations
from minicondor.files.pack import pack
from minicondor.files.plan import TransferItem, TransferPlan
from minicondor.files.spool import JobSpool, owners_folder
from minicondor.files.unpack import AtomicUnpacker
from minicondor.files.walk import walk
from minicondor.model.accounts import Account
from minicondor.model.jobs import HoldCode, JobId
from minicondor.model.safe_open import safe_open_nonblocking
from minicondor.wire.files import RetrieveOutputs, SpooledLog, SpoolInputs, Transferred
from minicondor.wire.message import Cause, Done, Refused

from ...execute.scratch import remove_tree
from ...host.interface import Host
from ...rpc.session import Commands, Exchange
from ...transfer.user_files import UserFiles, ignore_batch
from ..job_queue import JobQueue
from ..state import effects, events
from ..state.records import COMPLETED, HELD, Job
from ..store.spool_folder import make_owners_folder

_MAX_LOG_SIZE = 8 << 20


class Spool:
    def __init__(self, host: Host, config: Config, queue: JobQueue, tasks: trio.Nursery) -> None:
        self._host = host
        self._config = config
        self._queue = queue
        self._tasks = tasks
        self._top = config.path("SPOOL")
        self._cleanups = defaultdict[str, trio.Lock](trio.Lock)
        """By owner, so that a slow destination delays nobody else's."""
        queue.on(effects.ArchiveJob, lambda effect: self._forget(effect.job))
        tasks.start_soon(self._sweep)

    def register(self, commands: Commands) -> None:
        commands.on(SpoolInputs, self.take_inputs).on(RetrieveOutputs, self.give_outputs)

    async def take_inputs(self, request: SpoolInputs, tool: Exchange[Any]) -> Transferred:
        job, files, spool = self._find(request.job, tool)
        if TransferPlan(job.ad).spooled:  # the answer to an earlier sending was lost
            return await self._saved()
        if not _awaits_inputs(job):
            raise Refused(Cause.INVALID, f"job {job.id} was not submitted to be spooled")
        began = int(self._host.now())
        make_owners_folder(self._config, files.user)
        try:
            unpacker = AtomicUnpacker(folder_destinations(spool.inputs), str(job.id))
            if await files.receive(unpacker, tool, ignore_batch):
                raise Refused(Cause.INVALID, "the inputs ended early")
            await files.do(_make_folders, spool)
        except OSError as error:
            raise Refused(Cause.UNAVAILABLE, f"cannot write {spool.path}: {error}") from None
        finally:
            if self._queue.state.job(job.id) is not job:
                self._tasks.start_soon(self._remove, files.user, spool)
        if self._queue.state.job(job.id) is not job or not _awaits_inputs(job):
            raise Refused(Cause.INVALID, f"job {job.id} no longer waits for its inputs")
        self._queue.apply(events.InputsSpooled(job.id, began, spool.log))
        return await self._saved()

    async def give_outputs(self, request: RetrieveOutputs, tool: Exchange[Any]) -> Transferred:
        job, files, spool = self._find(request.job, tool)
        if request.checkpoint:
            folder = None if job.run else await files.do(spool.checkpoint)
        else:
            has_outputs = TransferPlan(job.ad).spooled and job.status in (COMPLETED, HELD)
            folder = spool.outputs if has_outputs else None
        if not folder:
            what = "checkpoint at rest" if request.checkpoint else "outputs"
            raise Refused(Cause.INVALID, f"job {job.id} has no {what} in the spool")
        began, finished = int(self._host.now()), job.status is COMPLETED and not request.checkpoint
        await self._queue.settled()
        await files.send(pack(walk([TransferItem(folder, "")], "/")), tool, ignore_batch)
        await tool.send(SpooledLog(await files.do(_read_log, spool) if finished else b""))
        await tool.receive(Done)
        # Only now, since `leave_in_queue` may let the job and its files go once it sees this.
        if finished:
            self._queue.apply(events.OutputsRetrieved(job.id, began))
        return await self._saved()

    def _find(self, id: JobId, tool: Exchange[Any]) -> tuple[Job, UserFiles, JobSpool]:
        """Not even a superuser may: its tool would write wherever the job's owner had chosen."""
        if not (job := self._queue.state.job(id)):
            raise Refused(Cause.NOT_FOUND, f"job {id} is not in the queue")
        owner = self._host.accounts.find(job.owner)
        if not owner or job.ad.text("User") != tool.peer.name:
            raise Refused(Cause.PERMISSION, f"only {job.owner} may move the files of job {id}")
        return job, UserFiles(self._host.disk, owner), JobSpool(self._top, job.owner, id)

    async def _saved(self) -> Transferred:
        await self._queue.settle_or_refuse("the transfer is recorded once it can")
        return Transferred()

    def _forget(self, job: Job) -> None:
        plan = TransferPlan(job.ad)
        has_files = plan.spooled or plan.keeps_checkpoints or _was_to_be_spooled(job)
        if has_files and (owner := self._host.accounts.find(job.owner)):
            spool = JobSpool(self._top, job.owner, job.id)
            may_have_uploaded = plan.checkpoint_destination and job.ad.integer("NumJobStarts")
            ad = job.ad.printOld() if may_have_uploaded else None
            self._tasks.start_soon(self._remove, owner, spool, ad)

    async def _remove(self, owner: Account, spool: JobSpool, ad: str | None = None) -> None:
        """`ad` is that of a job that may have checkpoints elsewhere. Those are deleted first."""
        files = UserFiles(self._host.disk, owner)
        try:
            if ad:
                await files.do(_keep_ad, spool, ad)
            await self._queue.store.db.saved()
            await self._queue.logs.flushed()
            if await files.do(os.path.isfile, spool.job_ad):
                from ...transfer.checkpoint_cleanup import delete_checkpoints

                async with self._cleanups[owner.name]:
                    await delete_checkpoints(self._host, self._config, files, spool)
        except Exception as error:  # the owner may have put anything in these files
            then = "the next schedd tries again"
            self._host.log.info(f"cannot delete the checkpoints of {spool.path}: {error}; {then}")
            return
        await self._host.disk.run_as_user(owner, lambda: remove_tree(spool.path))

    async def _sweep(self) -> None:
        """Remove the files of jobs that left the queue just before the schedd was killed."""
        top = owners_folder(self._top)
        for name in await self._host.disk.run_blocking(lambda: _names_in(top)):
            if owner := self._host.accounts.find(name):
                for entry in await UserFiles(self._host.disk, owner).do(_names_in, top / name):
                    with contextlib.suppress(ValueError):
                        if not self._queue.state.job(id := JobId.parse(entry)):
                            spool = JobSpool(self._top, name, id)
                            self._tasks.start_soon(self._remove, owner, spool)


def _was_to_be_spooled(job: Job) -> bool:
    return job.ad.integer("HoldReasonCode") == HoldCode.SPOOLING_INPUT


def _awaits_inputs(job: Job) -> bool:
    return job.status is HELD and _was_to_be_spooled(job)


def _make_folders(spool: JobSpool) -> None:
    os.makedirs(spool.inputs, exist_ok=True)
    os.makedirs(spool.outputs, exist_ok=True)


def _keep_ad(spool: JobSpool, ad: str) -> None:
    os.makedirs(spool.path, exist_ok=True)
    with open(spool.job_ad, "w", errors="surrogateescape", opener=safe_open_nonblocking) as file:
        file.write(ad)


def _read_log(spool: JobSpool) -> bytes:
    with contextlib.suppress(OSError), open(spool.log, "rb", opener=safe_open_nonblocking) as file:
        return file.read(_MAX_LOG_SIZE) or b""
    return b""


def _names_in(folder: Path) -> list[str]:
    with contextlib.suppress(OSError):
        return sorted(os.listdir(folder))
    return []
