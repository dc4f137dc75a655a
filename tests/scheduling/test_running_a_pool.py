"""Drains, hosts that are turned off, reservations and shutdowns, on a simulated pool."""

import pytest

from minicondor.analysis.results import Obstacle
from minicondor.eventlog.event_types import JobEventType as Event
from minicondor.model.jobs import JobStatus
from minicondor.wire.admin_commands import (
    AfterDrain,
    CancelDrain,
    CancelReservation,
    Drain,
    Pace,
    ReadKnobs,
    Reconfigure,
    Reserve,
    Restart,
    SetKnobs,
    TurnOff,
    TurnOn,
)
from minicondor.wire.message import Refused

HOUR = 3600


def running_daemons(pool, host):
    return sorted(pool._sim.machine(host).processes)


@pytest.mark.slow
def test_a_peaceful_drain_outlasts_any_job_and_a_restart(lab):
    pool = lab(NUM_CPUS=1)
    first, second = pool.sleepers("alice", 2, 10 * HOUR)
    pool.advance(5)
    pool.order(Drain(Pace.PEACEFUL, "new disks"), "slot1@worker1")
    assert pool.slots("State", "Activity") == [("Drained", "Retiring"), ("Claimed", "Retiring")]
    pool.kill("startd")
    pool.advance(5)
    assert pool.slots("Activity") == [("Retiring",), ("Retiring",)]
    pool.wait_for(first)
    pool.reboot("worker1")
    pool.advance(100)
    assert pool.slots("State", "Activity", "DrainReason") == [("Drained", "Idle", "new disks")]
    obstacle, text = pool.why(second)
    assert obstacle is Obstacle.DRAIN and "new disks" in text
    pool.order(CancelDrain(), "worker1")
    pool.wait_for(second, Event.EXECUTE, timeout=2)
    assert pool.starts(first) == 1


@pytest.mark.parametrize(
    ("pace", "lasts"), [(Pace.GRACEFUL, 300), (Pace.QUICK, 50), (Pace.FAST, 0)]
)
@pytest.mark.simulation
def test_other_drains_end_jobs_at_their_pace_and_may_resume(lab, pace, lasts):
    pool = lab(MAXJOBRETIREMENTTIME=300, MachineMaxVacateTime=50)
    job = pool.submit(executable=pool.script("stubborn.sh", "trap '' TERM; sleep 5000"))
    pool.wait_for(job, Event.EXECUTE)
    began = pool.now()
    pool.order(Drain(pace, resume=True), "worker1")
    pool.wait_for(job, Event.EXECUTE, times=2)
    (evicted,) = (event for event in pool.events(job) if event.type is Event.JOB_EVICTED)
    assert evicted.timestamp - began == pytest.approx(lasts, abs=2)


SETTABLE = {"ENABLE_RUNTIME_CONFIG": True, "SETTABLE_ATTRS_ADMINISTRATOR": "start, *_CPUS, SPOOL"}


@pytest.mark.parametrize("after", AfterDrain)
def test_a_drain_can_end_in_a_new_startd_or_in_none(lab, after):
    pool = lab(NUM_CPUS=1, **SETTABLE)
    first, second = pool.sleepers("alice", 2, 100)
    pool.advance(5)
    pool.order(SetKnobs("startd", {"NUM_CPUS": "3"}), "worker1")
    pool.order(Drain(Pace.PEACEFUL, after=after), "worker1")
    pool.kill("startd")
    pool.wait_for(first)
    if after is AfterDrain.EXIT:
        pool.advance(60)
        assert running_daemons(pool, "worker1") == ["master"] and pool.starts(second) == 0
        pool.order(TurnOn([]), "worker1")
    pool.wait_for(second, Event.EXECUTE, timeout=10)
    assert pool.slots("TotalCpus", "Draining")[0] == (1 if after is AfterDrain.EXIT else 3, None)
    pool.wait_for(second)
    assert pool.starts(first) == 1


@pytest.mark.parametrize("after", AfterDrain)
@pytest.mark.parametrize("seed", range(6))
def test_an_idle_startd_answers_before_it_stops(lab, after, seed):
    pool = lab(seed=seed)
    assert "0 slots are in use" in pool.order(Drain(after=after), "worker1").text


def test_a_runtime_knob_lasts_from_a_reconfig_to_a_restart(lab):
    pool = lab(START="Cpus > 0", **SETTABLE)

    def start(daemon="startd"):
        return pool.order(ReadKnobs(daemon), "worker1").knobs["START"]

    pool.order(SetKnobs("startd", {"Start": "$(START) && false"}), "worker1")
    assert start() == "Cpus > 0"
    for _ in range(2):
        pool.order(Reconfigure(), "worker1")
        assert (start(), start("master")) == ("Cpus > 0 && false", "Cpus > 0")
    job = pool.sleeper("alice", 1)
    pool.advance(30)
    assert pool.starts(job) == 0
    pool.order(Restart([]), "worker1")
    pool.wait_for(job)


