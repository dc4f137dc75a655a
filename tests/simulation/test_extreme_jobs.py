"""Whatever a job's ad holds, the daemons stay up, can start again, and serve the next job."""

import pytest

from minicondor.daemons.simulation import SimulatedPool
from minicondor.model.jobs import JobStatus

SLEEPER = {"executable": "/bin/sleep", "arguments": 3, "transfer_executable": False}
ENDLESS, LARGEST = float("inf"), 2**63 - 1


@pytest.mark.pool(RANK="TARGET.Merit", PERIODIC_EXPR_INTERVAL=1)
@pytest.mark.parametrize(
    ("names", "value"),
    [
        ("JobLeaseDuration", ENDLESS),
        ("EnteredCurrentStatus", ENDLESS),
        ("DeferralTime DeferralPrepTime", ENDLESS),
        ("CumulativeRemoteUserCpu BytesSent", ENDLESS),
        ("Merit", ENDLESS),
        ("NumJobMatches NumJobStarts NumJobCompletions", LARGEST),
    ],
)
def test_a_number_out_of_all_proportion_stops_nothing(simulated_pool, names, value):
    pool = simulated_pool
    pool.power_off("worker1")
    odd = pool.submit(SLEEPER)
    for name in names.split():
        pool.schedd.edit(str(odd), name, value)
    pool.up()
    pool.wait_for(odd, JobStatus.RUNNING, timeout=60)
    pool.advance(1)
    pool.kill("schedd")
    pool.kill("startd")
    pool.advance(5)
    pool.wait_for(pool.submit(SLEEPER), timeout=60)
    if "Deferral" not in names:
        pool.wait_for(odd, timeout=60)


@pytest.mark.simulation
@pytest.mark.pool(PERIODIC_EXPR_INTERVAL=1)
def test_many_jobs_may_each_take_the_others_with_them(simulated_pool):
    linked = {"MY.OtherJobRemoveRequirements": '"true"', "periodic_remove": "ProcId == 0"}
    jobs = simulated_pool.submit_many(400, SLEEPER | linked, hold=True)
    simulated_pool.wait_for_empty_queue(timeout=60)
    assert simulated_pool.status(jobs[-1]) is JobStatus.REMOVED


def test_ads_that_outgrow_one_message_together_are_sent_in_several(simulated_pool, monkeypatch):
    monkeypatch.setattr("minicondor.wire.exchange.MAX_PAYLOAD", 100_000)
    pool, bulk = simulated_pool, "x" * 40_000
    for name in "abc":
        pool.collector.advertise([{"Name": name, "Bulk": bulk}])
        pool.submit(SLEEPER, requirements=f'TARGET.Name == "{name}{bulk}"')
    pool.kill("negotiator")
    pool.wait_for(pool.submit(SLEEPER), timeout=60)
    assert len(pool.schedd.query()) == 3


@pytest.mark.parametrize("step", ["run_actions.substitute", "usage.charge"])
def test_a_bug_that_one_job_meets_holds_that_job_and_no_other(step, monkeypatch):
    def failing_once(*arguments):
        monkeypatch.undo()
        raise ZeroDivisionError

    monkeypatch.setattr(f"minicondor.daemons.schedd.state.{step}", failing_once)
    with SimulatedPool(NUM_CPUS=1) as pool:
        first, second = pool.submit_many(2, SLEEPER)
        pool.advance(30)
        assert "The schedd failed on this job" in pool.ad(first)["HoldReason"]
        assert pool.status(second) is JobStatus.COMPLETED
        assert pool.story().count("the schedd is running at") == 1
