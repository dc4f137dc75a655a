"""Two thousand real jobs, while every kind of daemon but the starter is killed at random."""

import collections
import contextlib
import random
import time

import psutil
import pytest

from minicondor.errors import MinicondorError
from minicondor.htcondor import JobEventLog, JobEventType

pytestmark = [pytest.mark.soak, pytest.mark.timeout(1800), pytest.mark.pool(NUM_CPUS=8)]
VICTIMS = ("master", "spawner", "collector", "negotiator", "schedd", "shadow", "startd")
JOBS, BATCH = 2000, 100
MOST_GROWTH_MIB = 3


def submit_batch(pool, seconds):
    script = pool.script("job.sh", f"echo $1 >> {pool.folder}/starts; sleep $2; echo $1")
    arguments = f"$(ClusterId).$(ProcId) {seconds}"
    return pool.submit_many(
        BATCH, executable=script, arguments=arguments, should_transfer_files="YES"
    )


def check_each_ran_once(pool, jobs):
    assert sorted((pool.folder / "starts").read_text().split()) == sorted(map(str, jobs))
    assert all((pool.folder / f"{job}.out").read_text() == f"{job}\n" for job in jobs)
    events = JobEventLog(pool.folder / "jobs.log").events(0)
    logged = collections.Counter((e.type, (e.cluster, e.proc)) for e in events)
    for kind in (JobEventType.SUBMIT, JobEventType.EXECUTE, JobEventType.JOB_TERMINATED):
        assert {logged[kind, job] for job in jobs} == {1}
    assert len(pool.schedd.history(projection=["ProcId"])) == len(jobs)
    assert "BUG" not in pool.logs()


def wait_until_tidy(pool):
    def leftovers():
        sandboxes = list((pool.directory / "execute").iterdir())
        return sandboxes + pool.pids("shadow") + pool.pids("starter")

    pool.wait_until(lambda: not leftovers(), timeout=120)


def private_mib(pool, daemon):
    return psutil.Process(*pool.pids(daemon)).memory_full_info().uss / 2**20


def test_each_job_runs_once_whichever_daemons_die(pool):
    dice, jobs, kills = random.Random(0), [], collections.Counter()
    while waiting := len(pool.schedd.query(projection=["ProcId"])) or JOBS - len(jobs):
        if len(jobs) < JOBS and (waiting < BATCH or waiting == JOBS - len(jobs)):
            jobs += submit_batch(pool, 0.1)
        time.sleep(dice.uniform(0.1, 1))  # the time between faults
        with contextlib.suppress(MinicondorError):  # no such daemon is running just now
            pool.kill(victim := dice.choice(VICTIMS))
            kills[victim] += 1
        if not pool.pids("master"):
            pool.up()
    print(f"{len(jobs)} jobs, {kills.total()} kills: {dict(kills)}")
    assert set(kills) == set(VICTIMS)
    check_each_ran_once(pool, jobs)
    wait_until_tidy(pool)
    pool.down()
    ours = [p for p in psutil.process_iter(["cmdline"]) if str(pool.directory) in str(p.info)]
    assert not ours


@pytest.mark.pool(CLAIM_WORKLIFE=0.5)
def test_daemons_that_are_left_alive_do_not_grow(pool):
    """A killed daemon starts afresh, so this takes a run in which only shadows die."""
    jobs, sizes = [], []
    for quarter in range(4):
        while len(jobs) < JOBS * (quarter + 1) // 4:
            jobs += submit_batch(pool, 0)
            with contextlib.suppress(MinicondorError):
                pool.wait_until(lambda: pool.pids("shadow"))
                pool.kill("shadow")
            pool.wait_for_empty_queue(timeout=300)
        wait_until_tidy(pool)
        sizes.append({name: private_mib(pool, name) for name in VICTIMS if name != "shadow"})
    print(*({name: round(size, 1) for name, size in each.items()} for each in sizes), sep="\n")
    check_each_ran_once(pool, jobs)
    assert all(sizes[-1][name] - sizes[1][name] < MOST_GROWTH_MIB for name in sizes[0])
