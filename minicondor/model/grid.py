"""What `grid_resource` can name, which jobs can go there, and Slurm's words for a job's size."""

from typing import NamedTuple

from minicondor.classad import ClassAd, Value
from minicondor.errors import MinicondorError

GRID_ATTEMPT = "GridAttempt"
"""The attribute of a job that may exist at a grid resource. Only the schedd sets it."""
ORIGIN_VARIABLE = "_CONDOR_GRID_JOB"
"""In a job's environment at a grid resource, its id at home."""

_COMMAND_LINE = "Args", "Arguments", "Environment"
_NOWHERE = {
    "DeferralTime": "deferral_time",
    **{f"Cron{unit}": "a cron schedule" for unit in ("Minute", "Hour", "DayOfMonth", "Month")},
    "CronDayOfWeek": "a cron schedule",
    "ConcurrencyLimits": "concurrency_limits",
    "InteractiveJob": "an interactive session",
    "WantIOProxy": "want_io_proxy",
    "OAuthServicesNeeded": "use_oauth_services",
    "ScitokensFile": "scitokens_file",
    "SkipIfDataflow": "skip_if_dataflow",
    "StageInFinish": "spooled files",
}
_NOT_IN_SLURM = {
    **dict.fromkeys(("ContainerImage", "DockerImage", "SingularityImage"), "a container"),
    "SuccessCheckpointExitCode": "checkpoint_exit_code",
}


class GridResource(NamedTuple):
    kind: str
    """`slurm` or `condor`."""
    schedd: str = ""
    pool: str = ""

    @classmethod
    def parse(cls, text: str) -> "GridResource":
        words = text.split()
        if [word.lower() for word in words] in (["batch", "slurm"], ["slurm"]):
            return cls("slurm")
        if len(words) == 3 and words[0].lower() == "condor":
            return cls("condor", *words[1:])
        raise MinicondorError(
            f"the grid resource must be `batch slurm` or `condor SCHEDD POOL`, not {text!r}"
        )

    def why_unsuitable(self, job: ClassAd) -> str | None:
        is_slurm = self.kind == "slurm"
        for name, feature in (_NOWHERE | _NOT_IN_SLURM if is_slurm else _NOWHERE).items():
            if (value := job.get(name, False)) is not False and value is not Value.Undefined:
                return f"a job with {feature} cannot go to this grid resource"
        if not is_slurm and job.text("ShouldTransferFiles", "").upper() == "NO":
            return "a job with `should_transfer_files = NO` cannot go to another pool"
        inputs = "Cmd", "In", "TransferInput", "PublicInputFiles"
        files = *inputs, "Out", "Err", "TransferOutputRemaps"
        if is_slurm and any("://" in job.text(n, "") for n in (*files, "OutputDestination")):
            return "a job that transfers URLs cannot go to Slurm"
        if is_slurm and any("$$(" in job.text(n, "") for n in (*files, *_COMMAND_LINE)):
            return "a job that uses $$() cannot go to Slurm, which has no slot ads"
        return None


def sbatch_flags(cpus: int, mebibytes: int | None, seconds: int | None, gpus: int) -> list[str]:
    """One task on one node. Slurm's defaults apply to what is not given."""
    flags = ["--nodes=1", "--ntasks=1", f"--cpus-per-task={cpus}"]
    if mebibytes:  # to Slurm, 0 means all of the node's
        flags.append(f"--mem={mebibytes}M")
    if seconds:
        flags.append(f"--time={-(-seconds // 60)}")
    return [*flags, f"--gres=gpu:{gpus}"] if gpus > 0 else flags