def test_only_the_listed_knobs_can_be_set_and_only_to_good_values(lab):
    pool = lab(**SETTABLE, **{"MASTER.ENABLE_RUNTIME_CONFIG": False})
    for order, complaint in (
        (SetKnobs("master", {"START": "false"}), "ENABLE_RUNTIME_CONFIG off"),
        (SetKnobs("startd", {"START": "false"}, persistent=True), "ENABLE_PERSISTENT_CONFIG off"),
        (SetKnobs("startd", {"START": "false", "USER_JOB_WRAPPER": "/x"}), "not list USER_JOB"),
        (SetKnobs("startd", {"MASTER.NUM_CPUS": "1"}), "cannot name a knob"),
        (SetKnobs("startd", {"A = 1\nNUM_CPUS": "1"}), "cannot name a knob"),
        (SetKnobs("startd", {"START": "false &&"}), "not a ClassAd expression"),
        (SetKnobs("startd", {"MY_CPUS": "1\n@\\\nend\nUSER_JOB_WRAPPER @=end\n/x"}), "one line"),
        (SetKnobs("startd", {"MY_CPUS": "\0"}), "one line"),
        (SetKnobs("startd", {"SPOOL": "/elsewhere"}), "needs `minicondor restart`"),
        (SetKnobs("schedd", {"START": "false"}), "it runs no schedd"),
    ):
        with pytest.raises(Refused, match=complaint):
            pool.order(order, "worker1")
    pool.order(Reconfigure(), "worker1")
    pool.wait_for(pool.sleeper("alice", 1))


def test_a_reconfig_restarts_a_daemon_whose_change_another_restart_has_read(lab):
    pool = lab(ENABLE_RUNTIME_CONFIG=True, SETTABLE_ATTRS_ADMINISTRATOR="*")
    with pytest.raises(Refused, match="by identity, not by host"):  # it would lock everybody out
        pool.order(SetKnobs("collector", {"ALLOW_WRITE": "*.lab.example"}), "central")
    pool.order(SetKnobs("collector", {"CLASSAD_LIFETIME": "1000"}), "central")
    pool.order(Restart(["negotiator"]), "central")
    assert "collector" in pool.order(Reconfigure(), "central").started


def test_orders_need_an_administrator_and_a_host_that_exists(lab):
    pool = lab(workers=2)
    for order, host, complaint in (
        (Drain(), "wroker1", "did you mean worker1"),
        (Drain(), "submit", "no startd is running on submit"),
        (Drain(check="Cpus > 100"), "worker1", "is not true of slot1@worker1"),
        (TurnOff([]), "submit", "it runs no startd"),
        (TurnOff(["collector"]), "central", "minicondor down"),
    ):
        with pytest.raises(Refused, match=complaint):
            pool.order(order, host)
    pool.user = "mallory"
    with pytest.raises(Refused, match="ADMINISTRATOR"):
        pool.order(Drain(), "worker1")
    assert pool.slots("State") == [("Unclaimed",)] * 2


@pytest.mark.parametrize("layout", [{}, {"NUM_SLOTS": 1}])
@pytest.mark.simulation
def test_a_host_turned_off_peacefully_stays_listed_across_restarts(lab, layout):
    pool = lab(NUM_CPUS=1, CLASSAD_LIFETIME=1000, UPDATE_INTERVAL=400, **layout)
    first, second = pool.sleepers("alice", 2, HOUR)
    pool.advance(5)
    pool.order(TurnOff([], Pace.PEACEFUL, "new fans"), "worker1")
    when = pool.now()
    pool.kill("startd")
    pool.wait_for(first)
    for fault in (
        lambda: None,
        lambda: pool.reboot("worker1"),
        lambda: pool.power_off("worker1"),
        lambda: pool.reboot("central"),
    ):
        fault()
        pool.advance(1200)
        assert "startd" not in running_daemons(pool, "worker1")
        ((reason, author, time),) = pool.slots("OfflineReason", "OfflineAuthor", "OfflineTime")
        assert (reason, author.split("@")[0]) == ("new fans", "root")
        assert time == pytest.approx(when, abs=2)
    assert pool.why(second)[0] is Obstacle.OFFLINE
    pool.up("worker1")
    pool.advance(5)
    pool.order(TurnOn([]), "worker1")
    pool.wait_for(second, Event.EXECUTE, timeout=5)
    pool.power_off("worker1")
    pool.reboot("central")
    pool.advance(10)
    assert pool.slots("Offline") == [] and pool.starts(first) == 1


