"""A run's sandbox, from its making to its removal, and the order of its transfers."""

import contextlib
import functools
import os
import re
from collections import Counter
from collections.abc import Awaitable, Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from minicondor.classad import ClassAd
from minicondor.config import Config
from minicondor.files.errors import TransferError
from minicondor.files.pack import pack
from minicondor.files.plan import CREDENTIALS, TransferItem, TransferPlan
from minicondor.files.walk import walk
from minicondor.model.oauth import SERVICES_NEEDED
from minicondor.model.url_schemes import scheme_of
from minicondor.wire.files import DeliverOutputs
from minicondor.wire.runs import Exited, Failed, Milestone, RunJob
from minicondor.wire.spawn_args import ClaimSpec

from ..execute.scratch import try_writing
from ..host.interface import Host
from ..host.process_families import PrivateFolders
from ..rpc.session import Session
from ..tasks import background_tasks
from ..transfer.failures import Direction, TransferFailed, after_exit, raise_if_failed
from ..transfer.transfer_stats import CEDAR_PROTOCOL
from ..transfer.url_transfers import UrlTransfers
from ..transfer.user_files import UserFiles, ignore_batch
from .input_transfer import InputTransfer
from .journal import SandboxState
from .manifest import write_manifest
from .output_transfer import OutputTransfer
from .sandbox_files import CHIRP_CONFIG, JOB_AD, MACHINE_AD, SandboxFiles
from .shadow_connection import ShadowConnection
from .stream_output import OutputStream

if TYPE_CHECKING:
    from ..transfer.remote_checkpoint import RemoteCheckpoint
    from .credential_refresh import CredentialRefresh


class UpdateCallback(Protocol):
    def __call__(
        self, milestone: Milestone, changes: dict[str, Any] | None = None, text: str = ""
    ) -> None: ...


class NoSandbox(Exception):
    """This host cannot make a sandbox, which is no fault of the job's."""


class JobPaths(NamedTuple):
    """The job's working folder, executable and standard streams."""

    folder: str
    executable: str
    stdin: str
    stdout: str
    stderr: str


