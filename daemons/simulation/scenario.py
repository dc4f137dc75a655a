"""One seed's adventure: a random pool, random jobs and random faults, and then the reckoning."""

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
from minicondor.testing.base_pool import BasePool, GaveUp
from minicondor.wire.message import Refused

from ..service.database import RETRY_PAUSE
from .admin_actions import USERS, Administrator, scheduling_knobs
from .faults import FaultInjector
from .pool import SimulatedPool

STEPS = 14
MOST_MESSAGES = 50_000
TIME_TO_FINISH = 20_000
TIME_TO_TIDY = 3000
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
    story: str


def play(
    seed: int, *, verbose: bool = False, afterwards: Callable[[SimulatedPool], None] | None = None
) -> Result:
    dice = random.Random(f"scenario {seed}")
    # In a gentle scenario nothing happens that could excuse a second run.
    gentle = dice.random() < 0.3
    workers, knobs = dice.randint(1, 3), _knobs(dice, gentle)
    with SimulatedPool(seed=seed, workers=workers, **_geography(seed), **knobs) as pool:
        scenario, story = Scenario(pool, dice, gentle), pool._lab.story
        try:
            scenario.unfold()
        except (GaveUp, MinicondorError) as error:
            story.violate(f"{error}\n{BasePool.report(pool)}")
        except AssertionError:
            if not story.violations:
                raise
        if afterwards:
            afterwards(pool)
        faults = sum(line.who == "FAULT" for line in story.lines)
        return Result(story.violations, len(scenario.jobs), faults, pool.story(verbose=verbose))


def _geography(seed: int) -> dict[str, Any]:
    dice = random.Random(f"geography {seed}")
    nat = [host for host in ("submit", "worker1", "abroad1") if dice.random() < 0.3]
    return {"nat": nat, "abroad": int(dice.random() < 0.3)}


def _knobs(dice: random.Random, gentle: bool) -> dict[str, Any]:
    return {
        **scheduling_knobs(dice, gentle),
        "JOB_DEFAULT_LEASE_DURATION": 2400 if gentle else dice.choice([20, 20, 60, 2400]),
        "NOT_RESPONDING_TIMEOUT": dice.choice([15, 120, 120]),
        "CLAIM_WORKLIFE": dice.choice([0, 1200, 1200]),
        "ALIVE_INTERVAL": 30,
    }


