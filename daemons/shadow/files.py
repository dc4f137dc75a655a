"""The shadow's side of file transfer: serving the current run's files, within their limits."""

import contextlib
import errno
import functools
import os
import zlib
from collections.abc import Awaitable, Callable
from typing import Any

import trio

from minicondor.classad import ClassAd
from minicondor.config import Config
from minicondor.files.destinations import folder_destinations, output_destinations
from minicondor.files.errors import TransferError, file_error
from minicondor.files.growing_file import write_at
from minicondor.files.pack import pack
from minicondor.files.plan import Target, TransferItem, TransferPlan
from minicondor.files.spool import JobSpool
from minicondor.files.unpack import AtomicUnpacker
from minicondor.files.walk import walk
from minicondor.wire.files import (
    DeliverOutputs,
    FetchInputs,
    PrepareRun,
    RunPrepared,
    StreamOutput,
    Transferred,
    UseFiles,
)
from minicondor.wire.message import Cause, Done, Message, Refused
from minicondor.wire.public_files import PublishedInputs, PublishInputs
from minicondor.wire.runs import RunId, RunJob

from ..host.interface import Host
from ..rpc.session import Commands, Exchange, Handler, Session
from ..tasks import Notifier
from ..transfer.failures import Direction
from ..transfer.user_files import BatchCallback, UserFiles
from .chirp import answer_file_calls
from .transfer_limits import TransferLimits


