"""A workload on the real daemons, in a simulated pool."""

import itertools
import math
import re

from minicondor.model.jobs import JobId

from ..negotiator.policies.loading import PolicyFailed, PolicySource
from ..simulation.pool import SimulatedPool
from ..simulation.stand_ins import Invocation, StandIn
from .workload import Start, Workload, WorkloadJob

NEGOTIATORS_OWN = "default"
_QUIET = {
    **dict.fromkeys(("UPDATE_INTERVAL", "POLLING_INTERVAL", "ALIVE_INTERVAL"), 86400),
    **dict.fromkeys(("NOT_RESPONDING_TIMEOUT", "JOB_DEFAULT_LEASE_DURATION"), 864000),
    **dict.fromkeys(("CLASSAD_LIFETIME", "PERIODIC_EXPR_INTERVAL"), 864000),
    "NEGOTIATOR_INTERVAL": 600,
    "MAX_TRACE_LOG": 0,
    "ENABLE_USERLOG_FSYNC": False,
}
"""Nothing fails here, so nothing needs to look out for it."""
_POLL_INTERVAL = 600
_IDLE_TIMEOUT = 86400


def run_on_daemons(workload: Workload, source: PolicySource) -> list[Start]:
    """Raises PolicyFailed."""
    policy = None if source == NEGOTIATORS_OWN else source
    knobs = _QUIET | {"MAX_JOBS_RUNNING": len(workload.jobs)}
    with SimulatedPool(workers=0, record=False, policy=policy, **knobs) as pool:  # type: ignore[arg-type]
        for number, host in enumerate(workload.hosts, 1):
            pool.add_host(f"worker{number}", NUM_CPUS=host.cpus, MEMORY=host.memory)
        pool.advance(1)
        origin, jobs, started = pool.elapsed, dict[JobId, WorkloadJob](), dict[JobId, float]()

        def run(invocation: Invocation) -> StandIn:
            assert invocation.job
            started[invocation.job] = pool.elapsed - origin
            return StandIn(seconds=float(invocation.arguments[0]), memory_mb=0)

        commands = {
            "executable": pool.stand_in("job", run),
            "arguments": "$(runtime)",
            "request_cpus": "$(cpus)",
            "request_memory": "$(memory)",
            **dict.fromkeys(("log", "output", "error"), ""),
        }
        for (submitted, user, limit), alike in itertools.groupby(
            workload.jobs, lambda job: (job.submitted, job.user, job.time_limit)
        ):
            pool.advance(max(0, origin + submitted - pool.elapsed))
            pool.user, batch = re.sub(r"\W", "_", user), list(alike)
            items = [{"runtime": j.runtime, "cpus": j.cpus, "memory": j.memory or 1} for j in batch]
            limits = {"allowed_execute_duration": math.ceil(limit) + 1} if limit < math.inf else {}
            jobs.update(zip(pool.submit_many(items, commands, **limits), batch, strict=True))
        while len(started) < len(jobs) or pool.schedd.query(projection=["ProcId"], limit=1):
            last_end = max((at + jobs[id].runtime for id, at in started.items()), default=0)
            if pool.elapsed - origin > max(last_end, workload.jobs[-1].submitted) + _IDLE_TIMEOUT:
                raise PolicyFailed("it leaves jobs waiting in an empty pool")
            pool.advance(_POLL_INTERVAL)
        if failures := pool.policy_errors():
            raise PolicyFailed(failures[0])
        return [Start(jobs[id], time) for id, time in started.items()]
