"""Submit commands whose whole effect is on timing or on the log."""

import pytest

from minicondor.htcondor import JobEventType as Event
from minicondor.htcondor import QueryOpt


def test_next_job_start_delay_spaces_the_starts(simulated_pool):
    jobs = simulated_pool.submit_many(3, executable="/bin/true", next_job_start_delay=30)
    ads = [simulated_pool.wait_for(job) for job in jobs]
    starts = sorted(ad["JobCurrentStartExecutingDate"] for ad in ads)
    assert [start - starts[0] for start in starts] == pytest.approx([0, 30, 60], abs=1)


@pytest.mark.parametrize(
    ("commands", "seconds"),
    [({}, 600), ({"kill_sig_timeout": 40}, 40), ({"want_graceful_removal": False}, 0)],
)
def test_how_long_a_stubborn_job_outlives_its_removal(simulated_pool, commands, seconds):
    pool = simulated_pool
    job = pool.submit(commands, executable=pool.script("job.sh", "trap '' TERM; sleep 9000"))
    pool.wait_for(job, Event.EXECUTE)
    began = pool.now()
    pool.remove(job)
    pool.wait_for(job, Event.JOB_ABORTED)
    assert pool.events(job)[-1].timestamp - began == pytest.approx(seconds, abs=2)


def test_both_kinds_of_notes_reach_the_submit_event(simulated_pool):
    notes = {"submit_event_notes": "first", "submit_event_user_notes": "second"}
    event = simulated_pool.events(simulated_pool.submit(notes, executable="/bin/true"))[0]
    assert (event["LogNotes"], event["UserNotes"]) == ("first", "second")


def test_the_totals_leave_out_the_scheduler_universe(simulated_pool):
    for universe in ("vanilla", "local", "scheduler"):
        simulated_pool.submit(executable="/bin/true", universe=universe, hold=True)
    (summary,) = simulated_pool.schedd.query(opts=QueryOpt.SummaryOnly)
    assert summary["AllusersHeld"] == 2


@pytest.mark.slow
def test_trivial_jobs_take_few_claims_and_longer_ones_fill_the_pool(simulated_pool):
    pool = simulated_pool
    pool.add_host("large", NUM_CPUS=60, MEMORY=60_000)
    quick = pool.submit_many(100, executable="/bin/true", transfer_executable=False)
    pool.wait_for_empty_queue()
    assert len({pool.ad(job)["LastPublicClaimId"] for job in quick}) < 16
    pool.submit_many(64, executable="/bin/sleep", arguments=100, transfer_executable=False)
    pool.advance(2)
    assert len(pool.schedd.query("NumJobStarts == 1", ["ProcId"])) == 64
