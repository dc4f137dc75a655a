"""Starting the job's process, on the host or in a container, and holding it to its limits."""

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
from minicondor.wire.spawn_args import ClaimSpec

from ..execute.apptainer import Apptainer
from ..execute.container_spec import Mount
from ..execute.docker import Engine
from ..execute.job_isolation import TEMPORARY_FOLDERS, mount_under_scratch
from ..host.interface import Host
from ..host.process_families import CannotPrepare, CannotStart, PrivateFolders, ProcessSpec, Usage
from ..tasks import Notifier, backoff
from . import limits
from .apptainer_job import ApptainerJob, configured_mounts
from .docker_job import DockerJob, fetch_image
from .job_command import container_spec_of, image_of, make_private_folders, process_spec_of, wrapped
from .job_process import JobProcess
from .parallel_node import installation, search_path
from .run_control import STALL_TIMEOUT
from .sandbox import Sandbox
from .sandbox_files import WRAPPER_ERRORS

MAX_DISK_POLL_FRACTION = 0.05
"""The largest fraction of its time that the starter spends measuring a sandbox."""
CREATE_TIMEOUT = 30.0


class Execution:
    def __init__(self, host: Host, config: Config, claim: ClaimSpec, sandbox: Sandbox) -> None:
        self.slot = claim.slot
        self.config = config
        self.node_variables: dict[str, str] = {}
        """For the environment of a parallel job's node."""
        self._ssh_sessions = 0
        self._has_had_ssh_session = False
        self._ssh_sessions_changed = Notifier()
        self._host = host
        self._claim = claim
        self._sandbox = sandbox
        self._image = ""
        self._runtime: Apptainer | Engine | None = None
        self._disk_kib = 0
        self._session_ended = False
        enforced = "Disk" in self.slot and config.boolean("STARTD_ENFORCE_DISK_LIMITS")
        self._disk_limit = self.slot.integer("Disk", 0) if enforced else math.inf

    async def prepare(self, job: ClassAd, *, has_image: bool = False) -> None:
        """The slow part of starting, such as pulling an image."""
        if image := image_of(job, self._sandbox):
            is_folder = await self._sandbox.files.do(os.path.isdir, image)
            apptainer = Apptainer.of(self.slot, self._claim.account, for_folder=is_folder)
            self._image, self._runtime = image, _runtime_for(job, self.slot, image, apptainer)
        if isinstance(self._runtime, Engine):
            self._image = self._image.removeprefix("docker://")
            if not has_image:
                await fetch_image(self._host, self._runtime, job, self._image)

    @property
    def start_timeout(self) -> float:
        """Seconds after which starting counts as stalled, once the job has been told to stop."""
        return CREATE_TIMEOUT if isinstance(self._runtime, Engine) else STALL_TIMEOUT

    async def process_for(self, job: ClassAd, run: RunId) -> JobProcess:
        sandbox = self._sandbox
        spec = process_spec_of(job, self.config, self._claim, sandbox, run)
        if self.node_variables:
            path = {} if self._runtime else {"PATH": search_path(spec.environment.get("PATH"))}
            environment = {**spec.environment, **self.node_variables, **path}
            spec = dataclasses.replace(spec, environment=environment)
        allowed = limits.limits_of(job, self.slot, self.config)
        spec = dataclasses.replace(spec, limits=allowed, private=self._private_folders(job, spec))
        sandbox.keep_private(spec.private)
        if self._runtime:
            return await self._container_job(job, spec, self._runtime)
        if job.integer("JobUniverse") == Universe.SCHEDULER:
            return JobProcess(self._host, spec)
        return JobProcess(self._host, wrapped(spec, self.config, sandbox.path))

    def watchers(self, job: ClassAd) -> Iterator[Callable[[JobProcess], Awaitable[None]]]:
        """The tasks to run beside the job. Each may end it."""
        if self._disk_limit < math.inf:
            yield self._watch_disk
        if job.boolean("InteractiveJob"):
            yield self._watch_interactive

    @contextlib.contextmanager
    def ssh_session(self) -> Iterator[None]:
        """Counts an `mc_ssh_to_job` session while the block lasts."""
        self._ssh_sessions += 1
        self._has_had_ssh_session = True
        self._ssh_sessions_changed.notify()
        try:
            yield
        finally:
            self._ssh_sessions -= 1
            self._ssh_sessions_changed.notify()

    async def measure_disk(self) -> dict[str, Any]:
        sandbox = self._sandbox
        used = await sandbox.files.do(limits.disk_used_kib, sandbox.path, sandbox.stream_paths)
        self._disk_kib = max(self._disk_kib, used)
        return self.disk_attributes

    @property
    def disk_attributes(self) -> dict[str, Any]:
        return {"DiskUsage": self._disk_kib} if self._disk_kib else {}

    async def ending(
        self, job: ClassAd, process: JobProcess, exited: Exited, used: Usage
    ) -> Exited | Failed:
        if used.out_of_memory or process.out_of_memory:
            return limits.out_of_memory(job, self.slot, used.peak_memory_kib)
        if used.too_many_processes:
            return limits.too_many_processes(process.spec.limits)
        if self._disk_limit < math.inf:
            await self.measure_disk()
            if self._disk_kib > self._disk_limit:
                return limits.out_of_disk(job, self.slot, self._disk_kib)
        if (wrapper := self.config.text("USER_JOB_WRAPPER")) and (
            wrapper_error := await self._sandbox.files.do(self._wrapper_error)
        ):
            reason = f"The job wrapper {wrapper} failed: {wrapper_error}"
            return Failed(HoldCode.FAILED_TO_CREATE_PROCESS, 0, reason)
        return Exited(0) if self._session_ended else process.failure or exited

    def _private_folders(self, job: ClassAd, spec: ProcessSpec) -> PrivateFolders | None:
        hidden = mount_under_scratch(self.config, job) if "Memory" in self.slot else []
        if isinstance(self._runtime, Apptainer):
            hidden = sorted({*hidden, *TEMPORARY_FOLDERS})
        if not hidden:
            return None
        visible = [self._sandbox.path, spec.folder, spec.executable]
        visible += filter(None, [self.config.text("USER_JOB_WRAPPER")])
        visible += installation() if self.node_variables else []
        return PrivateFolders(self._sandbox.path, hidden, visible)

    async def _container_job(
        self, job: ClassAd, spec: ProcessSpec, runtime: Apptainer | Engine
    ) -> JobProcess:
        host, config, sandbox = self._host, self.config, self._sandbox.path
        usual = config.text("SINGULARITY_TARGET_DIR") if isinstance(runtime, Apptainer) else ""
        target = os.path.normpath(job.text("ContainerTargetDir") or usual or sandbox)
        if not target.startswith("/") or not target.strip("/"):
            raise CannotPrepare(errno.EINVAL, "container_target_dir must be a path such as /srv")
        container = container_spec_of(job, self.slot, spec, self._image, sandbox, target)
        try:
            await self._sandbox.files.do(make_private_folders, spec, container)
        except OSError as error:
            reason = f"Cannot make the container's {error.filename}: {error.strerror}"
            raise CannotPrepare(error.errno or 0, reason) from None
        if isinstance(runtime, Apptainer):
            mounts = [*container.mounts, *configured_mounts(config, job, self.slot)]
            container = dataclasses.replace(container, mounts=mounts)
            return ApptainerJob(host, config, runtime, spec, container, sandbox)
        if spec.user.uid != host.accounts.own.uid:
            # The engine mounts as root, so it gets only the one folder that the user cannot swap.
            if (target, spec.folder) != (sandbox, sandbox):
                reason = "In a pool of several users, a Docker job needs `should_transfer_files"
                raise CannotPrepare(errno.EPERM, f"{reason} = YES` and no container_target_dir")
            scratch = self._claim.scratch
            container = dataclasses.replace(container, mounts=[Mount(scratch, scratch)])
        return DockerJob(host, config, runtime, job, spec, container)

    async def _watch_disk(self, process: JobProcess) -> None:
        pauses, cost = backoff(0.25, 2.0), 0.0
        while self._disk_kib <= self._disk_limit:
            await trio.sleep(max(next(pauses), cost / MAX_DISK_POLL_FRACTION))
            began = trio.current_time()
            await self.measure_disk()
            cost = trio.current_time() - began
        await process.family.kill()

    async def _watch_interactive(self, process: JobProcess) -> None:
        with trio.move_on_after(self.config.real("INTERACTIVE_JOB_TIMEOUT")):
            await self._ssh_sessions_changed.until(lambda: self._has_had_ssh_session)
        await self._ssh_sessions_changed.until(lambda: not self._ssh_sessions)
        self._session_ended = True
        await process.family.kill()

    def _wrapper_error(self) -> str:
        path = f"{self._sandbox.path}/{WRAPPER_ERRORS}"
        with (
            contextlib.suppress(OSError),
            open(path, "rb", 0, opener=safe_open_nonblocking) as file,
        ):
            text = " ".join((file.read(1000) or b"").decode(errors="replace").split())
            return text or "it gave no reason"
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
