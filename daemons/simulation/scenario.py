"""One seed's scenario: a random pool, random jobs and random faults, and then the final checks."""

import contextlib
import errno
import os
import random
import re
import warnings
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from minicondor.errors import MinicondorError
from minicondor.eventlog.event_types import JobEventType
from minicondor.htcondor.schedd import JobAction
from minicondor.model.jobs import JobId, JobStatus, id_of
from minicondor.testing.base_pool import BasePool
from minicondor.testing.jobs import GaveUp
from minicondor.wire.message import Refused

from ..service.database import RETRY_PAUSE
from .admin_actions import USERS, Administrator, scheduling_knobs
from .faults import FaultInjector
from .pool import SimulatedPool

STEPS = 14
MAX_MESSAGES = 50_000
FINISH_TIMEOUT = 20_000
CLEANUP_TIMEOUT = 3000
_WORK = "sleep $1 & wait; echo $_CONDOR_SCRATCH_DIR"
SCRIPTS = {
    "job.sh": _WORK,
    "traps_0.sh": f"trap 'exit 0' TERM; {_WORK}",
    "traps_143.sh": f"trap 'exit 143' TERM; {_WORK}",
}
_DISK_ERRORS = f"{os.strerror(errno.ENOSPC)}|{os.strerror(errno.EIO)}"


class Result(NamedTuple):
    violations: list[str]
    jobs: int
    faults: int
    timeline: str


def play(
    seed: int, *, verbose: bool = False, afterwards: Callable[[SimulatedPool], None] | None = None
) -> Result:
    rng = random.Random(f"scenario {seed}")
    # In a gentle scenario no fault is a reason to run a job twice.
    gentle = rng.random() < 0.3
    workers, knobs = rng.randint(1, 3), _knobs(rng, gentle)
    with SimulatedPool(
        seed=seed, workers=workers, record=False, **_topology(seed), **knobs
    ) as pool:
        scenario, timeline = Scenario(pool, rng, gentle, seed), pool._sim.timeline
        try:
            scenario.run()
        except (GaveUp, MinicondorError) as error:
            timeline.report_violation(f"{error}\n{BasePool.report(pool)}")
        except AssertionError:
            if not timeline.violations:
                raise
        if afterwards:
            afterwards(pool)
        faults = sum(line.who == "FAULT" for line in timeline.lines)
        return Result(timeline.violations, len(scenario.jobs), faults, pool.story(verbose=verbose))


def _topology(seed: int) -> dict[str, Any]:
    rng = random.Random(f"geography {seed}")
    nat = [host for host in ("submit", "worker1", "abroad1") if rng.random() < 0.3]
    return {"nat": nat, "abroad": int(rng.random() < 0.3)}


def _knobs(rng: random.Random, gentle: bool) -> dict[str, Any]:
    return {
        **scheduling_knobs(rng, gentle),
        "JOB_DEFAULT_LEASE_DURATION": 2400 if gentle else rng.choice([20, 20, 60, 2400]),
        "NOT_RESPONDING_TIMEOUT": rng.choice([15, 120, 120]),
        "CLAIM_WORKLIFE": rng.choice([0, 1200, 1200]),
        "ALIVE_INTERVAL": 30,
        "CLAIMS_PER_PROCESS": rng.choice([1, 2, 250, 250]),
    }


