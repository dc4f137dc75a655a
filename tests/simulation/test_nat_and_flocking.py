"""Hosts that can only dial out, and a second pool."""

import pytest

from minicondor.eventlog.event_types import JobEventType


def host_of(pool, job):
    return pool.wait_for(job)["LastRemoteHost"].partition("@")[2]


@pytest.mark.pool(nat=["submit", "worker1"])
@pytest.mark.parametrize("victim", ["collector", "startd", "schedd", "shadow"])
def test_a_job_behind_nat_outlives_each_link_of_its_tunnel(simulated_pool, victim):
    pool = simulated_pool
    job = pool.submit(executable="/bin/sleep", arguments=100)
    pool.wait_for(job, JobEventType.EXECUTE)
    assert any(sent.type == "DialOut" for sent in pool.messages())
    pool.kill(victim)
    pool.wait_for(job, JobEventType.JOB_RECONNECTED, timeout=60)
    pool.wait_for(job)
    assert pool.starts(job) == 1


@pytest.mark.pool(abroad=1, nat=["submit", "abroad1"], NUM_CPUS=1)
def test_only_what_cannot_run_at_home_flocks(simulated_pool):
    pool = simulated_pool
    for _ in range(3):
        assert host_of(pool, pool.submit(executable="/bin/sleep", arguments=20)) == "worker1"
    jobs = pool.submit_many(2, executable="/bin/sleep", arguments=100)
    assert [host_of(pool, job) for job in jobs] == ["worker1", "abroad1"]


@pytest.mark.pool(abroad=1)
def test_jobs_flock_while_their_own_central_manager_is_down(simulated_pool):
    simulated_pool.power_off("central")
    assert host_of(simulated_pool, simulated_pool.submit(executable="/bin/true")) == "abroad1"


@pytest.mark.pool(workers=0)
def test_a_slot_may_shorten_its_lease(simulated_pool):
    pool = simulated_pool
    pool.add_host("pilot", MaxJobLeaseDuration=60, STARTD_ATTRS="MaxJobLeaseDuration")
    job = pool.submit(executable="/bin/sleep", arguments=100)
    pool.wait_for(job, JobEventType.EXECUTE)
    pool.power_off("pilot")
    pool.add_host("other")
    assert pool.wait_for(job, timeout=200)["NumJobStarts"] == 2


@pytest.mark.pool(workers=0, abroad=1, STARTD_TAKES_GUESTS=False)
def test_a_host_may_turn_guests_away(simulated_pool):
    job = simulated_pool.submit(executable="/bin/true")
    simulated_pool.advance(30)
    assert "STARTD_TAKES_GUESTS is false" in simulated_pool.story()
    assert simulated_pool.starts(job) == 0
