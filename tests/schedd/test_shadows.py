"""Shadows that serve many claims."""

import os

import pytest

from minicondor.htcondor import JobEventType as Event


def sleepers(pool, count, seconds=300, **commands):
    program = pool.script("sleeper.sh", f"sleep {seconds}; echo done")
    jobs = pool.submit_many(count, executable=program, **commands)
    for job in jobs:
        pool.wait_for(job, Event.EXECUTE)
    return jobs


def shadows(pool):
    return {sent.sender for sent in pool.messages() if sent.type == "ShadowReady"}


@pytest.mark.parametrize(
    "expected",
    [
        pytest.param(count, marks=pytest.mark.pool(CLAIMS_PER_PROCESS=limit))
        for limit, count in {1: 4, 3: 2, 250: 1}.items()
    ],
)
def test_a_shadow_serves_at_most_claims_per_process(simulated_pool, expected):
    sleepers(simulated_pool, 4)
    assert len(shadows(simulated_pool)) == expected


@pytest.mark.parametrize("victim", ["shadow", "schedd"])
def test_a_death_under_many_claims_reruns_nothing(simulated_pool, victim):
    pool = simulated_pool
    jobs = sleepers(pool, 4)
    pool.kill(victim)
    pool.wait_for_empty_queue()
    assert {(pool.starts(job), pool.stdout(job)) for job in jobs} == {(1, "done\n")}


def test_claims_that_share_a_shadow_keep_their_leases(simulated_pool):
    jobs = sleepers(simulated_pool, 4, job_lease_duration=20)
    simulated_pool.wait_for_empty_queue()
    assert Event.JOB_DISCONNECTED not in {e.type for j in jobs for e in simulated_pool.events(j)}


def test_a_stalled_transfer_delays_no_other_job_of_the_same_shadow(pool):
    os.mkfifo(pool.folder / "fifo")
    transfers = {"should_transfer_files": "YES", "skip_filechecks": True}
    waiter = pool.script("waiter.sh", f"until [ -e {pool.folder}/go ]; do sleep 0.05; done")
    running = pool.submit(executable=waiter, **transfers)
    stalled = pool.submit(executable="/bin/echo", output="fifo", **transfers)
    pool.wait_until(lambda: pool.ad(stalled).get("TransferringOutput"))
    pool.wait_for(running, Event.EXECUTE)
    (shadow,) = pool.pids("shadow")

    # A job on a new claim starts only when its lease has been renewed through the shadow.
    other = pool.submit(executable=pool.script("other.sh", "echo through"), **transfers)
    pool.wait_for(other)
    assert pool.stdout(other) == "through\n" and pool.pids("shadow") == [shadow]

    # Only the shadow's death ends the stalled thread, and that costs no run.
    pool.remove(stalled)
    pool.wait_for(stalled, Event.JOB_ABORTED)
    pool.wait_until(lambda: shadow not in pool.pids("shadow"))
    (pool.folder / "go").touch()
    assert pool.wait_for(running)["NumJobStarts"] == 1


def test_claims_that_take_turns_to_reach_their_starters_all_get_there(simulated_pool, monkeypatch):
    monkeypatch.setattr("minicondor.daemons.schedd.claims.claim_manager.MAX_CONNECTING", 1)
    pool = simulated_pool
    jobs = sleepers(pool, 4)
    pool.kill("schedd")
    for job in jobs:
        pool.wait_for(job, Event.JOB_RECONNECTED, timeout=5)
    pool.wait_for_empty_queue()
    assert {pool.starts(job) for job in jobs} == {1}