class Scenario:
    def __init__(
        self, pool: SimulatedPool, rng: random.Random, gentle: bool, seed: int = 0
    ) -> None:
        self.jobs: list[JobId] = []
        self._pool = pool
        self._sim = pool._sim
        self._rng = rng
        self._gentle = gentle
        self._faults = FaultInjector(pool._sim, rng, gentle)
        self._max_cores = 1 if "NUM_SLOTS" in pool._knobs else int(pool._knobs["NUM_CPUS"])
        self._administrator = Administrator(pool, rng, gentle)
        self._acted_on: set[JobId] = set()
        self._parallel_rng = random.Random(f"parallel jobs {seed}")
        self._parallel_share = self._parallel_rng.choice([0, 0, 0.3, 0.7])
        self._parallel: set[int] = set()

    def run(self) -> None:
        pool, rng = self._pool, self._rng
        for name, text in SCRIPTS.items():
            pool.script(name, text)
        steps: list[Callable[[], object]] = [self._submit, self._act_on_job, self._inject_fault]
        steps.append(self._administrator.act)
        pool._loop.call(self._limit_messages)
        self._inject_fault()
        self._submit()
        for step in rng.choices(steps, weights=[3, 2, 6, 1], k=STEPS):
            pool.advance(rng.choice([0.005, 0.05, 1, 10, 30]) * rng.random())
            step()
            pool.check()
        pool.advance(rng.uniform(0, 60))
        pool._loop.call(self._faults.stop)
        pool.advance(2 * RETRY_PAUSE)
        self._administrator.undo()
        self._check_none_lost()
        self._let_finish()
        self._check_results()
        self._check_cleanup()
        pool.check()

    def _limit_messages(self) -> None:
        sim = self._sim
        if len(sim.timeline.messages) < MAX_MESSAGES:
            sim.later(5, self._limit_messages)
            return
        sim.invariants.read_logs()
        sim.timeline.report_violation("the daemons send messages without end")
        for machine in sim.hosts(None):
            sim.power_off(machine)

    def _inject_fault(self) -> None:
        self._pool._loop.call(self._faults.inject)

    def _submit(self) -> None:
        rng = self._rng
        self._pool.user = rng.choice(USERS)
        commands: dict[str, object] = {
            "arguments": rng.choice([0, 0.5, 5, 40, 150]),
            "should_transfer_files": "YES",
            "request_memory": rng.choice([100, 100, 3000]),
            "request_cpus": rng.choice([1, 1, 1, self._max_cores]),
            "concurrency_limits": rng.choice(["", "", "licence"]),
        }
        if "abroad1" in self._sim.machines and rng.random() < 0.4:
            commands["requirements"] = 'Machine == "abroad1"'
        if rng.random() < 0.1:
            commands = {"arguments": 20, "universe": "local"}
        commands["executable"] = rng.choice(list(SCRIPTS))
        burst = 5 if commands["arguments"] == 0 else 1  # so that some are sent ahead
        with self._allow_disk_errors():
            if self._parallel_rng.random() < self._parallel_share:
                self._submit_parallel()
            else:
                self.jobs += self._pool.submit_many(burst * rng.randint(1, 3), commands)

    def _submit_parallel(self) -> None:
        """One job, of one or two procs, that may need every core of the pool."""
        rng = self._parallel_rng
        workers = sum("worker" in name for name in self._sim.machines)
        nodes = rng.randint(1, workers * int(self._pool._knobs["NUM_CPUS"]))
        procs = rng.randint(1, min(2, nodes))
        commands = {
            "universe": "parallel",
            "machine_count": nodes // procs,
            "executable": rng.choice(list(SCRIPTS)),
            "arguments": rng.choice([0, 5, 40, "$(Node)", "$(Node)0"]),
            "should_transfer_files": "YES",
            "request_memory": 100,
            "+ParallelShutdownPolicy": rng.choice(['"WAIT_FOR_NODE0"', '"WAIT_FOR_ALL"']),
        }
        self.jobs += self._pool.submit_many(procs, commands)
        self._parallel.add(self.jobs[-1].cluster)

    @contextlib.contextmanager
    def _allow_disk_errors(self) -> Iterator[None]:
        """The schedd may refuse a request, or warn of a log, if it names the disk's error."""
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", f".*({_DISK_ERRORS})")
            try:
                yield
            except Refused as refusal:
                if not re.search(_DISK_ERRORS, str(refusal)):
                    raise

    def _act_on_job(self) -> None:
        if not self.jobs:
            return
        pool, job = self._pool, self._rng.choice(self.jobs[-4:])
        self._acted_on.add(JobId(job.cluster, 0) if job.cluster in self._parallel else job)
        pool.user = "root"
        actions = [JobAction.Vacate, JobAction.Hold, JobAction.Suspend, JobAction.Remove]
        action = self._rng.choices(actions, weights=[4, 3, 1, 1])[0]
        self._sim.timeline.record(pool.user, f"{action.name.lower()} job {job}")
        with self._allow_disk_errors():
            pool.schedd.act(action, [str(job)])
            if action is JobAction.Hold and self._rng.random() < 0.7:
                pool.schedd.act(JobAction.Release, [str(job)])

    def _check_none_lost(self) -> None:
        ads = self._pool.schedd.query(projection=["ClusterId", "ProcId"])
        ads += self._pool.schedd.history(projection=["ClusterId", "ProcId"])
        known = {id_of(ad) for ad in ads}
        for job in sorted(known.symmetric_difference(self.jobs)):
            how = "is queued, yet was never" if job in known else "is lost, though it was"
            self._sim.timeline.report_violation(f"job {job} {how} acknowledged")
        self._pool.check()

    def _let_finish(self) -> None:
        pool = self._pool
        pool.user = "root"
        releasable = f'HoldReasonCode == 1 || regexp("{_DISK_ERRORS}", HoldReason)'

        def all_ended() -> bool:
            waiting = pool.schedd.query(projection=["JobStatus"])
            if any(ad["JobStatus"] in (JobStatus.HELD, JobStatus.SUSPENDED) for ad in waiting):
                pool.schedd.act(JobAction.Release, releasable)
                pool.schedd.act(JobAction.Continue, "true")
            if waiting:
                pool.advance(20)
            return not waiting

        try:
            pool.wait_until(all_ended, FINISH_TIMEOUT)
        except GaveUp:
            raise GaveUp(f"jobs are left {FINISH_TIMEOUT} s after the last fault") from None

    def _check_results(self) -> None:
        pool, report_violation = self._pool, self._sim.timeline.report_violation
        pool.advance(5)
        pool.check()
        history = pool.schedd.history(
            projection=["ClusterId", "ProcId", "JobStatus", "Out", "ExitCode"]
        )
        if len(history) != len(self.jobs):
            report_violation(f"the history has {len(history)} entries for {len(self.jobs)} jobs")
        for ad in history:
            id = id_of(ad)
            if id.proc and id.cluster in self._parallel:
                continue
            job, completed = self._sim.invariants.jobs[id], ad["JobStatus"] == JobStatus.COMPLETED
            last = JobEventType.JOB_TERMINATED if completed else JobEventType.JOB_ABORTED
            if job.events[-1:] != [last]:
                report_violation(f"the log of job {id} does not end with {last.name}")
            if completed and ad.get("ExitCode") == 0:  # on a full disk, the job's own echo fails
                expected = job.runs[-1].spec.environment["_CONDOR_SCRATCH_DIR"]
                output = pool.folder / ad["Out"]
                if not output.exists() or output.read_text().strip() != expected:
                    report_violation(f"the output of job {id} is not that of its last run")
            if id not in self._acted_on:
                if not completed:
                    report_violation(f"job {id} was removed by nobody")
                if self._gentle and len(job.runs) != 1:
                    report_violation(
                        f"job {id} ran {len(job.runs)} times, though no fault called for that"
                    )

    def _check_cleanup(self) -> None:
        sim = self._sim

        def leftovers() -> list[object]:
            sandboxes = sim.top.glob("*/execute/*")
            return [*sim.processes("shadow"), *sim.processes("starter"), *sorted(sandboxes)]

        try:
            self._pool.wait_until(lambda: not leftovers(), CLEANUP_TIMEOUT)
        except GaveUp:
            sim.timeline.report_violation(f"left behind: {', '.join(map(str, leftovers()))}")
