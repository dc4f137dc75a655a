"""How a run's program is confined: in what it runs, under which limits, and the verdict after."""

import contextlib
import dataclasses
import errno
import math
import os
from collections.abc import Awaitable, Callable, Iterator
from typing import Any

import trio

from minicondor.classad import ClassAd
from minicondor.config import Config
from minicondor.model.jobs import HoldCode, Universe
from minicondor.model.safe_open import safe_open_nonblocking
from minicondor.wire.runs import Exited, Failed, RunId
from minicondor.wire.spawn_args import StarterSpawnArgs

from ..execute.apptainer import Apptainer
from ..execute.container_spec import Mount
from ..execute.docker import Engine
from ..execute.job_isolation import TEMPORARY_FOLDERS, mount_under_scratch
from ..host.interface import Host
from ..host.process_families import CannotPrepare, CannotStart, PrivateFolders, ProcessSpec, Usage
from ..tasks import Notifier, backoff
from . import limits, stalls
from .apptainer_job import ApptainerJob, configured_mounts
from .docker_job import DockerJob, fetch_image
from .images import container_spec_of, image_of, make_private_folders
from .job_command import launch_of, wrapped
from .job_process import JobProcess
from .sandbox import Sandbox
from .sandbox_files import WRAPPER_ERRORS

DISK_LOOKING_SHARE = 0.05
"""The most of its time that the starter spends measuring a sandbox."""
CREATION_PATIENCE = 30.0


