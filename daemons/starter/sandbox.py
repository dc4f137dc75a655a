"""A run's scratch folder, and getting the job's files into it and out of it."""

import contextlib
import errno
import functools
import os
from collections.abc import Awaitable, Callable, Iterator
from typing import Any, NamedTuple

from minicondor.classad import ClassAd
from minicondor.config import Config
from minicondor.files.destinations import COLLISION_SUFFIX, folder_destinations
from minicondor.files.errors import TransferError
from minicondor.files.pack import PackedBatch, PackedBatches, pack
from minicondor.files.plan import CREDENTIALS, TransferPlan, is_safe
from minicondor.files.unpack import Unpacker
from minicondor.files.walk import Listing
from minicondor.wire.files import DeliverOutputs, FetchInputs
from minicondor.wire.runs import Exited, Failed, Milestone, RunJob
from minicondor.wire.spawn_args import StarterSpawnArgs

from ..execute.scratch import try_writing
from ..host.interface import Host
from ..host.process_families import PrivateFolders
from ..rpc.session import Session
from ..transfer.failures import Direction, after_exit, raise_if_failed
from ..transfer.failures import TransferFailed as TransferFailed
from ..transfer.plugin_call import TransferRequest, redact_urls
from ..transfer.transfer_stats import TransferStats
from ..transfer.url_transfers import UrlTransfers
from ..transfer.user_files import UserFiles, ignore_batch
from .sandbox_files import CHIRP_CONFIG, JOB_AD, MACHINE_AD, OWN_FILES, SandboxFiles
from .shadow_connection import ShadowConnection
from .stream_output import OutputStream

Noter = Callable[[Milestone], None]


class NoSandbox(Exception):
    """This host cannot make a sandbox, which is no fault of the job's."""


class Places(NamedTuple):
    """Where the job finds things."""

    folder: str
    executable: str
    stdin: str
    stdout: str
    stderr: str