class Scenario:
    def __init__(self, pool: SimulatedPool, dice: random.Random, gentle: bool) -> None:
        self.jobs: list[JobId] = []
        self._pool = pool
        self._lab = pool._lab
        self._dice = dice
        self._gentle = gentle
        self._mischief = FaultInjector(pool._lab, dice, gentle)
        self._most_cores = 1 if "NUM_SLOTS" in pool._knobs else pool._knobs["NUM_CPUS"]
        self._administrator = Administrator(pool, dice, gentle)
        self._meddled_with: set[JobId] = set()

    def unfold(self) -> None:
        pool, dice = self._pool, self._dice
        for name, text in SCRIPTS.items():
            pool.script(name, text)
        steps: list[Callable[[], object]] = [self._submit, self._meddle, self._strike]
        steps.append(self._administrator.act)
        pool._loop.call(self._watch_for_a_storm)
        self._strike()
        self._submit()
        for step in dice.choices(steps, weights=[3, 2, 6, 1], k=STEPS):
            pool.advance(dice.choice([0.005, 0.05, 1, 10, 30]) * dice.random())
            step()
            pool.check()
        pool.advance(dice.uniform(0, 60))
        pool._loop.call(self._mischief.stop)
        pool.advance(2 * RETRY_PAUSE)
        self._administrator.undo()
        self._check_none_lost()
        self._let_finish()
        self._check_results()
        self._check_tidy()
        pool.check()

    def _watch_for_a_storm(self) -> None:
        lab = self._lab
        if len(lab.story.messages) < MOST_MESSAGES:
            lab.later(5, self._watch_for_a_storm)
            return
        lab.invariants.read_logs()
        lab.story.violate("the daemons talk without end")
        for machine in lab.hosts(None):
            lab.power_off(machine)

    def _strike(self) -> None:
        self._pool._loop.call(self._mischief.strike)

    def _submit(self) -> None:
        dice = self._dice
        self._pool.user = dice.choice(USERS)
        commands: dict[str, object] = {
            "arguments": dice.choice([0, 0.5, 5, 40, 150]),
            "should_transfer_files": "YES",
            "request_memory": dice.choice([100, 100, 3000]),
            "request_cpus": dice.choice([1, 1, 1, self._most_cores]),
            "concurrency_limits": dice.choice(["", "", "licence"]),
        }
        if "abroad1" in self._lab.machines and dice.random() < 0.4:
            commands["requirements"] = 'Machine == "abroad1"'
        if dice.random() < 0.1:
            commands = {"arguments": 20, "universe": "local"}
        commands["executable"] = dice.choice(list(SCRIPTS))
        with self._allowing_for_a_bad_disk():
            self.jobs += self._pool.submit_many(dice.randint(1, 3), commands)

    @contextlib.contextmanager
    def _allowing_for_a_bad_disk(self) -> Iterator[None]:
        """The schedd may refuse a request, or warn of a log, if it names the disk's error."""
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", f".*({_DISK_ERRORS})")
            try:
                yield
            except Refused as refusal:
                if not re.search(_DISK_ERRORS, str(refusal)):
                    raise

    def _meddle(self) -> None:
        if not self.jobs:
            return
        pool, job = self._pool, self._dice.choice(self.jobs[-4:])
        self._meddled_with.add(job)
        pool.user = "root"
        actions = [JobAction.Vacate, JobAction.Hold, JobAction.Suspend, JobAction.Remove]
        action = self._dice.choices(actions, weights=[4, 3, 1, 1])[0]
        self._lab.story.tell(pool.user, f"{action.name.lower()} job {job}")
        with self._allowing_for_a_bad_disk():
            pool.schedd.act(action, [str(job)])
            if action is JobAction.Hold and self._dice.random() < 0.7:
                pool.schedd.act(JobAction.Release, [str(job)])

    def _check_none_lost(self) -> None:
        ads = self._pool.schedd.query(projection=["ClusterId", "ProcId"])
        ads += self._pool.schedd.history(projection=["ClusterId", "ProcId"])
        known = {id_of(ad) for ad in ads}
        for job in sorted(known.symmetric_difference(self.jobs)):
            how = "is queued, yet was never" if job in known else "is lost, though it was"
            self._lab.story.violate(f"job {job} {how} acknowledged")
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
            pool.wait_until(all_ended, TIME_TO_FINISH)
        except GaveUp:
            raise GaveUp(f"jobs are left {TIME_TO_FINISH} s after the last fault") from None

    def _check_results(self) -> None:
        pool, violate = self._pool, self._lab.story.violate
        pool.advance(5)
        pool.check()
        history = pool.schedd.history(
            projection=["ClusterId", "ProcId", "JobStatus", "Out", "ExitCode"]
        )
        if len(history) != len(self.jobs):
            violate(f"the history has {len(history)} entries for {len(self.jobs)} jobs")
        for ad in history:
            id = id_of(ad)
            job, completed = self._lab.invariants.jobs[id], ad["JobStatus"] == JobStatus.COMPLETED
            last = JobEventType.JOB_TERMINATED if completed else JobEventType.JOB_ABORTED
            if job.events[-1:] != [last]:
                violate(f"the log of job {id} does not end with {last.name}")
            if completed and ad.get("ExitCode") == 0:  # on a full disk, the job's own echo fails
                expected = job.runs[-1].launch.environment["_CONDOR_SCRATCH_DIR"]
                output = pool.folder / ad["Out"]
                if not output.exists() or output.read_text().strip() != expected:
                    violate(f"the output of job {id} is not that of its last run")
            if id not in self._meddled_with:
                if not completed:
                    violate(f"job {id} was removed by nobody")
                if self._gentle and len(job.runs) != 1:
                    violate(f"job {id} ran {len(job.runs)} times, with no excuse")

    def _check_tidy(self) -> None:
        lab = self._lab

        def leftovers() -> list[object]:
            sandboxes = lab.top.glob("*/execute/*")
            return [*lab.processes("shadow"), *lab.processes("starter"), *sorted(sandboxes)]

        try:
            self._pool.wait_until(lambda: not leftovers(), TIME_TO_TIDY)
        except GaveUp:
            lab.story.violate(f"left behind: {', '.join(map(str, leftovers()))}")
