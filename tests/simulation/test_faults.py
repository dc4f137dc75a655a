"""Single faults whose handling takes minutes or hours, or a split second's timing."""

import os

import pytest
import trio

from minicondor.daemons.simulation import SimulatedPool
from minicondor.daemons.simulation.machine import Process
from minicondor.htcondor import JobEventType as Event
from minicondor.wire.message import Refused

ENDINGS = {Event.JOB_EVICTED, Event.JOB_TERMINATED}
CONTACT = {Event.JOB_DISCONNECTED, Event.JOB_RECONNECTED, Event.JOB_RECONNECT_FAILED}


def running_job(pool, seconds, **commands):
    job = pool.submit(executable=pool.script("job.sh", f"sleep {seconds}; echo done"), **commands)
    pool.wait_for(job, Event.EXECUTE)
    return job


def codes(pool, job):
    return [e.type.value for e in pool.events(job) if e.type in {Event.EXECUTE} | ENDINGS | CONTACT]


def test_a_partition_shorter_than_the_lease_costs_nothing(simulated_pool):
    pool = simulated_pool
    job = running_job(pool, 600)
    pool.partition("worker1")
    pool.advance(1500)
    pool.heal()
    pool.wait_for(job)
    assert (pool.starts(job), pool.stdout(job)) == (1, "done\n")
    assert codes(pool, job) == [1, 22, 23, 5]


@pytest.mark.pool(workers=2)
@pytest.mark.parametrize("one_way", [False, True])
def test_after_the_lease_the_job_runs_elsewhere_and_never_twice_at_once(simulated_pool, one_way):
    pool = simulated_pool
    job = running_job(pool, 500, job_lease_duration=200)
    first = pool.ad(job)["RemoteHost"].partition("@")[2]
    pool.partition(first, one_way=one_way)
    assert not pool.wait_for(job)["LastRemoteHost"].endswith(first)
    assert codes(pool, job) == [1, 22, 24, 4, 1, 5]


def test_a_reboot_is_noticed_long_before_the_lease_ends(simulated_pool):
    pool = simulated_pool
    job = running_job(pool, 600)
    pool.reboot("worker1")
    pool.wait_for(job, Event.EXECUTE, times=2, timeout=15)
    (why,) = (e for e in pool.events(job) if e.type is Event.JOB_RECONNECT_FAILED)
    assert "may have rebooted" in str(why)


@pytest.mark.parametrize("message", ["ClusterReserved", "Commit", "Submitted"])
@pytest.mark.parametrize("delivered", [False, True])
def test_a_submission_whose_connection_is_cut_is_queued_once(simulated_pool, message, delivered):
    simulated_pool.cut_at(message, delivered=delivered)
    jobs = simulated_pool.submit_many(3, executable="/bin/true", hold=True)
    assert "FAULT" in simulated_pool.story()
    queued = simulated_pool.schedd.query()
    assert [(ad["ClusterId"], ad["ProcId"]) for ad in queued] == jobs


def test_the_master_restarts_at_once_and_then_ever_more_slowly(simulated_pool):
    pool, waits = simulated_pool, []

    def starts():
        return pool.story().count("the schedd is running at")

    for _ in range(8):
        before, began = starts(), pool.now()
        pool.kill("schedd")
        pool.wait_until(lambda: starts() > before)  # noqa: B023
        waits.append(pool.now() - began)
    assert waits[0] < 0.1
    assert waits == sorted(waits)
    assert waits[-1] > 10


def test_a_hung_starter_is_replaced_and_its_job_runs_on(simulated_pool):
    job = running_job(simulated_pool, 1000)
    simulated_pool.freeze("starter")
    simulated_pool.wait_for(job, Event.JOB_RECONNECTED, timeout=140)
    assert simulated_pool.wait_for(job)["NumJobStarts"] == 1


def test_a_program_that_cannot_be_simulated_holds_its_job_and_says_so(simulated_pool):
    job = simulated_pool.submit(executable=simulated_pool.script("job.sh", "gcc main.c"))
    with pytest.raises(AssertionError, match=r"held: Cannot simulate .*'gcc main\.c'"):
        simulated_pool.wait_for(job)


