"""The startd's state machine and preemption, on a simulated pool."""

import pytest

from minicondor.eventlog.event_types import JobEventType as Event
from minicondor.macros.source import SourceLocation
from minicondor.model.jobs import HoldCode, JobStatus
from minicondor.wire.admin_commands import AdjustAccount, Reconfigure

pytestmark = pytest.mark.simulation
VIP = {"NUM_CPUS": 1, "RANK": 'TARGET.Owner == "vip"'}
STATIC = {"NUM_SLOTS": 1}
RUNS_FOR = "time() - JobStart"


def phase(pool):
    return pool.slots("State", "Activity")[-1]


def stubborn(pool, user="alice", **commands):
    pool.script("stubborn.sh", "trap '' TERM; sleep 5000")
    pool.user = user
    job = pool.submit(executable="stubborn.sh", **commands)
    pool.user = "root"
    pool.wait_for(job, Event.EXECUTE)
    return job


def ran_for(pool, job):
    times = {event.type: event.timestamp for event in reversed(pool.events(job))}
    return times[Event.JOB_EVICTED] - times[Event.EXECUTE]


@pytest.mark.parametrize("layout", [{}, STATIC])
def test_a_machine_evicts_for_a_job_that_it_ranks_higher(lab, layout):
    pool = lab(**VIP, **layout)
    plain = pool.sleeper("alice", 1000)
    pool.wait_for(plain, Event.EXECUTE)
    pool.sleeper("bob", 1000)
    vip = pool.sleeper("vip", 10)
    # The job's next start clears the reason.
    assert "ranks higher" in pool.wait_for(plain, Event.JOB_EVICTED, timeout=5)["VacateReason"]
    pool.wait_for(vip, timeout=15)


def test_retirement_time_protects_a_job_which_may_only_shorten_it(lab):
    pool = lab(**VIP, MAXJOBRETIREMENTTIME=500, MachineMaxVacateTime=100)
    for own, expected in ((9000, 500), (200, 200)):
        plain = stubborn(pool, max_job_retirement_time=own)
        pool.wait_for(pool.sleeper("vip", 1))
        assert ran_for(pool, plain) == pytest.approx(expected, abs=3)
        pool.remove(plain)


def test_a_retiring_job_is_reprieved_if_the_better_match_goes_away(lab):
    pool = lab(**VIP, MAXJOBRETIREMENTTIME=3000, NEGOTIATOR_CONSIDER_EARLY_PREEMPTION=True)
    plain = pool.sleeper("alice", 4000)
    pool.advance(5)
    vip = pool.sleeper("vip", 1)
    pool.advance(5)
    assert phase(pool) == ("Claimed", "Retiring")
    pool.remove(vip)
    pool.advance(5)
    assert phase(pool) == ("Claimed", "Busy")
    pool.wait_for(plain)
    assert pool.starts(plain) == 1


@pytest.mark.parametrize(
    ("requirements", "expected"),
    [
        ("false", {"hog": 4}),
        ("RemoteUserPrio > 100 * SubmitterUserPrio", {"hog": 4}),
        ("RemoteUserPrio > 1.2 * SubmitterUserPrio", {"hog": 1, "new": 3}),
    ],
)
def test_a_better_priority_preempts_if_allowed_and_only_up_to_its_share(
    lab, requirements, expected
):
    pool = lab(PREEMPTION_REQUIREMENTS=requirements)
    pool.order(AdjustAccount("hog", priority=1.5))
    hogs = pool.sleepers("hog", 4, 5000)
    pool.advance(10)
    pool.sleepers("new", 10, 5000)
    pool.advance(200)
    assert pool.running() == expected
    assert max(map(pool.starts, hogs)) == 1


def test_preemption_can_be_switched_off(lab):
    pool = lab(**VIP, NEGOTIATOR_CONSIDER_PREEMPTION=False)
    pool.wait_for(pool.sleeper("alice", 1000), Event.EXECUTE)
    pool.sleeper("vip", 10)
    pool.advance(100)
    assert pool.running() == {"alice": 1}


def test_a_job_is_suspended_and_continued_by_policy_even_across_a_restart(lab):
    window = f"{RUNS_FOR} > 20 && {RUNS_FOR} < 60"
    pool = lab(WANT_SUSPEND=True, SUSPEND=window, CONTINUE=f"!({window})")
    job = pool.sleeper("alice", 100)
    pool.advance(30)
    assert phase(pool) == ("Claimed", "Suspended")
    pool.kill("startd")
    pool.advance(10)
    assert pool.status(job) is JobStatus.SUSPENDED
    assert pool.wait_for(job)["CumulativeSuspensionTime"] == pytest.approx(40, abs=6)
    assert pool.codes(job) == [0, 1, 10, 11, 5]


@pytest.mark.parametrize(
    ("knobs", "lasts"),
    [
        ({}, 130),
        ({"WANT_VACATE": False}, 30),
        ({"KILL": "time() - EnteredCurrentActivity >= 20"}, 50),
        ({"MAXJOBRETIREMENTTIME": 400}, 400),
    ],
)
def test_preempt_vacates_and_then_kills(lab, knobs, lasts):
    pool = lab(PREEMPT=f"{RUNS_FOR} >= 30", MachineMaxVacateTime=100, POLLING_INTERVAL=1, **knobs)
    job = stubborn(pool)
    pool.wait_for(job, Event.JOB_EVICTED)
    assert ran_for(pool, job) == pytest.approx(lasts, abs=3)


def test_an_eviction_carries_on_under_a_new_startd(lab):
    pool = lab(PREEMPT=f"{RUNS_FOR} >= 10 && {RUNS_FOR} < 20", MachineMaxVacateTime=100)
    job = stubborn(pool)
    pool.advance(30)
    pool.kill("startd")
    pool.advance(10)
    assert phase(pool) == ("Preempting", "Vacating")
    pool.wait_for(job, Event.JOB_EVICTED, timeout=100)


def test_want_hold_holds_the_job_with_the_machines_reason(lab):
    pool = lab(
        PREEMPT=f"{RUNS_FOR} > 10", WANT_HOLD=True, WANT_HOLD_REASON='"slow"', WANT_HOLD_SUBCODE=7
    )
    ad = pool.wait_for(pool.sleeper("alice", 100), JobStatus.HELD)
    assert (ad["HoldReasonCode"], ad["HoldReasonSubCode"]) == (HoldCode.STARTD_HELD_JOB, 7)
    assert "slow" in ad["HoldReason"]


def test_a_slot_is_its_owners_while_is_owner_holds(lab):
    pool = lab(IS_OWNER="time() - DaemonStartTime < 100", **STATIC)
    job = pool.sleeper("alice", 1)
    assert pool.why(job)[0] == "owner" and phase(pool) == ("Owner", "Idle")
    pool.advance(90)
    assert pool.status(job) is JobStatus.IDLE
    pool.wait_for(job, timeout=20)


def test_a_claim_takes_no_further_job_under_a_start_that_has_changed(lab):
    pool = lab(NUM_CPUS=2, CLAIM_WORKLIFE=-1)
    jobs = pool.sleepers("alice", 6, 100)
    pool.advance(10)
    macros = pool._sim.machine("worker1").config.macros
    for knob, value in (("START", "TARGET.ProcId == 5"), ("NUM_SLOTS", "2")):
        macros.define(knob, value, SourceLocation("the test"))
    pool.order(Reconfigure(), "worker1")
    assert "_" not in pool.wait_for(jobs[5])["LastRemoteHost"]
    assert [pool.starts(job) for job in jobs] == [1, 1, 0, 0, 0, 1]
