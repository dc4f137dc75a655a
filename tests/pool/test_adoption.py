"""A starter serves many claims, and its successor adopts them."""

import os
import shutil
import signal
import sys

import psutil
import pytest

from minicondor.daemons.simulation.machine import Process
from minicondor.daemons.simulation.pool import SimulatedPool
from minicondor.errors import MinicondorError
from minicondor.htcondor import JobEventType as Event

DAEMONS = "starter", "shadow", "startd", "schedd", "collector", "negotiator", "starter"
HUNDRED_SLOTS = {"NUM_CPUS": 100, "MEMORY": 100 * 128}
TRACKING = pytest.mark.parametrize("cgroup", ["minicondor", ""], ids=["cgroup", "tree"])


def is_running(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def start(pool, text, count=1, **commands):
    """Jobs that print their pid and an escaped child's, and do `text` once they get SIGUSR1."""
    script = pool.script(
        f"job{len(text)}.sh",
        f"""trap '{text}' USR1
        (setsid env -i sleep 900 & echo $$ $! >{pool.folder}/pids.$1)
        echo before; sleep 900 & wait""",
    )
    commands |= {"should_transfer_files": "YES", "arguments": "$(Cluster).$(Process)"}
    jobs = pool.submit_many(count, executable=script, **commands)
    for job in jobs:
        pool.wait_for(job, Event.EXECUTE)
    return jobs


def pids_of(pool, job):
    path = pool.folder / f"pids.{job}"
    return list(map(int, pool.wait_until(lambda: path.exists() and path.read_text()).split()))


def replace_starter(pool):
    old = pool.pids("starter")
    pool.kill("starter")
    pool.wait_until(lambda: pool.pids("starter") not in ([], old))


@pytest.mark.pool(workers=1, **HUNDRED_SLOTS)
@pytest.mark.simulation
@pytest.mark.timeout(600)
@pytest.mark.parametrize("daemon", sorted({*DAEMONS, "master"}))
def test_no_simulated_daemons_death_costs_one_of_a_hundred_runs(simulated_pool, daemon):
    pool = simulated_pool
    script = pool.script("job.sh", "echo before; sleep 300; echo after; exit 7")
    jobs = pool.submit_many(100, executable=script, should_transfer_files="YES", request_disk=1)
    pool.advance(120)
    assert all(map(pool.starts, jobs))
    pool.kill(daemon)
    pool.advance(400)
    pool.wait_for_empty_queue()
    assert {(pool.starts(job), pool.stdout(job)) for job in jobs} == {(1, "before\nafter\n")}
    pool.check()


@pytest.mark.soak
@pytest.mark.timeout(600)
@TRACKING
def test_no_real_daemons_death_costs_one_of_a_hundred_runs(pool, cgroup):
    pool.up(BASE_CGROUP=cgroup, **HUNDRED_SLOTS)
    jobs = start(pool, "echo after; exit 7", 100, request_disk=1)
    for daemon in DAEMONS:
        old = pool.pids(daemon)
        pool.kill(daemon)
        pool.wait_until(lambda: pool.pids(daemon) not in ([], old))  # noqa: B023
    for daemon in ("watchdog", "master"):
        os.kill(max(pool.pids(daemon)), signal.SIGKILL)
    for job in jobs:
        os.kill(pids_of(pool, job)[0], signal.SIGUSR1)
    ads = [pool.wait_for(job) for job in jobs]
    assert {(ad["NumJobStarts"], ad["ExitCode"]) for ad in ads} == {(1, 7)}
    assert {pool.stdout(job) for job in jobs} == {"before\nafter\n"}
    assert not any(is_running(pid) for job in jobs for pid in pids_of(pool, job))


@TRACKING
def test_jobs_are_adopted_with_their_exit_status_and_told_apart(pool, cgroup):
    pool.up(BASE_CGROUP=cgroup)
    early, unwatched, late = start(pool, "echo after; exit 7", 3)
    (signalled,) = start(pool, "kill -ABRT $$")
    assert len(pool.pids("starter")) == 1

    def end(job):
        leader, escaper = pids_of(pool, job)
        assert is_running(escaper)
        os.kill(leader, signal.SIGUSR1)
        pool.wait_until(lambda: not is_running(leader))

    end(early)
    pool.wait_for(early)
    pool.freeze("startd")
    pool.kill("starter")
    end(unwatched)
    end(signalled)
    pool.thaw("startd")
    assert pool.wait_for(signalled)["ExitSignal"] == signal.SIGABRT
    pool.wait_for(unwatched)
    replace_starter(pool)
    assert pool.run("mc_ssh_to_job", late, "echo joined").stdout == "joined\n"
    end(late)
    for job in (early, unwatched, late):
        ad = pool.wait_for(job)
        assert (ad["NumJobStarts"], ad["ExitCode"], pool.stdout(job)) == (1, 7, "before\nafter\n")
        assert not is_running(pids_of(pool, job)[1])
    assert "BUG" not in pool.logs()


@TRACKING
def test_a_job_whose_watchdog_died_with_its_starter_is_killed_and_runs_again(pool, cgroup):
    pool.up(BASE_CGROUP=cgroup)
    (job,) = start(pool, "exit 0")
    first_run = pids_of(pool, job)
    pool.kill("watchdog")
    pool.kill("starter")
    pool.wait_for(job, Event.EXECUTE, times=2)
    assert not any(map(is_running, first_run))


def test_a_file_that_blocks_ends_its_own_claim_and_no_other(pool):
    (healthy,) = start(pool, "exit 0")
    os.mkfifo(fifo := pool.folder / "fifo")
    stuck = pool.submit(executable="/bin/cat", input=fifo, should_transfer_files="NO")
    pool.wait_until(lambda: len(list(pool.directory.glob("execute/*/dir_1"))) == 2)
    starter = pool.pids("starter")
    pool.remove(stuck)
    pool.wait_for(stuck, Event.JOB_ABORTED)
    assert pool.pids("starter") == starter
    os.kill(pids_of(pool, healthy)[0], signal.SIGUSR1)
    assert pool.wait_for(healthy)["NumJobStarts"] == 1
    pool.wait_until(lambda: not pool.pids("starter"))


def test_a_starter_that_cannot_be_spawned_at_once_costs_no_run(simulated_pool, monkeypatch):
    pool, spawn = simulated_pool, Process.spawn
    job = pool.submit(executable="/bin/sleep", arguments=100)
    pool.wait_for(job, Event.EXECUTE)
    repaired = pool.now() + 20

    async def failing(process, name, *arguments):
        if name.startswith("starter") and pool.now() < repaired:
            raise MinicondorError("cannot fork")
        return await spawn(process, name, *arguments)

    monkeypatch.setattr(Process, "spawn", failing)
    pool.kill("starter")
    assert pool.wait_for(job)["NumJobStarts"] == 1


@pytest.mark.parametrize("limit, starters", [(1, 4), (3, 2), (250, 1)])
def test_the_knob_limits_a_starters_claims(limit, starters):
    with SimulatedPool(workers=1, NUM_CPUS=4, CLAIMS_PER_PROCESS=limit) as pool:
        jobs = pool.submit_many(4, executable="/bin/sleep", arguments=100)
        pool.wait_until(lambda: all(map(pool.starts, jobs)))
        assert len(pool._sim.processes("starter")) == starters


@pytest.mark.skipif(os.geteuid() != 0, reason="private folders may need root")
@pytest.mark.pool(MOUNT_UNDER_SCRATCH="/var/tmp")
def test_an_adopted_job_keeps_its_suspension_chirp_and_private_folders(pool):
    chirp = shutil.which("mc_chirp", path=os.path.dirname(sys.executable))
    (job,) = start(pool, f"{chirp} set_job_attr Answer 42; exit 0", want_io_proxy=True)
    pool.run("mc_ssh_to_job", job, "echo mine >/var/tmp/adopted")
    pool.run("mc_suspend", job)
    pool.wait_for(job, Event.JOB_SUSPENDED)
    replace_starter(pool)
    pool.wait_for(job, Event.JOB_RECONNECTED)
    leader = psutil.Process(pids_of(pool, job)[0])
    assert leader.status() == psutil.STATUS_STOPPED
    pool.run("mc_continue", job)
    pool.wait_for(job, Event.JOB_UNSUSPENDED)
    assert pool.run("mc_ssh_to_job", job, "cat /var/tmp/adopted").stdout == "mine\n"
    leader.send_signal(signal.SIGUSR1)
    ad = pool.wait_for(job)
    assert (ad["Answer"], ad["NumJobStarts"]) == (42, 1)


@pytest.mark.soak
@pytest.mark.timeout(600)
@TRACKING
def test_short_jobs_run_once_whenever_their_starter_is_killed(pool, cgroup):
    pool.up(BASE_CGROUP=cgroup, NUM_CPUS=8)
    script = pool.script("job.sh", f"echo $1 >>{pool.folder}/runs; echo $1; exit $(($1 % 100))")
    commands = {"executable": script, "arguments": "$(Process)", "should_transfer_files": "YES"}
    jobs, kills = pool.submit_many(240, **commands), 0
    (runs := pool.folder / "runs").touch()
    for done in range(20, 220, 20):
        pool.wait_until(lambda: len(runs.read_text().split()) >= done)  # noqa: B023
        for pid in pool.pids("starter"):
            os.kill(pid, signal.SIGKILL)
            kills += 1
    pool.wait_for_empty_queue()
    codes = pool.run("mc_history", "-af", "ProcId", "ExitCode").stdout.splitlines()
    assert sorted(codes) == sorted(f"{job.proc} {job.proc % 100}" for job in jobs)
    assert all((pool.folder / f"{job}.out").read_text() == f"{job.proc}\n" for job in jobs)
    assert kills > 5 and sorted(map(int, runs.read_text().split())) == list(range(240))
    assert "BUG" not in pool.logs()