def test_a_job_log_on_a_stalled_file_system_stalls_nothing_else(simulated_pool, monkeypatch):
    pool, run_as_user, stalled = simulated_pool, Process.run_as_user, True

    async def stalling(self, user, work):
        while stalled and (self.name, user.name) == ("schedd", "ann"):
            await trio.sleep(60)
        return await run_as_user(self, user, work)

    monkeypatch.setattr(Process, "run_as_user", stalling)
    pool.user = "ann"
    unlucky = pool.submit(executable="/bin/true", log="stalled.log")
    pool.user = "root"
    pool.wait_for(pool.submit(executable="/bin/true"), Event.JOB_TERMINATED, timeout=5)
    pool.wait_for(unlucky, timeout=5)
    assert pool.events(unlucky) == []
    stalled = False
    pool.advance(61)
    assert codes(pool, unlucky) == [1, 5]


def test_the_simulation_needs_no_root(monkeypatch, tmp_path):
    def refuse(*_):
        raise PermissionError(1, "Operation not permitted")

    monkeypatch.setattr(os, "geteuid", lambda: 1000)
    monkeypatch.setattr(os, "chown", refuse)
    with SimulatedPool(tmp_path) as pool:
        assert pool.wait_for(pool.submit(executable="/bin/true"), timeout=600)["ExitCode"] == 0


def test_a_lease_that_expires_ends_no_other_claim_of_its_starter(simulated_pool):
    pool = simulated_pool
    short, long = running_job(pool, 500, job_lease_duration=20), running_job(pool, 500)
    pool.partition("worker1", "submit")
    pool.wait_for(short, Event.JOB_EVICTED)
    assert "no word from the schedd" in pool.story()
    pool.heal()
    assert pool.wait_for(long)["NumJobStarts"] == 1


@pytest.mark.parametrize("trap", ["", "trap 'exit 0' TERM", "trap 'exit 143' TERM"])
def test_the_jobs_of_a_host_that_shuts_down_run_again(simulated_pool, trap):
    pool = simulated_pool
    jobs = pool.submit_many(4, executable=pool.script("job.sh", f"{trap}\nsleep 50; echo done"))
    pool.advance(10)
    pool.shut_down("worker1", grace=5)
    pool.advance(10)
    pool.up()
    pool.wait_for_empty_queue()
    # A master that is signalled last restarts its startd, and a job may begin there in between.
    assert {(pool.starts(job) > 1, pool.stdout(job)) for job in jobs} == {(True, "done\n")}


def test_a_result_waits_while_the_schedds_disk_is_full(simulated_pool):
    pool = simulated_pool
    job = running_job(pool, 10, output="/dev/null", error="/dev/null")
    pool.fill_disk("submit")
    with pytest.raises(Refused, match="No space left"):
        pool.submit(executable="/bin/true")
    pool.advance(60)
    assert "terminated" not in (pool.folder / "jobs.log").read_text()
    pool.repair_disk("submit")
    pool.advance(2)
    pool.wait_for(job, Event.JOB_TERMINATED)
    assert (pool.starts(job), len(pool.schedd.history())) == (1, 1)


@pytest.mark.parametrize("torn", [False, True])
def test_each_event_is_logged_once_and_whole_though_writes_fail(simulated_pool, torn):
    pool = simulated_pool
    streams = {"output": "/dev/null", "error": "/dev/null"}
    jobs = pool.submit_many(12, streams, executable="/bin/sleep", arguments="$(ProcId)")
    pool.fail_writes("submit", torn=torn)
    pool.advance(60)
    pool.repair_disk("submit")
    pool.wait_for(jobs[-1], Event.JOB_TERMINATED)
    assert "cannot write the job log" in pool.story() or "middle of a write" in pool.story()
    assert {codes(pool, job).count(5) for job in jobs} == {1}


def test_a_simulation_stops_while_its_daemons_are_frozen():
    with SimulatedPool() as pool:
        pool.freeze("master")
        pool.freeze("startd")
        pool.advance(100)
        assert "thaw" not in pool.story()


def test_a_collector_that_is_restarting_is_not_blamed_on_the_configuration():
    with SimulatedPool(workers=0, COLLECTOR_HOST="") as pool:
        pool.kill("collector")
        pool.advance(5)
        assert "no contact with the collector: it is not running yet" in pool.story(verbose=True)
