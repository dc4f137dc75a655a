"""Grid jobs and routed jobs that go to a second pool, in the simulation."""

import random
import sqlite3
import subprocess
import sys

import pytest

from minicondor.errors import MinicondorError
from minicondor.eventlog.event_types import JobEventType as Event
from minicondor.htcondor import JobAction
from minicondor.model.jobs import JobStatus

ROUTE = """\
REQUIREMENTS time() - QDate > 30
GridResource = "condor remote 10.0.0.4"
MaxJobs = 2
SET Arguments "40"
"""


def codes(pool, job):
    return [int(event.type) for event in pool.events(job)]


def sleeper(resource, seconds):
    return {
        "universe": "grid",
        "grid_resource": resource,
        "executable": "/bin/sleep",
        "arguments": seconds,
    }


def remote_jobs(pool):
    file = pool._sim.machine("remote").config.path("SPOOL") / "job_queue.sqlite"
    with sqlite3.connect(f"file:{file}?mode=ro", uri=True) as db:
        return db.execute("SELECT count(*) FROM jobs").fetchone()[0]


def test_a_job_runs_there_and_its_output_comes_home(simulated_pool):
    pool = simulated_pool
    resource = pool.add_remote_pool()
    program = pool.stand_in("program", stdout="hello\n", exit_code=3, seconds=20)
    job = pool.submit(universe="grid", grid_resource=resource, executable=program)
    ad = pool.wait_for(job)
    assert (ad["ExitCode"], ad["GridJobId"]) == (3, f"{resource} 1.0")
    assert pool.stdout(job) == "hello\n"
    assert codes(pool, job) == [0, 27, 1, 5]
    assert "UpdateGridJob: submitted" in str(pool.trace(job))
    assert remote_jobs(pool) == 0


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.slow
def test_crashes_neither_repeat_a_job_nor_leave_one(simulated_pool, seed):
    pool, rng = simulated_pool, random.Random(seed)
    resource, jobs = pool.add_remote_pool(), []
    for _ in range(8):
        jobs.append(pool.submit(**sleeper(resource, 3)))
        pool.advance(rng.choice([0.002, 0.01, 0.03, 0.1, 4]) * rng.random())
        victim = rng.choice([("gridmanager", "submit"), ("schedd", "submit"), ("schedd", "remote")])
        if pool._sim.processes(*victim):
            pool.kill(*victim)
        pool.advance(2)
    for job in jobs:
        pool.wait_for(job)
        assert pool.starts(job) == 1
    assert remote_jobs(pool) == 0


def test_a_pool_that_is_down_is_waited_for_even_to_remove_a_job(simulated_pool):
    pool = simulated_pool
    job = pool.submit(**sleeper(pool.add_remote_pool(), 5000))
    pool.wait_for(job, Event.EXECUTE)
    pool.power_off("remote", seconds=60)
    pool.wait_for(job, Event.GRID_RESOURCE_DOWN)
    pool.remove(job)
    pool.kill("schedd", "submit")
    pool.advance(20)
    assert Event.JOB_ABORTED not in codes(pool, job)
    pool.wait_for(job, Event.JOB_ABORTED)
    assert codes(pool, job) == [0, 27, 1, 26, 4, 25, 9]
    assert remote_jobs(pool) == 0


def test_a_job_that_is_forced_out_of_the_queue_is_still_removed_there(simulated_pool):
    pool = simulated_pool
    job = pool.submit(**sleeper(pool.add_remote_pool(), 5000))
    pool.wait_for(job, Event.EXECUTE)
    pool.power_off("remote", seconds=60)
    pool.remove(job)
    pool.schedd.act(JobAction.RemoveX, [str(job)])
    pool.wait_for(job, Event.JOB_ABORTED)
    pool.kill("schedd", "submit")
    assert remote_jobs(pool) == 1
    pool.advance(200)
    assert remote_jobs(pool) == 0
    pool.kill("schedd", "submit")
    pool.advance(5)
    assert not pool._sim.processes("gridmanager", "submit")


def test_a_hold_clears_the_attempt_before_a_release_begins_the_next(simulated_pool):
    pool = simulated_pool
    job = pool.submit(**sleeper(pool.add_remote_pool(), 60))
    pool.wait_for(job, Event.EXECUTE)
    pool.hold(job)
    pool.release(job)
    pool.wait_for(job)
    assert codes(pool, job) == [0, 27, 1, 4, 12, 13, 27, 1, 5]


def test_a_refusal_holds_the_job(simulated_pool):
    pool = simulated_pool
    job = pool.submit(**sleeper("condor remote 10.0.0.1", 1), deferral_time=5)
    assert "deferral_time" in pool.wait_for(job, JobStatus.HELD)["HoldReason"]
    job = pool.submit(**sleeper("condor remote 10.0.0.1", 1))
    assert "no token" in pool.wait_for(job, JobStatus.HELD)["HoldReason"]
    with pytest.raises(MinicondorError, match="batch slurm"):
        pool.submit(**sleeper("batch pbs", 1))


@pytest.mark.pool(NUM_CPUS=1, JOB_ROUTER_ROUTE_NAMES="Away", JOB_ROUTER_ROUTE_Away=ROUTE)
def test_jobs_that_have_waited_are_routed_within_the_limit(simulated_pool):
    pool = simulated_pool
    assert pool.add_remote_pool(workers=3) in ROUTE
    blocker = pool.submit(executable="/bin/sleep", arguments=1000)
    pool.wait_for(blocker, Event.EXECUTE)
    jobs = pool.submit_many(3, executable="/bin/sleep", arguments='"9000"')
    pool.advance(25)
    assert remote_jobs(pool) == 0
    pool.advance(30)
    for victim in ("job_router", "gridmanager", "schedd"):
        pool.kill(victim, "submit")
        pool.advance(5)
        assert remote_jobs(pool) == 2
    for job in jobs:
        ad = pool.wait_for(job, timeout=1000)
        assert (ad["RouteName"], ad["Arguments"], pool.starts(job)) == ("Away", "9000", 1)
        assert codes(pool, job) == [0, 27, 1, 5]


@pytest.mark.pool(
    workers=0, JOB_ROUTER_ROUTE_NAMES="Bad", JOB_ROUTER_ROUTE_Bad="GridResource = condor x 10.0.0.1"
)
def test_a_job_that_a_route_refuses_goes_on_waiting_at_home(simulated_pool):
    pool = simulated_pool
    job = pool.submit(executable="/bin/true")
    pool.advance(35)
    pool.add_host("late")
    assert pool.wait_for(job)["RefusedByRoutes"] == "Bad"
    assert codes(pool, job).count(8) == 1


def test_the_daemons_do_not_import_the_grid():
    code = "import sys, minicondor.daemons.programs; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert "daemons.schedd" in loaded
    assert "daemons.gridmanager" not in loaded and "daemons.job_router" not in loaded
