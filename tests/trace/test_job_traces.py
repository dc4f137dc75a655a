"""Jobs' stories on simulated hosts, which share no files."""

import pytest

from minicondor.errors import MinicondorError
from minicondor.htcondor import JobEventType, JobStatus
from minicondor.wire.trace import Events, Latest, OfJob, ReadTrace


def told(story):
    return [(step.sender, step.name, step.receiver) for step in story.steps]


def assert_in_order(story, *wanted):
    rest = iter(told(story))
    for step in wanted:
        assert step in rest, f"{step} is missing or out of order in\n{story}"


@pytest.mark.pool(CLAIMS_PER_PROCESS=1)
def test_a_story_crosses_every_daemon_and_host(simulated_pool):
    pool = simulated_pool
    job = pool.submit(executable="/bin/sleep", arguments=60, should_transfer_files="YES")
    pool.wait_for(job)
    pool.advance(5)
    story = pool.trace(job)
    assert_in_order(
        story,
        ("tool", "Submit", "schedd"),
        ("schedd", "000 submitted", None),
        ("schedd", "Advertise", "collector"),
        ("collector", "Changes", "negotiator"),
        ("negotiator", "Matches", "schedd"),
        ("schedd", "RequestClaim", "startd"),
        ("startd", "Unclaimed/Idle → Claimed/Idle", None),
        ("schedd", "Idle → Running", None),
        ("schedd", "spawns", "shadow"),
        ("startd", "spawns", "starter"),
        ("shadow", "RunJob", "starter"),
        ("starter", "FetchInputs", "shadow"),
        ("starter", "001 executing", None),
        ("startd", "Claimed/Idle → Claimed/Busy", None),
        ("starter", "DeliverOutputs", "shadow"),
        ("shadow", "RunEnded", "schedd"),
        ("schedd", "Running → Completed", None),
        ("shadow", "ReleaseClaim", "starter"),
        ("starter", "exits", None),
    )
    details = {step.name: step.detail for step in story.steps}
    assert (details["Matches"], details["ClaimGranted"]) == ("slot1@worker1", "slot1_1@worker1")
    assert details["RunEnded"] == "exit code 0"
    assert not story.notes
    assert not [step for step in story.steps if step.name == "dies"]
    assert [step.time for step in story.steps] == sorted(step.time for step in story.steps)
    assert list(story.time_spent) == ["waiting", "matching", "input", "running", "output"]
    assert story.time_spent["running"] == pytest.approx(60, abs=0.1)
    assert all(story.time_spent.values())


@pytest.mark.pool(NUM_CPUS=1)
def test_jobs_that_share_a_claim_keep_their_own_stories(simulated_pool):
    first, second = simulated_pool.submit_many(2, executable="/bin/sleep", arguments=100)
    simulated_pool.wait_for_empty_queue()
    simulated_pool.advance(5)
    names = [[step.name for step in simulated_pool.trace(job).steps] for job in (first, second)]
    assert [each.count("RunJob") for each in names] == [2, 2]
    assert [each.count("000 submitted") for each in names] == [1, 1]
    assert ["RequestClaim" in each for each in names] == [True, False]
    assert ["ReleaseClaim" in each for each in names] == [False, True]
    assert simulated_pool.trace(second).time_spent["waiting"] == pytest.approx(100, abs=1)


@pytest.mark.parametrize("daemon", ["schedd", "startd", "starter"])
def test_a_daemons_death_and_its_successor_are_told(simulated_pool, daemon):
    job = simulated_pool.submit(executable="/bin/sleep", arguments=100)
    simulated_pool.wait_for(job, JobEventType.EXECUTE)
    simulated_pool.kill(daemon)
    simulated_pool.wait_for(job)
    parent = "startd" if daemon == "starter" else "master"
    assert_in_order(simulated_pool.trace(job), (daemon, "dies", None), (parent, "spawns", daemon))


