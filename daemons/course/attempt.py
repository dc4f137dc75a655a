"""What a check works with: the student's files, and a simulated pool."""

import re
import shutil
import types
from pathlib import Path
from typing import Any

from minicondor.errors import MinicondorError
from minicondor.model.jobs import JobId

from ..negotiator.policies.loading import describe_error, load_file
from ..simulation.pool import SimulatedPool
from ..simulation.scenarios import TEACHING
from ..simulation.stand_ins import StandIn

ANSWER_FILE = "answer.py"
POLICY_FILE = "policy.py"
REPLAYS = "replays"
TIMEOUT = 3600


class CheckFailed(AssertionError):
    """Its text tells the student what was expected, and what happened."""


def expect(condition: object, explanation: str) -> None:
    if not condition:
        raise CheckFailed(explanation)


class Attempt:
    """One check of one student's folder."""

    def __init__(self, folder: Path, scratch: Path) -> None:
        self.folder = folder
        self._scratch = scratch
        self.pool: SimulatedPool | None = None
        self.uses_policy = False
        self.command = ""
        """If the check has no pool: how to do by hand what it did."""

    def file(self, name: str) -> Path:
        if not (path := self.folder / name).is_file():
            raise MinicondorError(f"{name} is missing; `minicondor lab start` makes a new one")
        return path

    def keep_folder(self, name: str) -> Path:
        """An empty one that the student can look into afterwards, if their folder is writable."""
        shutil.rmtree(kept := self.folder / REPLAYS / name, ignore_errors=True)
        try:
            kept.mkdir(parents=True)
        except OSError:
            return self._scratch
        return kept

    def module(self, name: str) -> types.ModuleType:
        path = self.file(name)
        try:
            return load_file(path)
        except (Exception, SystemExit) as error:
            raise CheckFailed(f"{name} cannot be loaded: {describe_error(error)}") from None

    def call(self, file: str, function: str, *arguments: object) -> None:
        found = getattr(self.module(file), function, None)
        expect(callable(found), f"{file} needs a function called {function}")
        assert found
        try:
            found(*arguments)
        except (Exception, SystemExit) as error:
            raise CheckFailed(f"{function} failed: {describe_error(error)}") from None

    def start_pool(self, **settings: Any) -> SimulatedPool:
        if self.pool:
            self.pool.stop()
        self.pool = SimulatedPool(**{**TEACHING, "timeout": TIMEOUT, **settings})
        return self.pool

    def start_policy_pool(self, *hosts: tuple[int, int], **knobs: Any) -> "PolicyPool":
        """Each host is given by its cores and its memory. They are worker1, worker2, ..."""
        self.uses_policy = True
        pool = self.start_pool(workers=0, policy=self.file(POLICY_FILE), **knobs)
        for number, (cpus, memory) in enumerate(hosts, 1):
            pool.add_host(f"worker{number}", NUM_CPUS=cpus, MEMORY=memory)
        pool.advance(1)
        return PolicyPool(pool)


class PolicyPool:
    """A pool under the student's policy, with jobs that only take time."""

    def __init__(self, pool: SimulatedPool) -> None:
        self.pool = pool
        self._program = pool.stand_in("work", lambda run: StandIn(float(run.arguments[0])))

    def submit(
        self, seconds: int, *, cpus: int = 1, memory: int = 128, user: str = "alice", count: int = 1
    ) -> list[JobId]:
        """Their time limit is 5 s more than they take. They are seen before the next submission."""
        self.pool.user = user
        jobs = self.pool.submit_many(
            count,
            executable=self._program,
            arguments=seconds,
            request_cpus=cpus,
            request_memory=memory,
            allowed_execute_duration=seconds + 5,
        )
        self.pool.advance(4)
        return jobs

    def run_to(self, time: float) -> None:
        self.pool.advance(max(0, time - self.pool.elapsed))

    def start_of(self, job: JobId) -> tuple[float, str] | None:
        """When and where it first started."""
        pattern = rf"(?m)^ *([\d.]+) +(\w+)/\S+ +job {re.escape(str(job))} run \d+ starts$"
        found = re.search(pattern, self.pool.story())
        return (float(found[1]), found[2]) if found else None

    def running(self, jobs: list[JobId]) -> int:
        runs = [run for host in self.pool.hosts().values() for run in host["jobs"]]
        return sum(run.split()[0] in map(str, jobs) for run in runs)

    def describe(self, job: JobId) -> str:
        if start := self.start_of(job):
            return f"job {job} started at {start[0]:.0f} s on {start[1]}"
        return f"job {job} was still waiting at {self.pool.elapsed:.0f} s"
