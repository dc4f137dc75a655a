"""A job that is sent to a starter while the one before it still runs."""

import random

import pytest

from minicondor.daemons.schedd.claims.run_exchanges import RunExchanges
from minicondor.daemons.schedd.state.events import SendAhead
from minicondor.htcondor import JobEventType as Event
from minicondor.model.jobs import JobStatus


@pytest.fixture
def sent_ahead(monkeypatch):
    jobs, send_ahead = [], RunExchanges.send_ahead

    def recorded(self, event: SendAhead):
        send_ahead(self, event)
        jobs.append(event.job)

    monkeypatch.setattr(RunExchanges, "send_ahead", recorded)
    return jobs


def submit(pool, *durations, **commands):
    program = pool.script("job.sh", "sleep $1; echo $1")
    items = [{"arguments": str(seconds)} for seconds in durations]
    return pool.submit_many(items, executable=program, should_transfer_files="YES", **commands)


def wait_until_it_has_arrived(pool, job, sent_ahead):
    while job not in sent_ahead:
        pool.advance(0.01)
    pool.advance(0.05)


@pytest.fixture
def waiting(simulated_pool, sent_ahead):
    """A job that waits in the only starter, behind one that ends in time for it to begin."""
    *_, job = submit(simulated_pool, 0, 0, 0.3, 0)
    wait_until_it_has_arrived(simulated_pool, job, sent_ahead)
    return job


one_slot = pytest.mark.pool(NUM_CPUS=1)


@one_slot
def test_it_is_idle_until_it_begins_and_needs_no_schedd_to_begin(simulated_pool, waiting):
    pool = simulated_pool
    ad = pool.ad(waiting)
    assert (ad["JobStatus"], ad["NumShadowStarts"], pool.starts(waiting)) == (JobStatus.IDLE, 0, 0)
    pool.freeze("schedd")
    pool.advance(1)
    assert pool.starts(waiting) == 1
    pool.thaw("schedd")
    assert pool.wait_for(waiting)["NumJobStarts"] == 1
    assert (pool.starts(waiting), pool.stdout(waiting)) == (1, "0\n")


@one_slot
def test_once_removed_it_never_starts(simulated_pool, waiting):
    simulated_pool.remove(waiting)
    simulated_pool.wait_for_empty_queue()
    assert simulated_pool.starts(waiting) == 0
    assert [e.type for e in simulated_pool.events(waiting)] == [Event.SUBMIT, Event.JOB_ABORTED]


@one_slot
def test_once_held_it_starts_only_after_its_release(simulated_pool, waiting):
    pool = simulated_pool
    pool.hold(waiting)
    assert pool.events(waiting)[-1].type is Event.JOB_HELD
    pool.advance(10)
    assert pool.starts(waiting) == 0
    pool.release(waiting)
    assert pool.wait_for(waiting)["NumShadowStarts"] == pool.starts(waiting) == 1


@one_slot
def test_an_edit_reaches_it(simulated_pool, waiting):
    simulated_pool.schedd.edit([str(waiting)], "Args", '"7"')
    simulated_pool.schedd.edit([str(waiting)], "Arguments", '"7"')
    simulated_pool.wait_for(waiting)
    assert simulated_pool.stdout(waiting) == "7\n"


@one_slot
def test_it_does_not_start_after_a_hold_that_its_starter_never_heard_of(simulated_pool, sent_ahead):
    pool = simulated_pool
    *_, job = submit(pool, 0, 0, 2, 0)
    wait_until_it_has_arrived(pool, job, sent_ahead)
    pool.partition("submit", "worker1", one_way=True)
    pool.hold(job)
    pool.advance(10)
    pool.heal()
    pool.wait_for(job, Event.JOB_HELD)
    assert pool.starts(job) == 0


@pytest.mark.pool(NUM_CPUS=2)
def test_it_goes_to_the_slot_that_is_free_first(simulated_pool, sent_ahead):
    pool = simulated_pool
    *_, long, job = submit(pool, 0.3, 0, 0, 1000, 0)
    wait_until_it_has_arrived(pool, job, sent_ahead)
    pool.advance(0.35)
    assert (pool.status(job), pool.status(long)) == (JobStatus.COMPLETED, JobStatus.RUNNING)


@one_slot
def test_behind_a_long_job_it_returns_to_the_queue(simulated_pool, sent_ahead):
    pool = simulated_pool
    *_, long, job = submit(pool, 0, 0, 1000, 0)
    wait_until_it_has_arrived(pool, job, sent_ahead)
    pool.add_host("worker2")
    pool.wait_for(job, timeout=5)
    assert pool.status(long) is JobStatus.RUNNING


@one_slot
@pytest.mark.parametrize("victim", ["schedd", "shadow", "starter"])
@pytest.mark.parametrize("has_begun", [False, True])
def test_it_runs_once_whichever_daemon_dies(simulated_pool, waiting, victim, has_begun):
    pool = simulated_pool
    if has_begun:  # and the report of the job before has not reached the schedd
        pool.freeze("schedd")
        pool.advance(0.4)
    assert pool.starts(waiting) == has_begun
    pool.kill(victim)
    if has_begun and victim != "schedd":
        pool.thaw("schedd")
    pool.wait_for_empty_queue()
    for job in (waiting._replace(proc=2), waiting):
        assert pool.starts(job) == pool.ad(job)["NumJobStarts"] == 1 and pool.stdout(job)


@one_slot
def test_if_its_host_is_lost_it_runs_under_a_new_number(simulated_pool, waiting):
    simulated_pool.reboot("worker1")
    assert simulated_pool.wait_for(waiting)["NumShadowStarts"] == 2
    assert simulated_pool.starts(waiting) == 1


@pytest.mark.pool(NUM_CPUS=2)
@pytest.mark.parametrize("seed", range(2))
@pytest.mark.slow
def test_short_jobs_run_once_through_a_hail_of_faults(simulated_pool, sent_ahead, seed):
    pool, rng = simulated_pool, random.Random(seed)
    jobs = submit(pool, *rng.choices([0, 0.02, 0.1, 0.7], [10, 5, 3, 1], k=60))
    while pool.starts(jobs[-1]) == 0:
        pool.advance(rng.uniform(0.05, 0.4))
        fault = rng.choice(["schedd", "shadow", "starter", "RunJob", "RunEnded", "WithdrawNext"])
        if fault[0].isupper():
            pool.cut_at(fault, delivered=rng.random() < 0.5)
        elif pool._sim.processes(fault):
            pool.kill(fault)
    pool.wait_for_empty_queue()
    assert len(sent_ahead) > 5
    assert {(pool.starts(job), pool.ad(job)["NumJobStarts"]) for job in jobs} == {(1, 1)}


@one_slot
def test_its_trace_shows_how_long_it_ran(simulated_pool, sent_ahead):
    *_, job = submit(simulated_pool, 0, 0, 0.1, 0.2)
    simulated_pool.wait_for(job)
    assert job in sent_ahead
    assert simulated_pool.trace(job).time_spent["running"] == pytest.approx(0.2, abs=0.01)