class JobFiles:
    def __init__(self, host: Host, config: Config, schedd: Callable[[], Session]) -> None:
        self._host = host
        self._config = config
        self._schedd = schedd
        self._files = UserFiles(host.disk, host.accounts.own)
        self._where = f"access point {config.text('FULL_HOSTNAME')}"
        self._ads: dict[RunId, ClassAd] = {}
        """Of the current run, and of the one that was sent ahead."""
        self._cluster = ClassAd()
        self._owner = ""
        self._knows_all_runs = False
        self._begun = Notifier()
        self._writes = 0
        self._write_ended = Notifier()
        self._output_lock = trio.Lock()
        """An interrupted transfer removes its partial files before the next reuses their names."""

    def begin(self, request: RunJob) -> None:
        self._ads = {request.run: request.ad or self._ads.get(request.run, request.ad)}
        self._owner = self._owner or request.ad.text("Owner", "")
        if ahead := request.next:
            self._cluster = ahead.cluster or self._cluster
            self._ads[ahead.run] = ahead.ad.copy().chained_to(self._cluster)
        # A run that an earlier shadow sent ahead may have begun. Its own RunJob is still to come.
        self._knows_all_runs = not request.withdraws_next
        self._begun.notify()

    def commands(self) -> Commands:
        commands = Commands().on(FetchInputs, self._send_inputs).on(PrepareRun, self._prepare_run)
        commands.on(PublishInputs, self._publish_inputs)
        commands.on(DeliverOutputs, self._writing(self._receive_outputs))
        commands.on(StreamOutput, self._writing(self._receive_stream))
        return commands.on(UseFiles, self._writing(self._serve_chirp))

    async def writes_ended(self) -> None:
        """A cancelled request lasts for as long as its thread does."""
        await self._write_ended.until(lambda: not self._writes)

    def _writing(self, handler: Handler[Any]) -> Handler[Any]:
        async def counted(request: Any, starter: Exchange[Any]) -> Message:
            await trio.lowlevel.checkpoint_if_cancelled()
            self._writes += 1
            try:
                return await handler(request, starter)
            finally:
                self._writes -= 1
                self._write_ended.notify()

        return counted

    async def _prepare_run(self, request: PrepareRun, starter: Exchange[Any]) -> RunPrepared:
        from .preparation import prepare_run

        job = (await self._plan(request.run)).job
        return await prepare_run(self._host, self._config, self._files, job)

    async def _publish_inputs(self, request: PublishInputs, _: Exchange[Any]) -> PublishedInputs:
        from .public_inputs import publish_inputs

        if not self._config.boolean("ENABLE_HTTP_PUBLIC_FILES"):
            return PublishedInputs([], [])
        return await publish_inputs(self._files, self._schedd(), await self._plan(request.run))

    async def _send_inputs(self, request: FetchInputs, starter: Exchange[Any]) -> Transferred:
        plan = await self._plan(request.run)
        if request.checkpoint:
            saved = await self._files.do(self._spool(request.run).checkpoint)
            items = [TransferItem(saved, "")] if saved else []
        elif request.proxy:
            items = [plan.proxy] if plan.proxy and not plan.spooled else []
        elif plan.spooled:
            items = [TransferItem(self._spool(request.run).inputs, "")]
        else:
            skipped = set(request.skip)
            items = [item for item in plan.inputs if item.name not in skipped]
        sending = functools.partial(self._files.send, pack(walk(items, plan.home)), starter)
        return await self._within_limits(Direction.INPUT, plan, sending)

    async def _receive_outputs(
        self, request: DeliverOutputs, starter: Exchange[Any]
    ) -> Transferred:
        plan = await self._plan(request.run)
        # Two pools may each have a job of this id that writes to one folder.
        pool = zlib.crc32(os.fsencode(f"{self._where} {self._config.path('SPOOL')}"))
        tag = f"{request.run.job}.{pool:08x}"
        if node := plan.job.integer("Node"):  # and so may the nodes of a parallel job
            tag += f".{node}"

        async def receive_outputs(watch: BatchCallback) -> None:
            unpacker = AtomicUnpacker(self._destinations(request.run, plan), tag)
            async with self._output_lock:
                await self._files.receive(unpacker, starter, watch)

        async def receive_checkpoint(watch: BatchCallback) -> None:
            if not plan.keeps_checkpoints:
                raise TransferError(errno.EPERM, "the job keeps no checkpoints")
            spool = self._spool(request.run)
            unpacker = AtomicUnpacker(folder_destinations(spool.next_checkpoint), tag)
            try:
                await self._files.do(spool.begin_checkpoint)
                if not await self._files.receive(unpacker, starter, watch):
                    await self._files.do(spool.commit_checkpoint)
            except OSError as error:
                raise file_error("write", spool.next_checkpoint, error) from None

        receiving = receive_checkpoint if request.checkpoint else receive_outputs
        return await self._within_limits(Direction.OUTPUT, plan, receiving)

    async def _receive_stream(self, request: StreamOutput, starter: Exchange[Any]) -> Transferred:
        plan = await self._plan(request.run)
        try:
            if request.name not in plan.streamed or request.offset < 0:
                raise TransferError(errno.EPERM, f"the job does not stream {request.name}")
            path = (await self._files.do(self._destinations(request.run, plan), request.name)).path
            writing = functools.partial(write_at, last=request.last)
            await self._files.do(writing, path, request.offset, request.data)
        except TransferError as problem:
            return Transferred(Direction.OUTPUT.failure(self._where, problem))
        return Transferred()

    async def _serve_chirp(self, request: UseFiles, starter: Exchange[Any]) -> Done:
        plan = await self._plan(request.run)
        if not plan.job.boolean("WantIOProxy", False):
            raise Refused(Cause.PERMISSION, "the job has not asked for want_io_proxy")
        home = self._spool(request.run).inputs if plan.spooled else plan.home
        await answer_file_calls(self._files, home, starter)

    async def _within_limits(
        self,
        direction: Direction,
        plan: TransferPlan,
        transfer: Callable[[BatchCallback], Awaitable[None]],
    ) -> Transferred:
        limits = TransferLimits(direction, plan.job, self._config, self._host.world, self._schedd())
        try:
            with contextlib.closing(limits):
                await transfer(limits.watch)
        except TransferError as problem:
            return Transferred(direction.failure(self._where, problem))
        return Transferred()

    async def _plan(self, run: RunId) -> TransferPlan:
        await self._begun.until(lambda: run in self._ads or self._knows_all_runs)
        if run not in self._ads:
            raise Refused(Cause.INVALID, f"job {run} is over")
        return TransferPlan(self._ads[run])

    def _spool(self, run: RunId) -> JobSpool:
        return JobSpool(self._config.path("SPOOL"), self._owner, run.job)

    def _destinations(self, run: RunId, plan: TransferPlan) -> Callable[[str], Target]:
        return output_destinations(plan, self._spool(run).outputs if plan.spooled else None)
