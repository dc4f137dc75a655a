"""From a job's ad to the command line and environment that it starts with."""

from minicondor.classad import ClassAd
from minicondor.errors import MinicondorError
from minicondor.model.arguments import job_arguments
from minicondor.model.environment import job_environment
from minicondor.model.jobs import HoldCode
from minicondor.wire.briefs import StarterBrief
from minicondor.wire.runs import RunId

from ..core.families import CannotStart, Launch
from .sandbox import Sandbox

SCRATCH_VARIABLES = ("TMPDIR", "TMP", "TEMP", "APPTAINER_CACHEDIR", "SINGULARITY_CACHEDIR")
THREAD_VARIABLES = (
    *(f"{name}_NUM_THREADS" for name in ("OMP", "MKL", "OPENBLAS", "NUMEXPR", "JULIA", "TF")),
    *("OMP_THREAD_LIMIT", "GOMAXPROCS", "CUBACORES", "PYTHON_CPU_COUNT", "ROOT_MAX_THREADS"),
    "TF_LOOP_PARALLEL_ITERATIONS",
)


def launch_of(job: ClassAd, brief: StarterBrief, sandbox: Sandbox, run: RunId) -> Launch:
    try:
        arguments, chosen = job_arguments(job), job_environment(job)
    except MinicondorError as error:
        raise CannotStart(HoldCode.FAILED_TO_CREATE_PROCESS, 22, str(error)) from None
    slot, places = brief.slot, sandbox.places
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
    streams = places.stdin, places.stdout, places.stderr
    return Launch(
        places.executable,
        arguments,
        environment,
        places.folder,
        brief.account,
        *streams,
        run,
        appends=sandbox.resumes,
    )
