"""`batch slurm`: this host's sbatch, squeue and scancel, run as the job's owner.

A job's name in Slurm is its attempt's. After a crash it is looked up by that name, and once Slurm
has forgotten it, by what its script left in its folder.
"""

import contextlib
import re
import shlex
from typing import NamedTuple

import trio

from minicondor.config import Config
from minicondor.files.errors import TransferError
from minicondor.files.spool import owners_folder
from minicondor.model.grid import GridResource, sbatch_flags
from minicondor.model.jobs import MEMORY_EXCEEDED, HoldCode
from minicondor.wire.grid import GridEnded, GridStatus
from minicondor.wire.runs import Ending, Evicted, Exited, Failed

from ..execute.default_environment import default_environment
from ..host.interface import Host
from ..transfer.user_files import UserFiles
from .backend import JobRefused, RemoteJob, ResourceDown, SharedListing
from .slurm_folder import SlurmFolder

COMMAND_TIMEOUT = 120.0
STATUS_FILE_TIMEOUT = 90.0
"""Seconds that a file server may take to show what a node has written."""
_ENDED = {
    *("BOOT_FAIL", "CANCELLED", "COMPLETED", "DEADLINE", "FAILED", "NODE_FAIL"),
    *("OUT_OF_MEMORY", "PREEMPTED", "TIMEOUT"),
}
_WAITING = {"PENDING", "CONFIGURING", "RESV_DEL_HOLD", "REQUEUED", "REQUEUE_FED", "REQUEUE_HOLD"}
_LOGGED_STATES = {
    "DUE TO TIME LIMIT": "TIMEOUT",
    "oom.kill|Exceeded job memory limit": "OUT_OF_MEMORY",
    "DUE TO PREEMPTION": "PREEMPTED",
    "DUE TO NODE FAILURE": "NODE_FAIL",
    "CANCELLED AT": "CANCELLED",
}
"""What slurmstepd writes to a job's own log, which outlasts the job's row in squeue."""
_AT_TIME_LIMIT = "Slurm ended the job at its time limit; raise batch_runtime"
_AT_MEMORY_LIMIT = "Slurm ended the job for passing its memory limit; raise request_memory"
_ENDINGS: dict[str, Ending] = {
    "TIMEOUT": Failed(HoldCode.JOB_DURATION_EXCEEDED, 0, _AT_TIME_LIMIT),
    "OUT_OF_MEMORY": Failed(HoldCode.JOB_OUT_OF_RESOURCES, MEMORY_EXCEEDED, _AT_MEMORY_LIMIT),
    "DEADLINE": Failed(HoldCode.UNSPECIFIED, 0, "Slurm ended the job at its deadline"),
    "CANCELLED": Failed(HoldCode.UNSPECIFIED, 0, "The job was cancelled in Slurm"),
    **{state: Evicted(f"Slurm: {state}") for state in ("BOOT_FAIL", "NODE_FAIL", "PREEMPTED")},
}
_IS_DOWN = re.compile(
    "unable to contact|timed out|did not answer|zero bytes|connection|communication"
    "|authentication|munge|temporarily|standby",
    re.IGNORECASE,
)
# sbatch passes its environment to the job, and SQUEUE_ variables would hide jobs from squeue.
_CLEAN_ENVIRONMENT = 'exec env -i PATH="$PATH" ${SLURM_CONF:+"SLURM_CONF=$SLURM_CONF"} "$@" >"$0"'
_NOT_FOUND = 127


class Row(NamedTuple):
    id: str
    state: str


