"""Serving the current run's files to its starter."""

import contextlib
import errno
import functools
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
from minicondor.wire.files import DeliverOutputs, FetchInputs, StreamOutput, Transferred, UseFiles
from minicondor.wire.message import Cause, Done, Refused
from minicondor.wire.runs import RunId

from ..host.interface import Host
from ..rpc.session import Commands, Exchange, Session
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
        self._run: RunId | None = None
        self._begun = Notifier()
        self._delivery = trio.Lock()
        """One that was cut clears away its partial files before the next reuses their names."""

    def begin(self, run: RunId, ad: ClassAd) -> None:
        if run != self._run:
            self._run, self._ad = run, ad
            self._begun.notify()

    def commands(self) -> Commands:
        commands = Commands().on(FetchInputs, self._send_inputs).on(UseFiles, self._serve_chirp)
        return commands.on(DeliverOutputs, self._take_outputs).on(StreamOutput, self._take_stream)

    async def _send_inputs(self, request: FetchInputs, starter: Exchange[Any]) -> Transferred:
        plan = await self._plan(request.run)
        if request.checkpoint:
            saved = await self._files.do(self._spool(request.run).checkpoint)
            items = [TransferItem(saved, "")] if saved else []
        else:
            items = (
                [TransferItem(self._spool(request.run).inputs, "")] if plan.spooled else plan.inputs
            )
        sending = functools.partial(self._files.send, pack(walk(items, plan.home)), starter)
        return await self._metered(Direction.INPUT, plan, sending)

    async def _take_outputs(self, request: DeliverOutputs, starter: Exchange[Any]) -> Transferred:
        plan, tag = await self._plan(request.run), str(request.run.job)

        async def take_outputs(watch: BatchCallback) -> None:
            unpacker = AtomicUnpacker(self._homeward(request.run, plan), tag)
            async with self._delivery:
                await self._files.receive(unpacker, starter, watch)

        async def take_checkpoint(watch: BatchCallback) -> None:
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

        taking = take_checkpoint if request.checkpoint else take_outputs
        return await self._metered(Direction.OUTPUT, plan, taking)

    async def _take_stream(self, request: StreamOutput, starter: Exchange[Any]) -> Transferred:
        plan = await self._plan(request.run)
        try:
            if request.name not in plan.streamed or request.offset < 0:
                raise TransferError(errno.EPERM, f"the job does not stream {request.name}")
            path = (await self._files.do(self._homeward(request.run, plan), request.name)).path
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

    async def _metered(
        self,
        direction: Direction,
        plan: TransferPlan,
        transfer: Callable[[BatchCallback], Awaitable[None]],
    ) -> Transferred:
        meter = TransferLimits(direction, plan.job, self._config, self._host.world, self._schedd())
        try:
            with contextlib.closing(meter):
                await transfer(meter.watch)
        except TransferError as problem:
            return Transferred(direction.failure(self._where, problem))
        return Transferred()

    async def _plan(self, run: RunId) -> TransferPlan:
        await self._begun.until(lambda: self._run)
        if run != self._run:
            raise Refused(Cause.INVALID, f"job {run} is over")
        return TransferPlan(self._ad)

    def _spool(self, run: RunId) -> JobSpool:
        return JobSpool(self._config.path("SPOOL"), self._ad.text("Owner", ""), run.job)

    def _homeward(self, run: RunId, plan: TransferPlan) -> Callable[[str], Target]:
        return output_destinations(plan, self._spool(run).outputs if plan.spooled else None)