def test_a_host_that_is_gone_is_named_and_the_rest_is_told(simulated_pool):
    job = simulated_pool.submit(executable="/bin/true")
    simulated_pool.wait_for(job)
    simulated_pool.power_off("worker1")
    story = simulated_pool.trace(job)
    assert ["worker1" in note for note in story.notes] == [True]
    assert_in_order(story, ("starter", "001 executing", None), ("starter", "RunEnded", "shadow"))


def test_a_users_orders_are_told_to_their_job_alone(simulated_pool):
    pool = simulated_pool
    job, other = pool.submit_many(2, executable="/bin/true", requirements="false")
    pool.advance(10)
    pool.hold(job)
    pool.advance(30)
    pool.release(job)
    pool.wait_for(job, JobStatus.IDLE)
    story = pool.trace(job)
    assert [s.detail for s in story.steps if s.name == "ActOnJobs"] == ["hold", "release"]
    assert story.time_spent["held"] == pytest.approx(30, abs=1)
    assert story.time_spent["waiting"] == pytest.approx(10, abs=1)
    assert "ActOnJobs" not in str(pool.trace(other))


def test_a_local_jobs_starter_is_the_schedds(simulated_pool):
    job = simulated_pool.submit(executable="/bin/true", universe="local")
    simulated_pool.wait_for(job)
    story = simulated_pool.trace(job)
    assert ("schedd", "spawns", "starter") in told(story)
    assert "startd" not in story.lanes


@pytest.mark.pool(JOB_DEFAULT_LEASE_DURATION=30, STARTER_UPDATE_INTERVAL=1000)
@pytest.mark.slow
def test_a_long_story_is_bounded_and_keeps_both_its_ends(simulated_pool):
    job = simulated_pool.submit(executable="/bin/sleep", arguments=5500)
    simulated_pool.wait_for(job)
    story = simulated_pool.trace(job)
    assert len(story.steps) < 2100 and "middle" in story.notes[0]
    assert len(str(story).splitlines()) < 150
    assert "000 submitted" in str(story) and "005 terminated" in str(story)


@pytest.mark.pool(MAX_TRACE_LOG=100_000)
def test_old_jobs_make_way_for_new_ones(simulated_pool):
    jobs = simulated_pool.submit_many(60, executable="/bin/true")
    simulated_pool.wait_for_empty_queue()
    with pytest.raises(MinicondorError, match="no longer holds job"):
        simulated_pool.trace(jobs[0])
    assert "beginning is lost" in simulated_pool.trace(jobs[-1]).notes[0]


@pytest.mark.pool(MAX_TRACE_LOG=0)
def test_the_trace_can_be_turned_off(simulated_pool):
    job = simulated_pool.submit(executable="/bin/true")
    simulated_pool.wait_for(job)
    with pytest.raises(MinicondorError, match="MAX_TRACE_LOG is 0"):
        simulated_pool.trace(job)


def test_the_trace_shows_nobody_anothers_job(simulated_pool):
    pool, jobs = simulated_pool, {}
    for user in ("ada", "grace"):
        pool.user = user
        private = {"MY.Plan": f'"{pool.user}-plan"', "submit_event_notes": f"{pool.user}-plan"}
        jobs[pool.user] = pool.submit(executable="/bin/sleep", arguments=5, **private)
    pool.wait_for_empty_queue()
    own, others = pool.trace(jobs["grace"]), pool.trace(jobs["ada"])
    assert "grace-plan" in repr(own) and "ada-plan" not in repr(own) and not own.notes
    assert "RunJob" in str(others) and "another user's" in others.notes[0]
    for peer, host in ((pool.schedd.peer, None), (pool.collector.peer, "submit")):
        for wanted in (OfJob(jobs["ada"]), Events({}), Latest({})):
            seen = peer.call(ReadTrace(wanted, host))
            assert seen.steps and "ada-plan" not in repr(seen)
