"""Fair share, quotas and limits, on a simulated pool."""

import pytest

from minicondor.analysis.results import Obstacle
from minicondor.model.jobs import JobStatus
from minicondor.wire.admin_commands import AdjustAccount
from minicondor.wire.message import Refused

HOUR, DAY = 3600, 86400


@pytest.mark.simulation
def test_factors_1_and_2_converge_on_a_2_to_1_share_over_a_week(lab):
    pool = lab(NUM_CPUS=6, NEGOTIATOR_INTERVAL=HOUR)
    pool.sleepers("bob", 40, 12.2 * HOUR)
    pool.advance(60)
    for user, factor in (("alice", 1), ("bob", 2)):
        pool.order(AdjustAccount(user, factor=factor))
    pool.sleepers("alice", 70, 11.8 * HOUR)

    def usage():
        return [pool.account(user)["WeightedAccumulatedUsage"] for user in ("alice", "bob")]

    pool.advance(4 * DAY)
    before = usage()
    pool.advance(3 * DAY)
    alice, bob = (total - earlier for total, earlier in zip(usage(), before, strict=True))
    assert alice / bob == pytest.approx(2, rel=0.05)
    assert alice + bob == pytest.approx(6 * 3 * DAY, rel=0.02)


def test_a_newcomer_gets_slots_from_a_busy_user_whose_claims_would_last_for_ever(lab):
    pool = lab(CLAIM_WORKLIFE=-1)
    busy = pool.sleepers("busy", 100, 300)
    pool.advance(400)
    newcomer = pool.sleepers("new", 8, 3000)
    assert pool.why(newcomer[0])[0] is Obstacle.FAIR_SHARE
    pool.advance(300)
    assert pool.running() == {"busy": 2, "new": 2}
    assert max(map(pool.starts, busy)) == 1


@pytest.mark.simulation
def test_a_newcomer_takes_the_claim_that_falls_free_first(lab):
    pool = lab(CLAIM_WORKLIFE=-1)
    pool.sleepers("busy", 3, DAY)
    pool.sleepers("busy", 100, 20)
    pool.advance(30)
    pool.wait_for(pool.sleeper("new", 1), timeout=30)


@pytest.mark.simulation
def test_a_lone_user_keeps_reusing_its_claims(lab):
    pool = lab()
    pool.sleepers("alice", 40, 10)
    pool.sleeper("bob", 1, requirements="Memory > 99999")
    pool.wait_until(lambda: len(pool.schedd.history()) == 40)
    assert len({ad["LastPublicClaimId"] for ad in pool.schedd.history()}) == 4


@pytest.mark.parametrize(("user", "priority"), [("large", 0), ("small0", 5)])
def test_small_jobs_do_not_starve_a_large_one(lab, user, priority):
    pool = lab(CLAIM_WORKLIFE=-1)
    for number in range(4):
        pool.sleepers(f"small{number % 2}", 40, 31 + 7 * number)
        pool.advance(5)
    large = pool.sleeper(user, 10, request_cpus=4, priority=priority)
    pool.wait_for(large, timeout=150)
    pool.advance(5)
    assert sum(pool.running().values()) == 4


@pytest.mark.simulation
def test_only_one_host_is_emptied_for_a_large_job_and_only_while_it_waits(lab):
    pool = lab(workers=2, NUM_CPUS=2)
    pool.sleepers("small", 24, 1000)
    pool.advance(10)
    large = pool.sleeper("large", 10, request_cpus=2)
    pool.advance(100)
    assert len(pool.collector.query("Negotiator")[0]["SlotsKept"]) == 1
    pool.remove(large)
    pool.advance(100)
    assert pool.collector.query("Negotiator")[0]["SlotsKept"] == []


@pytest.mark.simulation
def test_accounts_survive_a_restart_and_fade_with_the_half_life(lab):
    pool = lab(PRIORITY_HALFLIFE=HOUR)
    pool.order(AdjustAccount("alice", factor=20))
    pool.sleepers("alice", 4, HOUR)
    pool.advance(HOUR / 2)
    pool.kill("negotiator")
    pool.advance(HOUR / 2 + 5)
    assert pool.account("alice")["RealPriority"] == pytest.approx(2.25, rel=0.01)
    pool.reboot("central")
    pool.advance(HOUR + 60)
    alice = pool.account("alice")
    assert alice["Priority"] == pytest.approx(20 * 2.25 / 2, rel=0.03)
    assert alice["WeightedAccumulatedUsage"] == pytest.approx(4 * HOUR, rel=0.01)