class Slurm:
    def __init__(self, host: Host, config: Config, resource: GridResource) -> None:
        self._host = host
        self._config = config
        self._files = UserFiles(host.disk, host.accounts.own)
        self._one_command = trio.Lock()
        self._listing = SharedListing(self._list, config.real("GRIDMANAGER_JOB_PROBE_INTERVAL"))
        self._missed_since: dict[str, float] = {}

    async def reserve(self, job: RemoteJob) -> str:
        return job.attempt.name

    async def submit(self, job: RemoteJob) -> str:
        name, folder = job.attempt.name, _folder(job)
        flags = self._flags(job)
        try:
            if not await self._files.do(folder.script.exists):
                await self._files.do(folder.prepare, default_environment(self._config))
            elif found := await self._find(job):
                return found
        except (OSError, TransferError) as error:
            reason = f"The job's files cannot be prepared for Slurm: {error}"
            raise JobRefused(reason, HoldCode.TRANSFER_INPUT_ERROR) from None
        flags += ["--parsable", "--no-requeue", f"--job-name={name}", f"--chdir={folder.path}"]
        flags += ["--output=slurm", "--error=slurm"]
        status, text = await self._run("sbatch", *flags, str(folder.script))
        self._listing.invalidate(name)
        if not status and (id := re.search(r"^\d+(?=;|$)", text, re.MULTILINE)):
            return id[0]
        if status != _NOT_FOUND and (found := await self._find(job)):
            return found
        if _IS_DOWN.search(text):
            raise ResourceDown(text)
        await self._files.do(folder.remove)
        raise JobRefused(f"Slurm refused the job: {text}")

    async def poll(self, job: RemoteJob) -> GridStatus | GridEnded:
        row = await self._listing.row(job.attempt.name)
        if row and row.state not in _ENDED:
            was_started = row.state != "COMPLETING" or await self._read(job, "id")
            return GridStatus(row.state not in _WAITING and bool(was_started))
        if not (ending := await self._ending(job, row.state if row else "")):
            return GridStatus(is_running=True)
        folder, when = _folder(job), job.ad.text("WhenToTransferOutput", "").upper()
        success = Exited(job.ad.integer("JobSuccessExitCode", 0))
        is_whole = isinstance(ending, Exited) and (when != "ON_SUCCESS" or ending == success)
        try:
            await self._files.do(lambda: folder.deliver(only_streams=not is_whole))
        except (OSError, TransferError) as error:
            if isinstance(ending, Exited):
                with contextlib.suppress(OSError, TransferError):  # they may say what is missing
                    await self._files.do(lambda: folder.deliver(only_streams=True))
                reason = f"The job's outputs cannot be brought back from Slurm: {error}"
                raise JobRefused(reason, HoldCode.TRANSFER_OUTPUT_ERROR) from None
        return GridEnded(ending)

    async def clear(self, job: RemoteJob) -> bool:
        name, folder = job.attempt.name, _folder(job)
        if job.attempt.remote_id or await self._read(job, "script"):
            row = await self._listing.row(name)
            if row and row.state not in _ENDED:
                if row.state != "COMPLETING":
                    await self._checked("scancel", f"--user={self._files.user.uid}", "-n", name)
                self._listing.invalidate(name)
                return False
        await self._files.do(folder.remove)
        self._listing.invalidate(name)
        self._missed_since.pop(name, None)
        return True

    def _flags(self, job: RemoteJob) -> list[str]:
        ad, world = job.ad, self._host.world
        names = "RequestCpus", "RequestMemory", "BatchRuntime", "RequestGPUs"
        cpus, memory, seconds, gpus = (ad.integer(name, world=world) for name in names)
        if memory == ad.integer("DefaultRequestMemory", world=world):
            memory = None  # the job did not choose it, and Slurm would enforce it
        flags = sbatch_flags(cpus or 1, memory, seconds, gpus or 0)
        for flag, name in (("partition", "BatchQueue"), ("account", "BatchProject")):
            if value := ad.text(name):
                flags.append(f"--{flag}={value}")
        try:
            extra = shlex.split(ad.text("BatchExtraSubmitArgs", ""))
        except ValueError as error:
            raise JobRefused(f"batch_extra_submit_args cannot be read: {error}") from None
        for word in extra:  # with these, the job could not be found again
            if re.match(r"-[MaW]|--(clusters?|array|wait|wrap|test-only)(=|$)", word):
                raise JobRefused(f"batch_extra_submit_args cannot have {word}")
        return flags + extra

    async def _ending(self, job: RemoteJob, state: str) -> Ending | None:
        """None while the script's record may still be on its way."""
        log = await self._read(job, "slurm")
        for pattern, logged in _LOGGED_STATES.items():
            if state not in _ENDINGS and re.search(pattern, log):
                state = logged
        if "Exceeded job memory limit" in log:  # without cgroups, Slurm cancels such a job
            state = "OUT_OF_MEMORY"
        if state in _ENDINGS:
            return _ENDINGS[state]
        if (status := await self._read(job, "status")).isdecimal():
            if not (remark := await self._read(job, "shell")):
                return Exited(int(status))
            if int(status) > 128:
                return Exited(signal=int(status) - 128)
            return Failed(HoldCode.FAILED_TO_CREATE_PROCESS, 0, f"On Slurm's node: {remark}")
        since = self._missed_since.setdefault(job.attempt.name, trio.current_time())
        if state == "COMPLETED" and trio.current_time() - since < STATUS_FILE_TIMEOUT:
            return None
        reason = f"Slurm's job {job.attempt.remote_id} ended with no exit status"
        if not await self._read(job, "id"):
            reason += f"; it was cancelled, or its node cannot write to {job.ad.text('Iwd')}"
        return Failed(HoldCode.UNSPECIFIED, 0, reason)

    async def _read(self, job: RemoteJob, name: str) -> str:
        try:
            return await self._files.do(_folder(job).read, name)
        except OSError as error:
            raise ResourceDown(f"the job's folder cannot be read: {error}") from None

    async def _find(self, job: RemoteJob) -> str:
        """In this order, a job that starts and ends meanwhile is not missed."""
        row = await self._listing.row(job.attempt.name)
        return row.id if row else await self._read(job, "id")

    async def _list(self) -> dict[str, Row]:
        flags = "--noheader", "--all", "--states=all", f"--user={self._files.user.uid}"
        rows: dict[str, Row] = {}
        for line in (await self._checked("squeue", *flags, "--format=%A %T %j")).splitlines():
            if len(words := line.split()) == 3 and (words[2] not in rows or words[1] not in _ENDED):
                rows[words[2]] = Row(words[0], words[1])
        return rows

    async def _checked(self, *command: str) -> str:
        status, text = await self._run(*command)
        if status:
            raise ResourceDown(text)
        return text

    async def _run(self, *command: str) -> tuple[int, str]:
        """An sbatch that outlives its grid manager keeps the lock, so the next one waits for it."""
        user = self._files.user
        lock = owners_folder(self._config.path("SPOOL")) / user.name
        output = lock / "slurm.out"  # a long listing would pass what run_command captures
        whole = ["flock", str(lock), "/bin/sh", "-c", _CLEAN_ENVIRONMENT, str(output), *command]
        if conf := self._config.text("GRIDMANAGER_SLURM_CONF"):
            whole = ["env", f"SLURM_CONF={conf}", *whole]
        async with self._one_command:
            done = await self._host.families.run_command(whole, user, COMMAND_TIMEOUT)
            if done.status:
                return done.status, " ".join(done.errors.split()) or done.error_line
            try:
                return 0, await self._files.do(lambda: output.read_text(errors="replace"))
            except OSError as error:
                raise ResourceDown(str(error)) from None


def _folder(job: RemoteJob) -> SlurmFolder:
    return SlurmFolder(job.ad, job.attempt.name)
