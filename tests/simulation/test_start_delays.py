"""A job that waits for its turn to start keeps nobody waiting, and can be removed."""

import pytest

from minicondor.model.jobs import JobStatus


def test_jobs_wait_out_next_job_start_delay_idle_and_without_slots(simulated_pool):
    pool = simulated_pool
    jobs = pool.submit_many(6, executable="/bin/true", next_job_start_delay=3600)
    pool.advance(60)
    assert [pool.status(job) for job in jobs] == [JobStatus.COMPLETED, *[JobStatus.IDLE] * 5]
    assert not pool.collector.query(constraint='State == "Claimed"')
    pool.wait_for(pool.submit(executable="/bin/true"), timeout=10)
    for job in jobs[1:]:
        pool.remove(job)
    pool.wait_for_empty_queue(timeout=10)


@pytest.mark.parametrize("universe", ["vanilla", "local"])
def test_the_delay_also_spaces_jobs_that_are_submitted_one_by_one(simulated_pool, universe):
    commands = {"executable": "/bin/true", "next_job_start_delay": 30, "universe": universe}
    ads = [simulated_pool.wait_for(simulated_pool.submit(commands)) for _ in range(2)]
    assert ads[1]["JobStartDate"] - ads[0]["JobStartDate"] == pytest.approx(31, abs=2)


@pytest.mark.pool(JOB_START_DELAY=3600)
def test_removal_ends_the_wait_for_job_start_delay(simulated_pool):
    pool = simulated_pool
    jobs = pool.submit_many(3, executable="/bin/true")
    pool.advance(60)
    for job in jobs:
        if pool.status(job) is not JobStatus.COMPLETED:
            pool.remove(job)
    pool.wait_for_empty_queue(timeout=10)
    assert sum(map(pool.starts, jobs)) == 1
