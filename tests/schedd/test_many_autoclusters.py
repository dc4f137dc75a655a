"""A submitter with more autoclusters than a negotiation cycle is shown."""

import pytest

from minicondor.daemons.schedd.claims.negotiation import Negotiation
from minicondor.htcondor import JobEventType as Event

KINDS = 450


@pytest.fixture
def cycles(monkeypatch):
    """How many demands each cycle was given."""
    sizes, demands = [], Negotiation._demands

    def counted(*arguments):
        found = list(demands(*arguments))
        sizes.append(sum(len(own) for _, own in found))
        return found

    monkeypatch.setattr(Negotiation, "_demands", counted)
    return sizes


def job(pool, seconds=1):
    return pool.script(f"sleep{seconds}.sh", f"sleep {seconds}")


def test_jobs_behind_many_that_no_slot_could_run_start_at_once(simulated_pool, cycles):
    pool = simulated_pool
    pool.submit_many(KINDS, executable=job(pool), request_memory="1000000 + $(Process)")
    pool.advance(2)
    cycles.clear()
    began, jobs = pool.now(), pool.submit_many(8, executable=job(pool, 0))
    pool.wait_for(jobs[-1])
    assert pool.now() - began < 1
    assert max(cycles) < KINDS / 2 and sum(cycles) < KINDS


@pytest.mark.slow
def test_a_small_job_fills_the_gap_that_many_large_ones_leave(simulated_pool):
    pool = simulated_pool
    pool.wait_for(pool.submit(executable=job(pool, 1000), request_cpus=3), Event.EXECUTE)
    cores = "ifThenElse($(Process) == 220, 1, 2)"
    jobs = pool.submit_many(
        KINDS, executable=job(pool), request_cpus=cores, request_disk="100 + $(Process)"
    )
    pool.wait_for(jobs[220], timeout=5)


def test_unlike_jobs_start_by_priority_even_after_a_restart(simulated_pool):
    pool = simulated_pool
    blocker = pool.submit(executable=job(pool, 1000), request_cpus=4)
    pool.wait_for(blocker, Event.EXECUTE)
    jobs = pool.submit_many(250, executable=job(pool, 100), priority="$(Process)")
    pool.kill("schedd")
    pool.remove(blocker)
    for each in jobs[-4:]:
        pool.wait_for(each, Event.EXECUTE, timeout=5)
    assert sum(map(pool.starts, jobs)) == 4


def test_a_job_that_no_slot_could_run_starts_when_its_host_returns(simulated_pool):
    pool = simulated_pool
    pool.shut_down("worker1", grace=1)
    pool.advance(2)
    memory = "ifThenElse($(Process) == 220, 1, 1000000 + $(Process))"
    jobs = pool.submit_many(KINDS, executable=job(pool), request_memory=memory)
    pool.advance(2)
    pool.up()
    pool.wait_for(jobs[220], timeout=3)
