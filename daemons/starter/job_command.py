"""From a job's ad to the command line and environment that it starts with."""

import dataclasses
import os

from minicondor.classad import ClassAd
from minicondor.config import Config
from minicondor.errors import MinicondorError
from minicondor.model.arguments import job_arguments
from minicondor.model.environment import job_environment
from minicondor.model.jobs import HoldCode
from minicondor.model.slots import items_of
from minicondor.wire.runs import RunId
from minicondor.wire.spawn_args import StarterSpawnArgs

from ..host.process_families import CannotStart, ProcessSpec
from .sandbox import Sandbox
from .sandbox_files import WRAPPER_ERRORS

SCRATCH_VARIABLES = ("TMPDIR", "TMP", "TEMP", "APPTAINER_CACHEDIR", "SINGULARITY_CACHEDIR")
THREAD_VARIABLES = (
    *(f"{name}_NUM_THREADS" for name in ("OMP", "MKL", "OPENBLAS", "NUMEXPR", "JULIA", "TF")),
    *("OMP_THREAD_LIMIT", "GOMAXPROCS", "CUBACORES", "PYTHON_CPU_COUNT", "ROOT_MAX_THREADS"),
    "TF_LOOP_PARALLEL_ITERATIONS",
)
NO_GPU = "10000"
"""An index that no device has. An empty CUDA_VISIBLE_DEVICES is taken by some to mean all."""
_IDLING = ["-c", "while sleep 3600; do :; done"]


def launch_of(
    job: ClassAd, spawn_args: StarterSpawnArgs, sandbox: Sandbox, run: RunId
) -> ProcessSpec:
    try:
        arguments, chosen = job_arguments(job), job_environment(job)
    except MinicondorError as error:
        raise CannotStart(HoldCode.FAILED_TO_CREATE_PROCESS, 22, str(error)) from None
    slot, places = spawn_args.slot, sandbox.places
    cores = dict.fromkeys(THREAD_VARIABLES, str(slot.integer("Cpus", 1))) if "Cpus" in slot else {}
    environment = {
        **cores,
        **chosen,
        **dict.fromkeys(SCRATCH_VARIABLES, sandbox.path),
        "BATCH_SYSTEM": "HTCondor",
        **sandbox.variables,
        "_CONDOR_JOB_IWD": places.folder,
        "_CONDOR_SLOT": slot.text("Name", "").partition("@")[0],
    }
    for resource in slot.text("MachineResources", "").split():
        if assigned := slot.text(f"Assigned{resource}"):
            environment[f"_CONDOR_Assigned{resource}"] = assigned
    if "Cpus" in slot:
        environment["CUDA_VISIBLE_DEVICES"] = ",".join(gpus_of(slot)) or NO_GPU
    executable = places.executable
    if job.boolean("InteractiveJob"):
        executable, arguments = "/bin/sh", _IDLING
    streams = places.stdin, places.stdout, places.stderr
    return ProcessSpec(
        executable,
        arguments,
        environment,
        places.folder,
        spawn_args.account,
        *streams,
        run,
        appends=sandbox.resumes,
        streams_are_local=all(
            path == os.devnull or path.startswith(sandbox.path) for path in streams
        ),
    )


def gpus_of(slot: ClassAd, *, in_full: bool = False) -> list[str]:
    """As CUDA names them. A configuration may call the first device CUDA0."""
    known = {item.text("Id"): item.text("DeviceUuid") for item in items_of(slot, "GPUs")}
    ids = filter(None, slot.text("AssignedGPUs", "").split(","))
    return [(in_full and known.get(id)) or id.removeprefix("CUDA") for id in ids]


def wrapped(launch: ProcessSpec, config: Config, sandbox: str) -> ProcessSpec:
    if not (wrapper := config.text("USER_JOB_WRAPPER")):
        return launch
    errors = {"_CONDOR_WRAPPER_ERROR_FILE": f"{sandbox}/{WRAPPER_ERRORS}"}
    return dataclasses.replace(
        launch,
        executable=wrapper,
        arguments=[launch.executable, *launch.arguments],
        environment={**launch.environment, **errors},
    )
