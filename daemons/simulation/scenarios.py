"""Small pools with jobs in them, by name, to step through or to search."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from minicondor.errors import MinicondorError
from minicondor.model.jobs import JobId, id_of
from minicondor.testing.base_pool import BasePool
from minicondor.testing.jobs import GaveUp
from minicondor.words import guess_or_list

from .fault_search import SearchReport, search
from .pool import SimulatedPool

POLL_INTERVAL = 10
TEACHING = {"CLAIMS_PER_PROCESS": 1, "NUM_CPUS": 1}
"""A shadow and a starter for each claim, as in HTCondor, and one claim to a host."""


class NamedScenario(NamedTuple):
    summary: str
    settings: Mapping[str, Any]
    submit: Callable[[SimulatedPool], list[JobId]]
    """Queues the jobs, and returns before they run."""

    def start(self, **settings: Any) -> SimulatedPool:
        pool = SimulatedPool(**{**self.settings, **settings})
        self.submit(pool)
        return pool

    def finish(self, pool: SimulatedPool) -> None:
        """Wait for the queue to empty, with few queries, since each of those takes steps."""

        def is_empty() -> bool:
            pool.advance(POLL_INTERVAL)
            return not pool.schedd.query(projection=["ProcId"], limit=1)

        try:
            pool.wait_until(is_empty)
        except GaveUp as error:
            raise GaveUp(f"{error} for the queue to empty:\n{BasePool.report(pool)}") from None

    def search(self, **options: Any) -> SearchReport:
        """Whatever goes wrong, each job must complete, and the invariants must hold."""
        jobs: list[JobId] = []

        def scenario(pool: SimulatedPool) -> None:
            jobs[:] = self.submit(pool)
            self.finish(pool)

        def check(pool: SimulatedPool) -> None:
            ended = sorted((id_of(ad), ad.get("ExitCode")) for ad in pool.schedd.history())
            if ended != [(job, 0) for job in jobs]:
                raise AssertionError(f"not every job has completed once:\n{pool.report()}")

        return search(scenario, check, **{**self.settings, **options})


def _one_job(pool: SimulatedPool) -> list[JobId]:
    return [pool.submit(executable=pool.stand_in("hello", seconds=5, stdout="hello\n"))]


def _files(pool: SimulatedPool) -> list[JobId]:
    (pool.folder / "poem.txt").write_text("so much depends upon\n")
    program = pool.stand_in("count", seconds=2, writes={"count.txt": "4\n"})
    commands = {"transfer_input_files": "poem.txt", "should_transfer_files": "YES"}
    return [pool.submit(commands, executable=program)]


def _claim_reuse(pool: SimulatedPool) -> list[JobId]:
    return pool.submit_many(3, executable=pool.stand_in("short", seconds=2))


def _lease(pool: SimulatedPool) -> list[JobId]:
    return [pool.submit(executable=pool.stand_in("long", seconds=60), job_lease_duration=20)]


def _two_users(pool: SimulatedPool) -> list[JobId]:
    program, jobs = pool.stand_in("work", seconds=20), []
    for pool.user in ("alice", "bob"):
        jobs += pool.submit_many(3, executable=program)
    pool.user = "root"
    return jobs


def _preemption(pool: SimulatedPool) -> list[JobId]:
    pool.user = "alice"
    first = pool.submit(executable=pool.stand_in("long", seconds=30))
    pool.advance(5)
    pool.user = "vip"
    second = pool.submit(executable=pool.stand_in("urgent", seconds=5))
    pool.user = "root"
    return [first, second]


SCENARIOS = {
    "one-job": NamedScenario("one job, from its submission to its end", TEACHING, _one_job),
    "files": NamedScenario("a job whose files are sent there and back", TEACHING, _files),
    "claim-reuse": NamedScenario("three jobs that share one claim", TEACHING, _claim_reuse),
    "lease": NamedScenario(
        "a 60 s job with a 20 s lease, and a spare host",
        TEACHING | {"workers": 2, "timeout": 600},
        _lease,
    ),
    "two-users": NamedScenario(
        "alice and bob share two hosts", TEACHING | {"workers": 2}, _two_users
    ),
    "preemption": NamedScenario(
        "a host evicts alice's job for one that it ranks higher",
        {**TEACHING, "RANK": 'TARGET.Owner == "vip"'},
        _preemption,
    ),
}


def named_scenario(name: str) -> NamedScenario:
    if name not in SCENARIOS:
        raise MinicondorError(f"no scenario is called {name!r}{guess_or_list(name, SCENARIOS)}")
    return SCENARIOS[name]
