"""From a job's ad to its command line and environment, on the host or in a container image."""

import dataclasses
import errno
import os
from collections.abc import Sequence

from minicondor.classad import ClassAd
from minicondor.config import Config
from minicondor.errors import MinicondorError
from minicondor.files.plan import CREDENTIAL_FILES, CREDENTIALS, TransferItem
from minicondor.model.arguments import job_arguments
from minicondor.model.environment import job_environment
from minicondor.model.jobs import HoldCode, Universe
from minicondor.model.slots import items_of
from minicondor.wire.runs import SCRATCH_REFERENCE, RunId
from minicondor.wire.spawn_args import ClaimSpec

from ..execute.container_spec import ContainerSpec, Mount
from ..execute.default_environment import default_environment
from ..execute.java import java_command
from ..host.process_families import CannotStart, ProcessSpec, is_within
from .configured_environment import assigned_environment
from .sandbox import Sandbox
from .sandbox_files import WRAPPER_ERRORS

SCRATCH_VARIABLES = ("TMPDIR", "TMP", "TEMP", "APPTAINER_CACHEDIR", "SINGULARITY_CACHEDIR")
THREAD_VARIABLES = (
    *(f"{name}_NUM_THREADS" for name in ("OMP", "MKL", "OPENBLAS", "NUMEXPR", "JULIA", "TF")),
    *("OMP_THREAD_LIMIT", "GOMAXPROCS", "CUBACORES", "PYTHON_CPU_COUNT", "ROOT_MAX_THREADS"),
    "TF_LOOP_PARALLEL_ITERATIONS",
)
NO_MPI_BINDING = dict.fromkeys(
    ("OMPI_MCA_hwloc_base_binding_policy", "PRTE_MCA_hwloc_default_binding_policy"), "none"
)
"""Open MPI 4 and 5 would bind the ranks of every job on a host to the same first cores."""
NO_GPU = "10000"
"""An index that no device has. An empty CUDA_VISIBLE_DEVICES is taken by some to mean all."""
_IDLE_ARGUMENTS = ["-c", "while sleep 3600; do :; done"]
_EXECUTABLE_MOUNT = "/.minicondor"


def process_spec_of(
    job: ClassAd, config: Config, claim: ClaimSpec, sandbox: Sandbox, run: RunId
) -> ProcessSpec:
    try:
        arguments, chosen = job_arguments(job), default_environment(config) | job_environment(job)
        assigned = assigned_environment(config, claim.slot)
    except MinicondorError as error:
        raise CannotStart(HoldCode.FAILED_TO_CREATE_PROCESS, errno.EINVAL, str(error)) from None
    slot, paths = claim.slot, sandbox.paths
    chosen_folder = job.text("RemoteIwd")
    folder = os.path.join(paths.folder, chosen_folder) if chosen_folder else paths.folder
    if any(SCRATCH_REFERENCE in text for text in (*arguments, *chosen.values())):
        arguments = [text.replace(SCRATCH_REFERENCE, sandbox.path) for text in arguments]
        chosen = {n: text.replace(SCRATCH_REFERENCE, sandbox.path) for n, text in chosen.items()}
    if proxy := sandbox.plan.proxy:
        chosen["X509_USER_PROXY"] = sandbox.path_of(proxy)
    if token := job.text("ScitokensFile"):
        sent = TransferItem(token, f"{CREDENTIALS}/{CREDENTIAL_FILES['ScitokensFile']}")
        chosen["BEARER_TOKEN_FILE"] = sandbox.path_of(sent)
    cores = dict.fromkeys(THREAD_VARIABLES, str(slot.integer("Cpus", 1))) if "Cpus" in slot else {}
    environment = {
        **cores,
        **(NO_MPI_BINDING if cores else {}),
        **chosen,
        **dict.fromkeys(SCRATCH_VARIABLES, sandbox.path),
        "BATCH_SYSTEM": "HTCondor",
        **sandbox.variables,
        "_CONDOR_JOB_IWD": folder,
        "_CONDOR_SLOT": slot.text("Name", "").partition("@")[0],
        **assigned,
    }
    if "Cpus" in slot:
        environment["CUDA_VISIBLE_DEVICES"] = ",".join(gpus_of(slot)) or NO_GPU
    if job.integer("JobUniverse") == Universe.SCHEDULER:  # it manages other jobs, as DAGMan does
        environment["CONDOR_ID"] = f"{job['ClusterId']}.{job['ProcId']}"
    if job.integer("JobUniverse") in (Universe.SCHEDULER, Universe.LOCAL):
        # Such a job often submits or queries, and the pool may not be in the default folder.
        environment.setdefault("MINICONDOR_POOL", config.text("MINICONDOR_POOL"))
    executable = paths.executable
    if job.boolean("InteractiveJob"):
        executable, arguments = "/bin/sh", _IDLE_ARGUMENTS
    elif job.integer("JobUniverse") == Universe.JAVA:
        jars = list(map(sandbox.path_of, sandbox.plan.jars))
        executable, *arguments = *java_command(config, job, executable, jars), *arguments
    streams = paths.stdin, paths.stdout, paths.stderr
    return ProcessSpec(
        executable,
        arguments,
        environment,
        folder,
        claim.account,
        *streams,
        run,
        appends=sandbox.resumes,
        streams_are_local=all(
            path == os.devnull or path.startswith(sandbox.path) for path in streams
        ),
        program_is_local=all(is_within(path, sandbox.path) for path in (executable, folder)),
    )