class Execution:
    def __init__(
        self, host: Host, config: Config, spawn_args: StarterSpawnArgs, sandbox: Sandbox
    ) -> None:
        self.slot = spawn_args.slot
        self.config = config
        self._guests = 0
        self._guests_changed = Notifier()
        self._host = host
        self._spawn_args = spawn_args
        self._sandbox = sandbox
        self._image = ""
        self._runtime: Apptainer | Engine | None = None
        self._disk_kib = 0
        self._left_by_user = False
        enforced = "Disk" in self.slot and config.boolean("STARTD_ENFORCE_DISK_LIMITS")
        self._disk_limit = self.slot.integer("Disk", 0) if enforced else math.inf

    async def prepare(self, job: ClassAd) -> None:
        """Whatever may take long, such as pulling an image."""
        if image := image_of(job, self._sandbox):
            is_folder = await self._sandbox.files.do(os.path.isdir, image)
            apptainer = Apptainer.of(self.slot, self._spawn_args.account, for_folder=is_folder)
            self._image, self._runtime = image, _runtime_for(job, self.slot, image, apptainer)
        if isinstance(self._runtime, Engine):
            self._image = self._image.removeprefix("docker://")
            await fetch_image(self._host, self._runtime, job, self._image)

    @property
    def starting_patience(self) -> float:
        """Seconds after which `start` counts as stalled, once the job has been told to stop."""
        return CREATION_PATIENCE if isinstance(self._runtime, Engine) else stalls.PATIENCE

    async def start(self, job: ClassAd, run: RunId) -> JobProcess:
        sandbox = self._sandbox
        launch = launch_of(job, self._spawn_args, sandbox, run)
        launch = dataclasses.replace(
            launch,
            limits=limits.limits_of(job, self.slot, self.config),
            private=self._private_folders(job, launch),
        )
        sandbox.keep_private(launch.private)
        if self._runtime:
            payload = await self._contained(job, launch, self._runtime)
        elif job.integer("JobUniverse") == Universe.SCHEDULER:
            payload = JobProcess(self._host, launch)
        else:
            payload = JobProcess(self._host, wrapped(launch, self.config, sandbox.path))
        await payload.start()
        return payload

    def watchers(
        self, job: ClassAd, payload: JobProcess
    ) -> Iterator[Callable[[], Awaitable[None]]]:
        """The tasks to run beside the job. Each may end it."""
        if self._disk_limit < math.inf:
            yield lambda: self._watch_disk(payload)
        if job.boolean("InteractiveJob"):
            yield lambda: self._watch_user(payload)

    @contextlib.contextmanager
    def hosting(self) -> Iterator[None]:
        """A guest is in the job for as long as the block lasts."""
        self._guests += 1
        self._guests_changed.notify()
        try:
            yield
        finally:
            self._guests -= 1
            self._guests_changed.notify()

    async def measure_disk(self) -> dict[str, Any]:
        sandbox = self._sandbox
        used = await sandbox.files.do(limits.disk_used_kib, sandbox.path, sandbox.stream_paths)
        self._disk_kib = max(self._disk_kib, used)
        return self.disk_attributes

    @property
    def disk_attributes(self) -> dict[str, Any]:
        return {"DiskUsage": self._disk_kib} if self._disk_kib else {}

    async def judge(
        self, job: ClassAd, payload: JobProcess, exited: Exited, used: Usage
    ) -> Exited | Failed:
        if used.out_of_memory or payload.out_of_memory:
            return limits.out_of_memory(job, self.slot, used.peak_memory_kib)
        if used.too_many_processes:
            return limits.too_many_processes(payload.launch.limits)
        if self._disk_limit < math.inf:
            await self.measure_disk()
            if self._disk_kib > self._disk_limit:
                return limits.out_of_disk(job, self.slot, self._disk_kib)
        if (wrapper := self.config.text("USER_JOB_WRAPPER")) and (
            complaint := await self._sandbox.files.do(self._wrapper_complaint)
        ):
            reason = f"The job wrapper {wrapper} failed: {complaint}"
            return Failed(HoldCode.FAILED_TO_CREATE_PROCESS, 0, reason)
        return Exited(0) if self._left_by_user else payload.failure or exited

    def _private_folders(self, job: ClassAd, launch: ProcessSpec) -> PrivateFolders | None:
        hidden = mount_under_scratch(self.config, job) if "Memory" in self.slot else []
        if isinstance(self._runtime, Apptainer):
            hidden = sorted({*hidden, *TEMPORARY_FOLDERS})
        if not hidden:
            return None
        kept = [self._sandbox.path, launch.folder, launch.executable]
        kept += filter(None, [self.config.text("USER_JOB_WRAPPER")])
        return PrivateFolders(self._sandbox.path, hidden, kept)

    async def _contained(
        self, job: ClassAd, launch: ProcessSpec, runtime: Apptainer | Engine
    ) -> JobProcess:
        host, config, sandbox = self._host, self.config, self._sandbox.path
        usual = config.text("SINGULARITY_TARGET_DIR") if isinstance(runtime, Apptainer) else ""
        target = os.path.normpath(job.text("ContainerTargetDir") or usual or sandbox)
        if not target.startswith("/") or not target.strip("/"):
            raise CannotPrepare(errno.EINVAL, "container_target_dir must be a path such as /srv")
        contents = container_spec_of(job, self.slot, launch, self._image, sandbox, target)
        try:
            await self._sandbox.files.do(make_private_folders, launch, contents)
        except OSError as error:
            reason = f"Cannot make the container's {error.filename}: {error.strerror}"
            raise CannotPrepare(error.errno or 0, reason) from None
        if isinstance(runtime, Apptainer):
            mounts = [*contents.mounts, *configured_mounts(config, job, self.slot)]
            contents = dataclasses.replace(contents, mounts=mounts)
            return ApptainerJob(host, config, runtime, launch, contents, sandbox)
        if launch.user.uid != host.accounts.own.uid:
            # The engine mounts as root, so it gets only the one folder that the user cannot swap.
            if (target, launch.folder) != (sandbox, sandbox):
                reason = "In a pool of several users, a Docker job needs `should_transfer_files"
                raise CannotPrepare(errno.EPERM, f"{reason} = YES` and no container_target_dir")
            scratch = self._spawn_args.scratch
            contents = dataclasses.replace(contents, mounts=[Mount(scratch, scratch)])
        return DockerJob(host, config, runtime, job, launch, contents)

    async def _watch_disk(self, payload: JobProcess) -> None:
        pauses, cost = backoff(0.25, 2.0), 0.0
        while self._disk_kib <= self._disk_limit:
            await trio.sleep(max(next(pauses), cost / DISK_LOOKING_SHARE))
            began = trio.current_time()
            await self.measure_disk()
            cost = trio.current_time() - began
        await payload.family.kill()

    async def _watch_user(self, payload: JobProcess) -> None:
        with trio.move_on_after(self.config.real("INTERACTIVE_JOB_TIMEOUT")):
            if not self._guests:
                await self._guests_changed.wait()
        await self._guests_changed.until(lambda: not self._guests)
        self._left_by_user = True
        await payload.family.kill()

    def _wrapper_complaint(self) -> str:
        path = f"{self._sandbox.path}/{WRAPPER_ERRORS}"
        with (
            contextlib.suppress(OSError),
            open(path, "rb", 0, opener=safe_open_nonblocking) as file,
        ):
            said = " ".join((file.read(1000) or b"").decode(errors="replace").split())
            return said or "it gave no reason"
        return ""


def _runtime_for(
    job: ClassAd, slot: ClassAd, image: str, apptainer: Apptainer | None
) -> Apptainer | Engine:
    engine = Engine.of(slot)
    if not image.startswith("docker://"):
        engine = None
    elif engine and (_is_for_docker(job) or not slot.boolean("HasSIF")):
        apptainer = None
    if runtime := apptainer or engine:
        return runtime
    reason = f"{slot.text('Name')} cannot run the image {image}; `minicondor doctor` says why"
    raise CannotStart(HoldCode.FAILED_TO_CREATE_PROCESS, errno.ENOSYS, reason)


def _is_for_docker(job: ClassAd) -> bool:
    """A docker:// URL alone may go to either runtime, but Apptainer has no such settings."""
    return any(
        f"Docker{name}" in job
        for name in ("Image", "NetworkType", "PullPolicy", "OverrideEntrypoint")
    )
