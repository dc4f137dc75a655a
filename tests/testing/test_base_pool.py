"""What both fixtures accept for a job, and stand-ins."""

import signal
from pathlib import Path

import pytest

from minicondor.daemons.simulation import StandIn
from minicondor.errors import MinicondorError
from minicondor.htcondor import JobEventType, Submit
from minicondor.model.jobs import JobStatus
from minicondor.testing import GaveUp, base_pool


def test_a_job_goes_by_any_of_its_usual_names(simulated_pool):
    pool = simulated_pool
    result = pool.schedd.submit(Submit(executable="/bin/true", max_materialize=1), 2)
    assert [ad["ProcId"] for ad in pool.wait_for(result)] == [0, 1]
    assert len(pool.wait_for(1)) == len(pool.wait_for("1")) == 2
    assert pool.wait_for("1.1")["ProcId"] == 1
    jobs = pool.submit_many(2, executable="/bin/sleep", arguments=100)
    pool.wait_for(jobs, JobStatus.RUNNING)
    pool.hold(2)
    assert pool.status("2.1") is JobStatus.HELD
    for wrong, message in [
        (1, "is 2 jobs"),
        (9, "no cluster 9"),
        ("x", "names no"),
        (1.0, "names"),
    ]:
        with pytest.raises(MinicondorError, match=message):
            pool.ad(wrong)
    with pytest.raises(MinicondorError, match=r"knows no job 2\.7"):
        pool.wait_for("2.7")


def test_lists_and_submit_files(simulated_pool):
    pool, words = simulated_pool, ["a b", "it's", '"q"', "", 3]
    program = pool.stand_in("show", lambda run: StandIn(stdout=repr([*run.arguments])))
    job = pool.submit(executable=program, arguments=words, environment={"A": "x y"})
    assert "'A=x y'" in pool.wait_for(job)["Environment"].replace("A='", "'A=")
    assert pool.stdout(job) == repr(list(map(str, words)))
    (pool.folder / "two.sub").write_text("executable = show\narguments = $(ProcId)\nqueue 2\n")
    first = pool.submit(pool.folder / "two.sub")
    assert len(pool.wait_for(first.cluster)) == 2


def test_a_wait_for_a_job_that_cannot_match_fails_at_once(simulated_pool):
    pool = simulated_pool
    job = pool.submit(executable="/bin/true", request_memory=9000)
    for wait in (lambda: pool.wait_for(job), pool.wait_for_empty_queue):
        with pytest.raises(GaveUp, match="never match: request_memory is 9000 MB"):
            wait()
    assert pool.elapsed < 10
    pool.add_host("big", MEMORY=16000)
    pool.power_off("big", seconds=100)
    assert pool.wait_for(job)["ExitCode"] == 0


def test_a_stand_in_takes_time_uses_memory_writes_and_ends(simulated_pool):
    pool = simulated_pool
    model = pool.stand_in("model", seconds=600, cores=1, memory_mb=500, writes={"fit": "0.9"})
    fits = pool.submit(executable=model, request_memory=600, should_transfer_files="YES")
    too_big = pool.submit(executable=model, request_memory=200)
    crashes = pool.submit(executable=pool.stand_in("crash", signal=signal.SIGSEGV, stderr="oh"))
    assert "memory limit" in pool.wait_for(too_big, JobStatus.HELD)["HoldReason"]
    assert pool.wait_for(crashes)["ExitSignal"] == signal.SIGSEGV
    assert pool.stderr(crashes) == "oh"
    ad = pool.wait_for(fits)
    assert (round(ad["RemoteUserCpu"]), ad["MemoryUsage"]) == (600, 500)
    assert (pool.folder / "fit").read_text() == "0.9"
    with pytest.raises(MinicondorError, match="seconds is a number"):
        pool.stand_in("model", seconds=-1)


def test_the_ad_that_a_wait_gives_is_no_older_than_its_event(simulated_pool, monkeypatch):
    pool, look_up = simulated_pool, base_pool.look_up
    job = pool.submit(executable="/bin/sleep", arguments=500)

    def hold_after_looking(schedd, id):
        found = look_up(schedd, id)
        pool.hold(job)
        pool.advance(5)
        return found

    monkeypatch.setattr(base_pool, "look_up", hold_after_looking)
    assert pool.wait_for(job, JobEventType.JOB_HELD)["HoldReasonCode"] == 1


def test_output_is_empty_until_it_arrives_and_missed_once_the_job_is_done(simulated_pool):
    pool = simulated_pool
    job = pool.submit(executable="/bin/echo", arguments="hi", should_transfer_files="YES")
    assert (pool.stdout(job), pool.stderr(job)) == ("", "")
    ad = pool.wait_for(job)
    assert pool.stdout(job) == "hi\n"
    Path(ad["Iwd"], ad["Out"]).unlink()
    with pytest.raises(FileNotFoundError):
        pool.stdout(job)
