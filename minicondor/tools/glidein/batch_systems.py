"""The batch systems that pilots are sent to. Their queues are the only record of the pilots."""

import os
import re
import shlex
import subprocess
from collections.abc import Mapping, Sequence
from enum import Enum, auto
from pathlib import Path
from typing import NamedTuple

from minicondor.errors import MinicondorError
from minicondor.model.grid import sbatch_flags
from minicondor.security.private_files import write_private
from minicondor.tools.glidein.pilot_config import Allocation

COMMAND_TIMEOUT = 120.0


class State(Enum):
    PENDING = auto()
    RUNNING = auto()
    HELD = auto()


class PilotJob(NamedTuple):
    job: str
    state: State
    cluster: str = ""
    """Slurm's name for it."""


class BatchSystem:
    def __init__(
        self, tag: str, folder: Path, extra: Sequence[str], environ: Mapping[str, str]
    ) -> None:
        """`tag` tells this factory's pilots from the user's other jobs."""
        self._tag = tag
        self._folder = folder
        self._extra = extra
        # A user's own defaults for these commands would hide some pilots from them.
        filters = "SQUEUE_", "SCANCEL_"
        self._environ = {k: v for k, v in environ.items() if not k.startswith(filters)}

    def log(self, id: str) -> Path:
        return self._folder / f"{id}.out"

    def _script(self, id: str) -> Path:
        return self._folder / f"{id}.sh"

    def remove_script(self, id: str) -> None:
        """Remove its script, which holds its token."""
        self._script(id).unlink(missing_ok=True)

    def _run(self, *command: str, input: str = "") -> str:
        try:
            done = subprocess.run(
                command,
                input=input,
                env=self._environ,
                cwd=self._folder,
                capture_output=True,
                errors="replace",
                timeout=COMMAND_TIMEOUT,
            )
        except FileNotFoundError:
            raise MinicondorError(
                f"{command[0]} is not on PATH; run this on a login node"
            ) from None
        except subprocess.TimeoutExpired:
            raise MinicondorError(
                f"{command[0]} gave no answer in {COMMAND_TIMEOUT:.0f} s"
            ) from None
        if done.returncode:
            raise MinicondorError(f"{command[0]} failed: {(done.stderr or done.stdout).strip()}")
        return done.stdout


class Slurm(BatchSystem):
    def submit(self, id: str, script: str, size: Allocation) -> None:
        flags = sbatch_flags(size.cpus, size.memory, size.seconds, size.gpus)
        flags += [word for extra in self._extra for word in shlex.split(extra)]
        flags += [
            "--no-requeue",
            f"--output={id}.out",
            f"--job-name={self._tag}",
            f"--comment={id}",
        ]
        self._run("sbatch", *flags, input=script)

    def pilots(self) -> dict[str, PilotJob]:
        mine = f"--user={os.getuid()}", f"--name={self._tag}"
        where = [f"--clusters={clusters}"] if (clusters := self._clusters()) else []
        columns = "--Format=JobID:32,State:32,Comment:64,Cluster:128"
        rows = self._run("squeue", "--noheader", "--all", *where, *mine, columns).splitlines()
        return {
            row[2]: PilotJob(
                row[0], State.PENDING if row[1] == "PENDING" else State.RUNNING, row[3]
            )
            for row in map(str.split, rows)
            if len(row) == 4
        }

    def cancel(self, pilot: PilotJob) -> None:
        """Unless it has started meanwhile."""
        # Without an accounting database, Slurm refuses --clusters.
        where = [f"--clusters={pilot.cluster}"] if self._clusters() else []
        self._run("scancel", "--quiet", "--state=PENDING", *where, pilot.job)

    def _clusters(self) -> str:
        """Where sbatch is told to submit, if not to this host's own cluster."""
        flags = " ".join(word for extra in self._extra for word in shlex.split(extra))
        named: list[str] = re.findall(r"(?:^| )(?:-M ?|--clusters?[= ])(\S+)", flags)
        usual = self._environ.get("SBATCH_CLUSTERS") or self._environ.get("SLURM_CLUSTERS", "")
        return named[-1] if named else usual


class HTCondor(BatchSystem):
    def submit(self, id: str, script: str, size: Allocation) -> None:
        write_private(self._script(id), script.encode())
        self._script(id).chmod(0o700)
        lines = [
            *(f"executable = {id}.sh", f"output = {id}.out", f"error = {id}.out"),
            *("should_transfer_files = YES", 'transfer_output_files = ""'),
            *(f"request_cpus = {size.cpus}", f"request_memory = {size.memory}"),
            *(f"request_disk = {size.disk}MB", *[f"request_gpus = {size.gpus}"] * (size.gpus > 0)),
            "periodic_remove = JobStatus == 1 && NumJobStarts > 0",  # its token is too old to rerun
            *self._extra,
            *(f'MY.MinicondorGlidein = "{self._tag}"', f'MY.MinicondorPilot = "{id}"', "queue\n"),
        ]
        self._run("condor_submit", "-", input="\n".join(lines))

    def pilots(self) -> dict[str, PilotJob]:
        mine = f'MinicondorGlidein == "{self._tag}" && JobStatus != 3 && JobStatus != 4'
        shown = "ClusterId", "JobStatus", "MinicondorPilot"
        rows = self._run("condor_q", "-constraint", mine, "-af", *shown).splitlines()
        states = {"1": State.PENDING, "5": State.HELD}
        return {
            row[2]: PilotJob(row[0], states.get(row[1], State.RUNNING))
            for row in map(str.split, rows)
            if len(row) == 3
        }

    def cancel(self, pilot: PilotJob) -> None:
        """Unless it has started meanwhile."""
        self._run("condor_rm", "-constraint", f"ClusterId == {int(pilot.job)} && JobStatus != 2")
