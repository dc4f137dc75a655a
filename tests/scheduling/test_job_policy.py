"""The schedd's policies, on a simulated pool."""

import pytest

from minicondor.analysis.results import Obstacle
from minicondor.errors import MinicondorError
from minicondor.eventlog.event_types import JobEventType as Event
from minicondor.model.jobs import HoldCode, JobStatus


def start_of(pool, job):
    return pool.wait_for(job)["JobCurrentStartExecutingDate"]


def test_a_deferred_job_takes_no_slot_early_and_starts_on_time_after_a_restart(lab):
    pool = lab()
    due = int(pool.now()) + 2000
    job = pool.sleeper("alice", 1, deferral_time=due, deferral_prep_time=100)
    assert pool.why(job)[0] is Obstacle.DEFERRED
    pool.kill("schedd")
    pool.advance(1850)
    assert pool.running() == {}
    assert start_of(pool, job) == due


@pytest.mark.simulation
def test_a_relative_deferral_counts_from_when_the_job_has_its_slot(lab):
    pool = lab()
    began = pool.now()
    job = pool.sleeper("alice", 1, deferral_time="time() + 900")
    assert start_of(pool, job) - began == pytest.approx(900, abs=2)


@pytest.mark.simulation
def test_a_job_that_misses_its_deferral_window_is_held(lab):
    pool = lab()
    due = int(pool.now()) - 100
    pool.wait_for(pool.sleeper("alice", 1, deferral_time=due, deferral_window=200))
    late = pool.wait_for(pool.sleeper("alice", 1, deferral_time=due), JobStatus.HELD)
    assert late["HoldReasonCode"] == HoldCode.MISSED_DEFERRED_EXECUTION_TIME


@pytest.mark.simulation
def test_jobs_start_in_bursts_of_job_start_count(lab):
    pool = lab(NUM_CPUS=6, JOB_START_COUNT=2, JOB_START_DELAY=20)
    starts = sorted(start_of(pool, job) for job in pool.sleepers("alice", 6, 100))
    assert [round((start - starts[0]) / 20) for start in starts] == [0, 0, 1, 1, 2, 2]


@pytest.mark.parametrize(("limit", "queued"), [({"max_idle": 3}, 5), ({"max_materialize": 3}, 3)])
@pytest.mark.simulation
def test_a_throttled_cluster_lets_its_jobs_in_as_there_is_room(lab, limit, queued):
    pool = lab(NUM_CPUS=2)
    pool.sleepers("alice", 9, 50, **limit)
    pool.advance(10)
    pool.kill("schedd")
    pool.advance(10)
    assert len(pool.schedd.query()) == queued
    pool.wait_for_empty_queue()
    assert len(pool.schedd.history()) == 9


@pytest.mark.simulation
def test_named_system_rules_have_their_own_reasons(lab):
    pool = lab(
        PERIODIC_EXPR_INTERVAL=5,
        SYSTEM_PERIODIC_HOLD_NAMES="Slow",
        SYSTEM_PERIODIC_HOLD_Slow="JobStatus == 2 && NumJobStarts == 1",
        SYSTEM_PERIODIC_HOLD_Slow_REASON='strcat("slow, ", Owner)',
        SYSTEM_PERIODIC_HOLD_Slow_SUBCODE=4,
        SYSTEM_PERIODIC_RELEASE="HoldReasonSubCode == 4",
    )
    job = pool.sleeper("alice", 30)
    pool.wait_for(job, Event.EXECUTE, times=2)
    ad = pool.wait_for(job)
    assert (ad["LastHoldReason"], ad["LastHoldReasonCode"]) == (
        "slow, alice",
        HoldCode.SYSTEM_POLICY,
    )


@pytest.mark.simulation
def test_the_systems_exit_rules_apply_to_every_job(lab):
    pool = lab(SYSTEM_ON_EXIT_REMOVE="NumJobStarts > 1", SYSTEM_ON_EXIT_HOLD='Owner == "bob"')
    assert pool.wait_for(pool.sleeper("alice", 1))["NumJobStarts"] == 2
    pool.wait_for(pool.sleeper("bob", 1), JobStatus.HELD)


def test_an_edit_reaches_the_policy_of_a_running_job_on_both_sides(lab):
    pool = lab(PERIODIC_EXPR_INTERVAL=5, PREEMPT="TARGET.Leave =?= true && NumShadowStarts == 1")
    spared, evicted = pool.sleepers("alice", 2, 200, allowed_execute_duration=100)
    pool.advance(10)
    pool.schedd.edit([str(spared)], "AllowedExecuteDuration", "300")
    pool.schedd.edit([str(evicted)], "Leave", "true")
    pool.wait_for(evicted, Event.JOB_EVICTED, timeout=10)
    pool.wait_for(spared)
    assert pool.ad(evicted)["HoldReasonCode"] == HoldCode.JOB_EXECUTE_EXCEEDED


@pytest.mark.simulation
def test_local_and_scheduler_jobs_need_no_slot_and_keep_to_their_limit(lab):
    pool = lab(workers=0, MAX_RUNNING_LOCAL_JOBS=1)
    jobs = [
        *pool.sleepers("al", 2, 50, universe="local"),
        pool.sleeper("al", 50, universe="scheduler"),
    ]
    assert pool.why(jobs[1])[0] is Obstacle.SCHEDD
    assert pool.running("JobUniverse") == {12: 1, 7: 1}
    pool.wait_for_empty_queue()


def test_what_a_transform_did_survives_a_restart_and_precedes_the_requirements(lab):
    pool = lab(
        JOB_TRANSFORM_NAMES="Rename",
        JOB_TRANSFORM_Rename="RENAME Lab Project",
        SUBMIT_REQUIREMENT_NAMES="Project",
        SUBMIT_REQUIREMENT_Project="TARGET.Project isnt undefined",
    )
    with pytest.raises(
        MinicondorError, match="does not meet the pool's SUBMIT_REQUIREMENT_Project"
    ):
        pool.sleeper("alice", 1)
    job = pool.sleeper("alice", 1, hold=True, **{"MY.Lab": '"x"'})
    pool.kill("schedd")
    assert (pool.ad(job)["Project"], pool.ad(job).text("Lab")) == ("x", None)
    assert len(pool.schedd.query()) == 1


@pytest.mark.simulation
def test_a_runaway_expression_is_never_tried_against_the_slots(lab):
    pool = lab()
    doubling = {f"MY.A{n}": f"A{n - 1} + A{n - 1}" for n in range(1, 41)}
    job = pool.sleeper("alice", 1, requirements="A40 < 0", **{"MY.A0": "Cpus"}, **doubling)
    assert "its Requirements takes too much work" in pool.why(job)[1]
    assert pool.collector.query("Negotiator")[0]["LastNegotiationCycleNumIdleJobs0"] == 0
