"""The history of runs, the limit on releases, `leave_in_queue`, and the slot constraint."""

import pytest

from minicondor.analysis.results import Obstacle
from minicondor.errors import MinicondorError
from minicondor.htcondor import JobAction, JobEventType, JobStatus


def runs(pool, **keywords):
    ads = pool.schedd.jobEpochHistory(**keywords)
    return [(ad["ClusterId"], ad["RunInstanceID"], ad.get("ExitCode")) for ad in ads]


def test_each_run_is_on_record_as_it_ended(lab, tmp_path):
    pool = lab(JOB_EPOCH_HISTORY_DIR=tmp_path, JOB_EPOCH_HISTORY=tmp_path / "all")
    job = pool.sleeper("ann", 100)
    pool.wait_for(job, JobEventType.EXECUTE)
    pool.evict(job)
    pool.wait_for(job, JobEventType.EXECUTE, times=2)
    assert runs(pool) == [(1, 0, None)]
    pool.wait_for_empty_queue(1000)
    pool.remove(pool.sleeper("ann", 1, hold=True))
    assert runs(pool) == [(1, 1, 0), (1, 0, None)]
    assert runs(pool, match=1) == runs(pool, since="RunInstanceID == 0") == [(1, 1, 0)]
    text = (tmp_path / "job.runs.1.0.ads").read_text()
    assert text == (tmp_path / "all").read_text()
    assert text.count("\n*** EPOCH ClusterId=1 ProcId=0 RunInstanceID=") == 2


def test_a_run_has_records_of_its_transfers(lab):
    pool = lab()
    pool.wait_for(pool.sleeper("ann", 1, should_transfer_files="YES"))

    def types(**keywords):
        ads = pool.schedd.jobEpochHistory(projection=["EpochAdType"], **keywords)
        return [ad["EpochAdType"] for ad in ads]

    assert types(ad_type="all") == ["EPOCH", "OUTPUT", "INPUT"]
    assert types(ad_type="input, Output") == types(ad_type=["transfer"]) == ["OUTPUT", "INPUT"]
    assert types(ad_type="transfer", match=1) == ["OUTPUT"]
    with pytest.raises(MinicondorError, match="only records of the types"):
        types(ad_type="STARTER")


def test_runs_are_dropped_with_the_history(lab):
    pool = lab(MAX_HISTORY_JOBS=2)
    for _ in range(3):
        pool.wait_for(pool.sleeper("ann", 1))
    assert runs(pool) == [(3, 0, 0), (2, 0, 0)]


def test_only_a_superuser_releases_past_the_limit(lab):
    pool = lab(SYSTEM_MAX_RELEASES=1)
    job = pool.sleeper("ann", 1, requirements=False)
    pool.user = "ann"
    pool.hold(job)
    pool.release(job)
    pool.hold(job)
    assert pool.schedd.act(JobAction.Release, [str(job)])["TotalLimitExceeded"] == 1
    with pytest.raises(MinicondorError, match="held"):
        pool.release(job)
    pool.user = "root"
    pool.release(job)
    assert pool.status(job) is JobStatus.IDLE


def test_the_limit_ends_a_loop_of_holds_and_releases(lab):
    pool = lab(SYSTEM_MAX_RELEASES=2, PERIODIC_EXPR_INTERVAL=5)
    job = pool.sleeper("ann", 1, on_exit_hold=True, periodic_release=True)
    pool.advance(200)
    assert (pool.status(job), pool.ad(job)["NumHolds"]) == (JobStatus.HELD, 3)


def test_leave_in_queue_keeps_a_completed_job_that_is_removed(lab):
    pool = lab()
    kept = pool.sleeper("ann", 1, leave_in_queue="Fetched =!= true")
    gone = pool.sleeper("ann", 1, leave_in_queue="JobStatus == 4")
    for job in (kept, gone):
        pool.wait_for(job)
        pool.remove(job)
    assert [(ad["ClusterId"], ad["JobStatus"]) for ad in pool.schedd.query()] == [(1, 3)]
    assert pool.status(gone) is JobStatus.COMPLETED
    assert "leave_in_queue = Fetched " in pool.why(kept)[1]
    pool.schedd.edit(1, "Fetched", True)
    assert not pool.schedd.query()
    assert pool.codes(kept) == [0, 1, 5]


def test_the_negotiator_uses_only_the_slots_that_it_is_told_to(lab):
    pool = lab(NUM_SLOTS=4, NEGOTIATOR_SLOT_CONSTRAINT="SlotID == 3")
    for job in pool.sleepers("ann", 2, 5):
        assert pool.wait_for(job)["LastRemoteHost"].startswith("slot3@")
    obstacle, text = pool.why(pool.sleeper("ann", 5, requirements="SlotID == 1"))
    assert obstacle is Obstacle.SLOT_CONSTRAINT and "SlotID == 3" in text