def gpus_of(slot: ClassAd, *, in_full: bool = False) -> list[str]:
    """As CUDA names them. A configuration may call the first device CUDA0."""
    known = {item.text("Id"): item.text("DeviceUuid") for item in items_of(slot, "GPUs")}
    ids = filter(None, slot.text("AssignedGPUs", "").split(","))
    return [(in_full and known.get(id)) or id.removeprefix("CUDA") for id in ids]


def wrapped(spec: ProcessSpec, config: Config, sandbox: str) -> ProcessSpec:
    if not (wrapper := config.text("USER_JOB_WRAPPER")):
        return spec
    errors = {"_CONDOR_WRAPPER_ERROR_FILE": f"{sandbox}/{WRAPPER_ERRORS}"}
    return dataclasses.replace(
        spec,
        executable=wrapper,
        program_is_local=False,
        arguments=[spec.executable, *spec.arguments],
        environment={**spec.environment, **errors},
    )


def image_of(job: ClassAd, sandbox: Sandbox) -> str | None:
    """A URL, or a path on this host."""
    if name := job.text("DockerImage"):
        return f"docker://{name.removeprefix('docker://')}"
    if not (image := job.text("ContainerImage") or job.text("SingularityImage")):
        return None
    if not sandbox.transfers:
        image = job.text("ContainerImageFullPath") or image
    return image if "://" in image else os.path.join(sandbox.paths.folder, image)


def container_spec_of(
    job: ClassAd, slot: ClassAd, spec: ProcessSpec, image: str, sandbox: str, target: str
) -> ContainerSpec:
    """The sandbox appears at `target`. `spec` is how the job would run with no container."""

    def inside(text: str) -> str:
        return target + text[len(sandbox) :] if is_within(text, sandbox) else text

    hidden: Sequence[str] = spec.private.hidden if spec.private else ()
    mounts = [*(Mount(sandbox + path, path) for path in hidden), Mount(sandbox, target)]
    if spec.folder != sandbox and spec.folder not in ("/", *hidden):
        mounts.append(Mount(spec.folder, spec.folder))
    program = inside(spec.executable)
    if job.boolean("InteractiveJob"):
        program = spec.executable
    elif not job.boolean("TransferExecutable", True):
        program = job.text("Cmd", "")
    elif not any(is_within(spec.executable, mount.source) for mount in mounts):
        program = f"{_EXECUTABLE_MOUNT}/{os.path.basename(program)}"
        mounts.append(Mount(spec.executable, program, read_only=True))
    return ContainerSpec(
        image,
        program,
        [text.replace(sandbox, target) for text in spec.arguments],
        inside(spec.folder),
        {name: inside(text) for name, text in spec.environment.items()},
        sorted(mounts, key=lambda mount: mount.target),
        gpus_of(slot, in_full=True),
    )


def make_private_folders(spec: ProcessSpec, container: ContainerSpec) -> None:
    """And within them the places where other things are mounted, which no runtime makes there."""
    if private := spec.private:
        below = [m.target for m in container.mounts if private.hides(m.target) and not m.read_only]
        for path in (*private.hidden, *below):
            os.makedirs(private.store + path, exist_ok=True)