class Sandbox:
    def __init__(
        self,
        host: Host,
        config: Config,
        claim: ClaimSpec,
        request: RunJob,
        serial: int,
        shadow: ShadowConnection,
    ) -> None:
        self.path = f"{claim.scratch}/dir_{serial}"
        self.plan = plan = TransferPlan(request.ad)
        self.files = UserFiles(host.disk, claim.account)
        self.variables = {
            "_CONDOR_SCRATCH_DIR": self.path,
            "_CONDOR_JOB_AD": f"{self.path}/{JOB_AD}",
            "_CONDOR_MACHINE_AD": f"{self.path}/{MACHINE_AD}",
            "_CONDOR_CHIRP_CONFIG": f"{self.path}/{CHIRP_CONFIG}",
        }
        self._run = request.run
        self._shadow = shadow
        self._config = config
        self._slot, self._slot_text = claim.slot, claim.slot_text
        self.transfers = plan.transfers_to(claim.slot)
        self._local = SandboxFiles(self.path, plan)
        self._credentials: CredentialRefresh | None = None
        if SERVICES_NEEDED in plan.job:
            from . import credential_refresh

            folder = self.variables["_CONDOR_CREDS"] = f"{self.path}/{CREDENTIALS}"
            self._credentials = credential_refresh.CredentialRefresh(
                self._run, folder, self.files, shadow
            )
        self._urls = UrlTransfers(host, config, self.files, plan, self.path, self.variables)
        self._inputs = InputTransfer(self._run, plan, self._local, self.files, self._urls, shadow)
        self._outputs = OutputTransfer(
            self._run, plan, self._local, self.files, self._urls, self._credentials
        )
        self._streams = [
            OutputStream(self._run, name, self._local.stream_path(name), self.files, shadow)
            for name in (plan.streamed if self.transfers else [])
        ]
        self.paths = _job_paths(plan, self._local if self.transfers else None)
        self.resumes = plan.checkpoints_streams and (
            self.transfers or "CheckpointNumber" in plan.job
        )
        """Whether whatever the job's stdout and stderr hold is from its own checkpoint."""
        self._input_statistics: ClassAd | None = None
        self._is_untouched = False
        self._reused: str | None = None

    @property
    def exists(self) -> bool:
        """Whether there is something to remove, which the next run will not take over."""
        return not self._is_untouched and (
            self._local.exists or bool(self._streams or self.plan.checkpoint_destination)
        )

    def reuse(self, earlier: "Sandbox") -> None:
        """Take over the last run's folder, if its job left nothing there."""
        self._reused = earlier.path if earlier._is_untouched else None

    def state(self) -> SandboxState:
        local = self._local
        return SandboxState(local.inputs, local.at_start, self.resumes, self._statistics_of_input())

    def restore(self, state: SandboxState | None) -> None:
        """For a sandbox that a dead starter made. With no state, its inputs are incomplete."""
        self._local.exists = True
        if state:
            self._local.inputs, self._local.at_start, self.resumes, self._input_statistics = state
            if self._credentials:
                self._credentials.resume()

    def replan(self, changes: ClassAd) -> None:
        self.plan.update(changes)
        self.paths = _job_paths(self.plan, self._local if self.transfers else None)

    async def make(self, job: ClassAd, chirp_config: str) -> None:
        own = {JOB_AD: job.printOld(), MACHINE_AD: self._slot_text, CHIRP_CONFIG: chirp_config}
        await self._set_up(lambda: self._local.make(own, self._reused))
        if self._credentials:
            await self._credentials.install(self._config.real("CREDD_POLLING_TIMEOUT"))

    def renewing_credentials(
        self, update: UpdateCallback
    ) -> contextlib.AbstractAsyncContextManager[object]:
        """For the whole run, since a transfer may outlast a token too."""
        if not (credentials := self._credentials):
            return contextlib.nullcontext()
        return background_tasks(
            lambda: credentials.keep_fresh(lambda text: update(Milestone.WARNING, text=text))
        )

    async def transfer_input(self, update: UpdateCallback) -> None:
        if self.transfers:
            try:
                await self._transfer_input(update)
            except TransferFailed:
                await self._check_disk()
                raise
            if self.plan.streams:
                await self._set_up(self._local.link_streams)

    async def _set_up(self, work: Callable[[], None]) -> None:
        try:
            await self.files.disk.run_as_user_inline(self.files.user, work)
        except OSError as error:
            raise self._unusable(error) from None

    async def _check_disk(self) -> None:
        """A disk that has no room even without this job's files is not the job's fault."""
        await self.remove()
        try:
            await self.files.do(try_writing, os.path.dirname(self.path))
        except OSError as error:
            raise self._unusable(error) from None

    def _unusable(self, error: OSError) -> NoSandbox:
        return NoSandbox(f"cannot make the sandbox {self.path}: {error.strerror}")

    async def _transfer_input(self, update: UpdateCallback) -> None:
        update(Milestone.INPUT_STARTED)
        with self._hold_on_failure(Direction.INPUT):
            await self._inputs.fetch()
            if self.plan.keeps_checkpoints and self._run.number > 1:
                await self._restore_checkpoint()
        self._tell_warnings(update)
        update(Milestone.INPUT_FINISHED)

    def keep_private(self, folders: PrivateFolders | None) -> None:
        """From now on, an output such as /tmp/x is the job's own."""
        self._local.private = folders

    def background_transfers(self, update: UpdateCallback) -> list[Callable[[], Awaitable[None]]]:
        """The tasks to run beside the job."""
        tasks: list[Callable[[], Awaitable[None]]] = [stream.follow for stream in self._streams]
        if self.transfers and self.plan.proxy:
            from .proxy_refresh import ProxyRefresh

            path = self.path_of(self.plan.proxy)
            interval = self._config.real("SHADOW_CHECKPROXY_INTERVAL")
            refresh = ProxyRefresh(self._run, path, f"{self.path}.proxy", self.files, self._shadow)
            tasks.append(
                lambda: refresh.run(interval, lambda facts: update(Milestone.UPDATE, facts))
            )
        return tasks

    def path_of(self, item: TransferItem) -> str:
        """Where the job finds one of its inputs."""
        if self.transfers:
            return f"{self.path}/{item.name}"
        return os.path.join(self.plan.home, item.source)

    async def write_manifest(self, name: str, environment: Mapping[str, str] | None = None) -> None:
        for item in self.plan.manifest:
            folder = os.path.join(self.paths.folder, item.name)
            await self.files.do(write_manifest, folder, name, self.path, environment)

    async def after_execution(self) -> None:
        def inspect() -> bool:
            if self.transfers:
                self._local.after_execution()
                plan = self.plan
                if plan.streams or plan.has_uploads or plan.outputs or plan.checkpoint_destination:
                    return False
            return self._local.is_untouched()

        self._is_untouched = await self.files.disk.run_as_user_inline(self.files.user, inspect)

    async def transfer_output(self, exited: Exited, update: UpdateCallback) -> None:
        if not self.transfers:
            return
        update(Milestone.OUTPUT_STARTED)
        if not self._is_untouched and (
            failures := await self._transfer_output(streams_only=self._withholds_output(exited))
        ):
            raise TransferFailed(after_exit(failures[0], exited))
        self._tell_warnings(update)
        update(Milestone.OUTPUT_FINISHED)

    def _tell_warnings(self, update: UpdateCallback) -> None:
        while self._urls.warnings:
            update(Milestone.WARNING, text=self._urls.warnings.pop(0))

    async def transfer_streams(self) -> None:
        """For a job that is held. A failure here must not hide the reason for that."""
        if self.transfers and (self.plan.streams or self.plan.failure_files):
            await self._transfer_output(streams_only=True)

    async def transfer_output_so_far(self) -> None:
        """For `mc_rm -transfer`. Outputs that are not made yet are no failure."""
        if self.transfers:
            await self._transfer_output(streams_only=False)

    async def _transfer_output(self, *, streams_only: bool) -> list[Failed]:
        """One failure does not keep the other outputs from being sent."""
        outputs = functools.partial(self._local.outputs, streams_only=streams_only)
        steps = [stream.finish for stream in self._streams]
        if self.plan.has_uploads:
            steps.append(functools.partial(self._outputs.upload, outputs()))
        steps.append(
            functools.partial(
                self._shadow.with_reconnect, lambda session: self._outputs.send(session, outputs())
            )
        )
        failures = []
        for step in steps:
            try:
                with self._hold_on_failure(Direction.OUTPUT):
                    await step()
            except TransferFailed as failure:
                failures.append(failure.ending)
        return failures

    async def save_checkpoint(self, *, evicted: bool) -> None:
        async def send(session: Session) -> None:
            with session.open(DeliverOutputs(self._run, checkpoint=True)) as exchange:
                files = (
                    walk([manifest], "/") if manifest else self._local.checkpoint(evicted=evicted)
                )
                await self.files.send(pack(files), exchange, ignore_batch)
                raise_if_failed(await exchange.reply())

        self.resumes = True
        if self.transfers:
            with self._hold_on_failure(Direction.CHECKPOINT):
                remote = self._remote_checkpoint()
                manifest = (
                    await remote.upload(self._local.checkpoint(evicted=evicted)) if remote else None
                )
                await self._shadow.with_reconnect(send)
                if remote:
                    await remote.commit()

    async def _restore_checkpoint(self) -> None:
        await self._inputs.fetch_checkpoint()
        if remote := self._remote_checkpoint():
            await remote.download()
        await self.files.do(self._local.remember_checkpoint)

    def _remote_checkpoint(self) -> "RemoteCheckpoint | None":
        if not self.plan.checkpoint_destination:
            return None
        from ..transfer.remote_checkpoint import RemoteCheckpoint

        return RemoteCheckpoint(self.plan, self.files, self._urls, self.path)

    async def finish_streams(self) -> None:
        """For a job that was stopped, so a failure to send the end of its output causes no hold."""
        for stream in self._streams:
            with contextlib.suppress(TransferError, TransferFailed):
                await stream.finish()

    @property
    def stream_paths(self) -> list[str]:
        return list(map(self._local.stream_path, self.plan.streams))

    def statistics(self) -> ClassAd:
        ad = self._statistics_of_input().copy()
        ad["BytesSent"] = float(self._outputs.stats.total_bytes)
        ad.update(self._outputs.stats.attributes(self.plan.job, self.plan.streams))
        return ad

    def _statistics_of_input(self) -> ClassAd:
        """Call this only once the input transfer is over."""
        if self._input_statistics is None:
            self._input_statistics = ClassAd(self._inputs.stats.attributes(self.plan.job, {}))
            self._input_statistics["BytesRecvd"] = float(self._inputs.stats.total_bytes)
            if self.transfers and (listed := self.plan.listed_inputs):
                schemes = (scheme_of(item.source) or CEDAR_PROTOCOL for item in listed)
                counts = Counter(re.sub(r"\W", "_", scheme.upper()) for scheme in schemes)
                self._input_statistics["TransferInputFileCounts"] = dict(counts)
        return self._input_statistics

    async def remove(self) -> None:
        for stream in self._streams:
            stream.close()
        if remote := self._remote_checkpoint():
            await self.files.do(remote.remove)
        if self._local.exists:
            await self.files.do(self._local.remove)

    def _withholds_output(self, exited: Exited) -> bool:
        success = self.plan.job.integer("JobSuccessExitCode", 0)
        return self.plan.when == "ON_SUCCESS" and exited.code != success

    @contextlib.contextmanager
    def _hold_on_failure(self, direction: Direction) -> Iterator[None]:
        try:
            yield
        except TransferError as problem:
            where = f"execution point {self._slot.text('Name', '')}"
            raise TransferFailed(direction.failure(where, problem)) from None


def _job_paths(plan: TransferPlan, scratch: SandboxFiles | None) -> JobPaths:
    names = [plan.job.text(name) or os.devnull for name in ("Cmd", "In", "Out", "Err")]
    if scratch:
        inputs = [item.name if item else None for item in (plan.executable, plan.stdin)]
        moved = [
            *inputs,
            *(name and scratch.stream_path(name) for name in (plan.stdout, plan.stderr)),
        ]
        names = [new or old for new, old in zip(moved, names, strict=True)]
    folder = scratch.path if scratch else plan.home
    return JobPaths(folder, *(os.path.join(folder, name) for name in names))