class Sandbox:
    def __init__(
        self, host: Host, config: Config, spawn_args: StarterSpawnArgs, request: RunJob, serial: int
    ) -> None:
        self.path = f"{spawn_args.scratch}/dir_{serial}"
        self.plan = plan = TransferPlan(request.ad)
        self.files = UserFiles(host.disk, spawn_args.account)
        self.variables = {
            "_CONDOR_SCRATCH_DIR": self.path,
            "_CONDOR_JOB_AD": f"{self.path}/{JOB_AD}",
            "_CONDOR_MACHINE_AD": f"{self.path}/{MACHINE_AD}",
            "_CONDOR_CHIRP_CONFIG": f"{self.path}/{CHIRP_CONFIG}",
        }
        self._run = request.run
        self._slot, self._slot_text = spawn_args.slot, spawn_args.slot_text
        self._transfers = plan.transfers_to(spawn_args.slot)
        self._scratch = SandboxFiles(self.path, plan)
        self._received, self._sent = TransferStats(Direction.INPUT), TransferStats(Direction.OUTPUT)
        self._urls = UrlTransfers(host, config, self.files, plan, self.path, self.variables)
        self._streams = [
            OutputStream(self._run, name, self._scratch.stream_path(name), self.files)
            for name in (plan.streamed if self._transfers else [])
        ]
        self.places = _places(plan, self._scratch if self._transfers else None)
        self.resumes = plan.checkpoint_code is not None and (
            self._transfers or "CheckpointNumber" in plan.job
        )
        """Whether whatever the job's stdout and stderr hold is from its own checkpoint."""

    async def prepare(
        self, job: ClassAd, chirp: str, shadow: ShadowConnection, note: Noter
    ) -> None:
        own = {JOB_AD: job.printOld(), MACHINE_AD: self._slot_text, CHIRP_CONFIG: chirp}
        await self._set_up(lambda: self._scratch.make(own))
        if self._transfers:
            try:
                await self._stage_in(shadow, note)
            except TransferFailed:
                await self._rule_out_host()
                raise
            if self.plan.streams:
                await self._set_up(self._scratch.link_streams)

    async def _set_up(self, work: Callable[[], None]) -> None:
        try:
            await self.files.disk.run_as_user_inline(self.files.user, work)
        except OSError as error:
            raise self._unusable(error) from None

    async def _rule_out_host(self) -> None:
        """A disk that has no room even without this job's files is not the job's fault."""
        await self.remove()
        try:
            await self.files.do(try_writing, os.path.dirname(self.path))
        except OSError as error:
            raise self._unusable(error) from None

    def _unusable(self, error: OSError) -> NoSandbox:
        return NoSandbox(f"cannot make the sandbox {self.path}: {error.strerror}")

    async def _stage_in(self, shadow: ShadowConnection, note: Noter) -> None:
        note(Milestone.INPUT_STARTED)
        with self._holding_for(Direction.INPUT):
            if self.plan.inputs:
                await shadow.persist(self._fetch_inputs)
            if self.plan.downloads:
                await self._download()
            if self.plan.keeps_checkpoints and self._run.number > 1:
                await shadow.persist(self._fetch_checkpoint)
        note(Milestone.INPUT_FINISHED)

    def keep_private(self, folders: PrivateFolders | None) -> None:
        """From now on, an output such as /tmp/x is the job's own."""
        self._scratch.private = folders

    def streaming(self, shadow: ShadowConnection) -> list[Callable[[], Awaitable[None]]]:
        """The tasks to run beside the job."""
        return [functools.partial(stream.follow, shadow) for stream in self._streams]

    async def after_execution(self) -> None:
        if self._transfers:
            await self.files.disk.run_as_user_inline(self.files.user, self._scratch.after_execution)

    async def deliver(self, exited: Exited, shadow: ShadowConnection, note: Noter) -> None:
        if not self._transfers:
            return
        note(Milestone.OUTPUT_STARTED)
        if failures := await self._deliver(shadow, streams_only=self._withholds(exited)):
            raise TransferFailed(after_exit(failures[0], exited))
        note(Milestone.OUTPUT_FINISHED)

    async def deliver_streams(self, shadow: ShadowConnection) -> None:
        """For a job that is held. A failure here must not hide the reason for that."""
        if self._transfers and self.plan.streams:
            await self._deliver(shadow, streams_only=True)

    async def _deliver(self, shadow: ShadowConnection, *, streams_only: bool) -> list[Failed]:
        """Whatever fails, all the rest is still sent."""
        outputs = functools.partial(self._scratch.outputs, streams_only=streams_only)
        steps = [functools.partial(stream.finish, shadow) for stream in self._streams]
        if self.plan.has_uploads:
            steps.append(functools.partial(self._upload, outputs()))
        steps.append(functools.partial(shadow.persist, lambda line: self._send(line, outputs())))
        failures = []
        for step in steps:
            try:
                with self._holding_for(Direction.OUTPUT):
                    await step()
            except TransferFailed as failure:
                failures.append(failure.ending)
        return failures

    async def save_checkpoint(self, shadow: ShadowConnection, *, evicted: bool) -> None:
        async def send(line: Session) -> None:
            with line.open(DeliverOutputs(self._run, checkpoint=True)) as exchange:
                loads = pack(self._scratch.checkpoint(evicted=evicted))
                await self.files.send(loads, exchange, ignore_batch)
                raise_if_failed(await exchange.reply())

        self.resumes = True
        if self._transfers:
            with self._holding_for(Direction.CHECKPOINT):
                await shadow.persist(send)

    async def finish_streams(self, shadow: ShadowConnection) -> None:
        """For a job that was stopped, whose last words are worth having but not worth a hold."""
        for stream in self._streams:
            with contextlib.suppress(TransferError, TransferFailed):
                await stream.finish(shadow)

    @property
    def stream_paths(self) -> list[str]:
        return list(map(self._scratch.stream_path, self.plan.streams))

    def statistics(self) -> dict[str, Any]:
        job = self.plan.job
        return {
            "BytesRecvd": float(self._received.total_bytes),
            "BytesSent": float(self._sent.total_bytes),
            **self._received.attributes(job, {}),
            **self._sent.attributes(job, self.plan.streams),
        }

    async def remove(self) -> None:
        for stream in self._streams:
            stream.close()
        if self._scratch.exists:
            await self.files.do(self._scratch.remove)

    async def _fetch_inputs(self, shadow: Session) -> None:
        self._received.restart()
        unpacker = Unpacker(
            folder_destinations(self.path, dropping=OWN_FILES), self._scratch.remember_inputs
        )
        with shadow.open(FetchInputs(self._run)) as exchange:
            early = await self.files.receive(unpacker, exchange, self._received.watch)
            raise_if_failed(early or await exchange.reply())

    async def _fetch_checkpoint(self, shadow: Session) -> None:
        unpacker = Unpacker(
            folder_destinations(self.path, dropping=OWN_FILES), self._scratch.remember_checkpoint
        )
        with shadow.open(FetchInputs(self._run, checkpoint=True)) as exchange:
            raise_if_failed(
                await self.files.receive(unpacker, exchange, ignore_batch) or await exchange.reply()
            )

    async def _download(self) -> None:
        errands = []
        for url, name in self.plan.downloads:
            if name and not is_safe(name):
                raise TransferError(errno.EINVAL, f"{redact_urls(url)} names no file")
            if name not in (*OWN_FILES, CREDENTIALS):
                errands.append(TransferRequest(url, f"{self.path}/{name}"))
        await self._urls.move(errands, self._received, upload=False)
        if not all(name for _, name in self.plan.downloads):
            await self.files.do(self._scratch.restore_own_files)
        await self.files.do(self._scratch.remember_inputs)

    async def _upload(self, outputs: Listing) -> None:
        plan = self.plan
        streams_urls = {plan.target(name).url for name in plan.streams}

        def url_of(name: str) -> str | None:
            target = plan.target(name)
            if target.below and name not in plan.streams and target.url in streams_urls:
                target = target._replace(below=target.below + COLLISION_SUFFIX)
            return target.url

        def list_errands() -> list[TransferRequest]:
            # Any problem is met again, and reported, when the other outputs are sent.
            entries = (entry for entry in outputs if not isinstance(entry, TransferError))
            urls = ((url_of(entry.name), entry) for entry in entries)
            return [TransferRequest(url, entry.path, entry.is_folder) for url, entry in urls if url]

        if errands := await self.files.do(list_errands):
            await self._urls.move(errands, self._sent, upload=True)

    async def _send(self, shadow: Session, outputs: Listing) -> None:
        self._sent.restart()
        if self.plan.has_uploads:
            target = self.plan.target
            outputs = (e for e in outputs if isinstance(e, TransferError) or not target(e.name).url)
        problems: list[TransferError] = []
        loads = pack(outputs, problems.append)
        if first := await self.files.do(self._first_load, loads):
            with shadow.open(DeliverOutputs(self._run)) as exchange:
                await self.files.send(loads, exchange, self._sent.watch, first)
                raise_if_failed(await exchange.reply())
        if problems:
            raise problems[0]

    def _first_load(self, loads: PackedBatches) -> PackedBatch | None:
        load = next(loads)
        if load.batch.pieces:
            return load
        self._scratch.remove()  # here, because it saves a short job one trip to a thread
        return None

    def _withholds(self, exited: Exited) -> bool:
        success = self.plan.job.integer("JobSuccessExitCode", 0)
        return self.plan.when == "ON_SUCCESS" and exited.code != success

    @contextlib.contextmanager
    def _holding_for(self, direction: Direction) -> Iterator[None]:
        try:
            yield
        except TransferError as problem:
            where = f"execution point {self._slot.text('Name', '')}"
            raise TransferFailed(direction.failure(where, problem)) from None


def _places(plan: TransferPlan, scratch: SandboxFiles | None) -> Places:
    names = [plan.job.text(name) or os.devnull for name in ("Cmd", "In", "Out", "Err")]
    if scratch:
        inputs = [item.name if item else None for item in (plan.executable, plan.stdin)]
        moved = [
            *inputs,
            *(name and scratch.stream_path(name) for name in (plan.stdout, plan.stderr)),
        ]
        names = [new or old for new, old in zip(moved, names, strict=True)]
    folder = scratch.path if scratch else plan.home
    return Places(folder, *(os.path.join(folder, name) for name in names))