@pytest.mark.simulation
def test_a_schedd_turned_off_peacefully_sees_its_jobs_out(lab):
    pool = lab(NUM_CPUS=1)
    first, second = pool.sleepers("alice", 2, 100)
    pool.advance(5)
    pool.order(TurnOff(["schedd"], Pace.PEACEFUL), "submit")
    pool.advance(300)
    assert running_daemons(pool, "submit") == ["master"] and pool.starts(second) == 0
    pool.order(TurnOn([]), "submit")
    pool.wait_for(second)
    assert pool.starts(first) == 1


@pytest.mark.simulation
def test_jobs_run_on_through_a_restart_of_every_daemon(lab):
    pool = lab()
    job = pool.sleeper("alice", 100)
    pool.advance(5)
    before = {name: pool._sim.processes(name) for name in ("schedd", "startd", "collector")}
    for host in ("worker1", "submit", "central"):
        pool.order(Restart([]), host)
    pool.wait_for(job)
    assert pool.starts(job) == 1
    assert all(pool._sim.processes(name) != old for name, old in before.items())


@pytest.mark.slow
def test_a_reservation_is_kept(lab):
    pool = lab(workers=2, NUM_CPUS=3, MachineMaxVacateTime=60)
    start = int(pool.now()) + 2 * HOUR
    here = {"requirements": 'Machine == "worker1"'}
    stream = pool.sleepers("carol", 10, 1000, allowed_job_duration=1100, **here, request_cpus=2)
    pool.advance(5)
    pool.order(Reserve("r1", start, start + HOUR, ["alice"], "class"), "worker1")
    pool.reboot("worker2")
    pool.kill("startd", "worker1")
    pool.advance(5)
    too_long = pool.sleeper("bob", 10, allowed_job_duration=3 * HOUR, rank='Machine == "worker1"')
    assert "worker2" in pool.wait_for(too_long)["LastRemoteHost"]
    bound = pool.sleeper("bob", 10, allowed_execute_duration=3 * HOUR, **here)
    obstacle, text = pool.why(bound)
    assert obstacle is Obstacle.RESERVATION and "reserved for alice" in text
    pool.script("stubborn.sh", "trap '' TERM; sleep 9000")
    unbounded = pool.submit(executable="stubborn.sh", **here)

    pool.advance(start + 0.5 - pool.now())
    assert pool.running() == {} and pool.starts(unbounded) == 1
    assert all(Event.JOB_EVICTED not in pool.codes(job) for job in stream)
    pool.sleepers("alice", 3, HOUR / 2, **here)
    pool.advance(10)
    assert pool.running() == {"alice": 3}
    pool.advance(HOUR - 20)
    assert pool.running() == {}
    pool.wait_for(bound, timeout=60)
    assert pool.slots("Reservations")[0] == (None,)


@pytest.mark.simulation
def test_reservations_cannot_overlap_and_can_be_cancelled(lab):
    pool = lab()
    now = int(pool.now())
    job = pool.sleeper("alice", 1000)
    pool.advance(5)
    pool.order(Reserve("r1", now, now + HOUR), "worker1")
    pool.wait_for(job, Event.JOB_EVICTED, timeout=2)
    with pytest.raises(Refused, match="clashes with the reservation r1"):
        pool.order(Reserve("r2", now + 60, now + 2 * HOUR), "worker1")
    pool.order(CancelReservation("r1"), "worker1")
    pool.wait_for(job, JobStatus.RUNNING, timeout=2)


@pytest.mark.simulation
def test_a_host_stops_when_it_has_had_no_claim_for_a_while(lab):
    pool = lab(STARTD_NOCLAIM_SHUTDOWN=100)
    pool.wait_for(pool.sleeper("alice", 300))
    pool.advance(50)
    assert running_daemons(pool, "worker1") == ["master", "startd"]
    pool.advance(60)
    assert running_daemons(pool, "worker1") == []


@pytest.mark.parametrize(("daemon", "left"), [("STARTD", ["master"]), ("MASTER", [])])
@pytest.mark.simulation
def test_daemon_shutdown_stops_a_daemon_for_good(lab, daemon, left):
    pool = lab(workers=0)
    pool.add_host("spot", **{f"{daemon}.DAEMON_SHUTDOWN": "time() - DaemonStartTime > 100"})
    pool.advance(90)
    assert running_daemons(pool, "spot") == ["master", "startd"]
    pool.advance(100)
    assert running_daemons(pool, "spot") == left