@pytest.mark.simulation
def test_a_nice_user_gets_only_what_nobody_wants(lab):
    pool = lab()
    pool.sleepers("alice", 20, 50, nice_user=True)
    pool.advance(5)
    assert pool.running() == {"alice": 4}
    pool.sleepers("bob", 3, 1000)
    pool.advance(100)
    assert pool.running() == {"alice": 1, "bob": 3}


@pytest.mark.simulation
def test_a_ceiling_caps_a_user_and_a_floor_serves_one_first(lab):
    pool = lab(NUM_CPUS=6)
    pool.order(AdjustAccount("alice", ceiling=1))
    pool.order(AdjustAccount("bob", factor=1e6, floor=2))
    alices = pool.sleepers("alice", 30, 50)
    assert pool.why(alices[-1])[0] is Obstacle.QUOTA
    pool.sleepers("bob", 50, 50)
    pool.sleepers("carol", 30, 50)
    pool.advance(120)
    assert pool.running() == {"alice": 1, "bob": 2, "carol": 3}
    with pytest.raises(Refused, match="a factor is a number from 1"):
        pool.order(AdjustAccount("bob", factor=0))


def test_groups_keep_to_their_quotas_and_win_back_lent_surplus(lab):
    pool = lab(
        NUM_CPUS=8,
        GROUP_NAMES="physics chemistry",
        GROUP_MEMBERS_physics="ann bob",
        GROUP_MEMBERS_chemistry="*",
        GROUP_QUOTA_physics=2,
        GROUP_QUOTA_DYNAMIC_chemistry=0.75,
        GROUP_ACCEPT_SURPLUS_chemistry=True,
        CLAIM_WORKLIFE=-1,
    )
    pool.sleepers("carol", 100, 50, accounting_group="chemistry", accounting_group_user="carol")
    pool.advance(5)
    assert pool.running() == {"carol": 8}
    jobs = pool.sleepers("ann", 100, 50, accounting_group="physics", accounting_group_user="ann")
    pool.advance(60)
    assert pool.running() == {"carol": 6, "ann": 2}
    obstacle, text = pool.why(jobs[-1])
    assert obstacle is Obstacle.QUOTA and "physics has a quota of 2" in text
    pool.sleepers("bob", 100, 50, accounting_group="physics", accounting_group_user="bob")
    pool.advance(60)
    assert pool.running() == {"carol": 6, "ann": 1, "bob": 1}


@pytest.mark.simulation
def test_a_concurrency_limit_is_kept_through_restarts_and_shared_between_users(lab):
    pool = lab(workers=2, LICENCE_LIMIT=2, CLAIM_WORKLIFE=-1)
    pool.sleepers("alice", 50, 40, concurrency_limits="licence")
    pool.advance(5)
    jobs = pool.sleepers("bob", 50, 40, concurrency_limits="licence")
    assert pool.why(jobs[0]) == (
        Obstacle.CONCURRENCY_LIMIT,
        "the concurrency limit licence is 2, of which 2 is in use, and the job needs 1",
    )
    for daemon in ("negotiator", "collector", "schedd", "startd"):
        pool.kill(daemon)
        for _ in range(5):
            pool.advance(3)
            assert sum(pool.running().values()) <= 2
    pool.advance(50)
    assert pool.running() == {"alice": 1, "bob": 1}


@pytest.mark.simulation
def test_a_slot_that_cannot_be_reached_does_not_trap_a_job(lab):
    pool = lab(workers=2)
    pool.partition("submit", "worker1")
    job = pool.sleeper("alice", 1, rank='Machine == "worker1"')
    assert "worker2" in pool.wait_for(job, timeout=60)["LastRemoteHost"]


@pytest.mark.simulation
def test_a_hung_schedd_holds_up_no_other_for_long(lab):
    pool = lab()
    pool.add_host("other", DAEMON_LIST="SCHEDD")
    pool.advance(2)
    pool.freeze("schedd", "other")
    pool.wait_for(pool.sleeper("alice", 1), timeout=15)
    pool.wait_for(pool.sleeper("bob", 100), JobStatus.RUNNING, timeout=1)
