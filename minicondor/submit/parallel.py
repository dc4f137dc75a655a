"""Rules for the parallel universe."""

from minicondor.model.jobs import Universe
from minicondor.model.parallel import MAX_NODES, NODE_PLACEHOLDER
from minicondor.submit.job import Attributes, Job, absolute

_POLICIES = "WAIT_FOR_NODE0", "WAIT_FOR_ALL"
_POLICY = "my.parallelshutdownpolicy"


def is_parallel(universe: str | None) -> bool:
    return (universe or "").strip().lower() in ("parallel", str(Universe.PARALLEL.value))


def nodes(job: Job) -> Attributes:
    if not is_parallel(job.text("universe")):
        if (job.text("machine_count") or "1") != "1":
            job.warn("machine_count", "machine_count has no effect without `universe = parallel`")
        return {}
    if (count := job.integer("machine_count")) is None:
        raise job.error("universe", "say how many slots the job needs, as in `machine_count = 4`")
    if not 1 <= count <= MAX_NODES:
        raise job.error("machine_count", f"machine_count must be from 1 to {MAX_NODES}")
    for command in ("checkpoint_exit_code", "max_materialize", "max_idle"):
        if job.text(command):
            raise job.error(command, f"a parallel job cannot have {command}")
    if (log := job.file_name("log")) and NODE_PLACEHOLDER in absolute(job.initial_folder(), log):
        raise job.error("log", "all nodes share one log, so give it a path without $(Node)")
    if (job.text("when_to_transfer_output") or "").upper() == "ON_EXIT_OR_EVICT":
        job.warn("when_to_transfer_output", "an evicted parallel job keeps no files")
    if (policy := job.macros.get(_POLICY)) and policy.strip().upper() not in (
        f'"{p}"' for p in _POLICIES
    ):
        raise job.error(_POLICY, 'the policy must be "WAIT_FOR_NODE0" or "WAIT_FOR_ALL", in quotes')
    return {"MinHosts": count, "MaxHosts": count, "WantIOProxy": True}
