"""No one job, slot, account or dead host keeps the pool from scheduling."""

import pytest

from minicondor.daemons.negotiator import job_matcher, recalls, slot_offers
from minicondor.wire.admin_commands import AdjustAccount
from minicondor.wire.message import Refused


@pytest.mark.parametrize(
    ("where", "name", "is_at_fault"),
    [
        (job_matcher.JobMatcher, "__init__", lambda self, index, job: job["Owner"] == "eve"),
        (job_matcher.JobMatcher, "_passes", lambda self, slot: "worker1" in slot["Name"]),
        (slot_offers, "resources_of", lambda slot: "worker1" in slot["Name"]),
        (recalls.Recalls, "_recall_for", lambda *_: True),
    ],
    ids=["job", "pair", "slot", "recall"],
)
def test_a_bug_on_one_job_or_slot_is_logged_and_the_rest_are_matched(
    lab, monkeypatch, where, name, is_at_fault
):
    works = getattr(where, name)
    monkeypatch.setattr(where, name, lambda *args: 1 / 0 if is_at_fault(*args) else works(*args))
    pool = lab(workers=2)
    pool.sleeper("eve", 1, request_cpus=99)
    job = pool.sleeper("ann", 1)
    pool.advance(10)
    assert pool.starts(job) == 1
    violations = pool._sim.timeline.violations
    assert violations and all("failed while matching" in each for each in violations)
    violations.clear()


@pytest.mark.parametrize("weight", ['real("inf")', "Cpus == 1 ? 1e308 : 1"])
def test_a_slot_whose_weight_is_no_number_is_passed_over(lab, weight):
    pool = lab(NUM_CPUS=1)
    pool.add_host("odd", NUM_CPUS=4, SLOT_WEIGHT=weight)
    pool.advance(1)
    pool.sleepers("ann", 3, 5)
    pool.sleepers("bob", 3, 5)
    pool.wait_for_empty_queue(timeout=60)
    assert "SlotWeight is" in pool.story()


def test_huge_concurrency_limits_stop_only_their_own_jobs(lab):
    pool = lab(NUM_CPUS=20, MEMORY=9999)
    with pytest.raises(Refused, match="ConcurrencyLimits may hold at most 1000"):
        pool.sleeper("eve", 1, concurrency_limits="x" * 2000)
    grown = {"MY.Half": f'"{"x" * 500_000}"'}
    grown["MY.ConcurrencyLimits"] = 'TARGET.Name =?= undefined ? "" : strcat(Half, Half)'
    pool.sleepers("eve", 20, 1, **grown)
    pool.wait_for(pool.sleeper("ann", 1), timeout=30)
    assert "ConcurrencyLimits is over" in pool.story()


def test_an_ad_cannot_be_grown_past_what_a_frame_carries(lab):
    pool = lab()
    job, bulk = pool.sleeper("ann", 1, hold=True), f'"{"x" * 900_000}"'
    with pytest.raises(Refused, match=r"job 1\.0 .* not changed: .* 8 MiB.* Bulk0"):
        for number in range(20):
            pool.schedd.edit(str(job), f"Bulk{number}", bulk)
    assert sum("Bulk" in name for name in pool.ad(job)) == 9
    with pytest.raises(Refused, match=r"nothing was queued: .* 8 MiB"):
        pool.sleeper("ann", 1, **{f"MY.Bulk{number}": bulk for number in range(10)})


@pytest.mark.slow
def test_only_the_latest_idle_accounts_are_kept(lab):
    pool = lab(MAX_IDLE_ACCOUNTS=1, PRIORITY_HALFLIFE=10)
    pool.order(AdjustAccount("adjusted", factor=5))
    for user in ("first", "second", "third"):
        pool.wait_for(pool.sleeper(user, 20))
    pool.sleeper("waiting", 1, request_cpus=99)
    pool.advance(700)
    pool.kill("negotiator")
    pool.advance(1)
    names = {ad["Name"].partition("@")[0] for ad in pool.collector.query("Accounting")}
    assert names == {"adjusted", "third", "waiting"}


@pytest.mark.pool(workers=2)
def test_a_silent_host_is_unlisted_soon_and_listed_again_when_it_answers(simulated_pool):
    def hosts():
        return [ad["Machine"] for ad in simulated_pool.collector.query("Machine")]

    simulated_pool.partition("worker1")
    simulated_pool.advance(81)
    assert hosts() == ["worker2"]
    simulated_pool.heal()
    simulated_pool.advance(400)
    assert hosts() == ["worker1", "worker2"]
    assert simulated_pool.story().count("unlisting a silent startd") == 1
