"""A class of one's own makes the negotiator's choices, in simulated and real pools."""

import os

import pytest

from minicondor.daemons.simulation import SimulatedPool
from minicondor.errors import MinicondorError
from minicondor.htcondor import AdType, JobEventType
from minicondor.testing import Pool

HIGHEST_BID = """
import os

class HighestBid:
    job_attributes = ["Bid"]

    def negotiate(self, pool):
        job = max(pool.waiting, key=lambda job: job.attributes["Bid"])
        if job.attributes["Bid"] == 13:
            sum(range(10**15))  # nothing can interrupt this
        if slots := pool.slots_for(job):
            print("chose", job.attributes["Bid"], "in", os.getpid())
            pool.start(job, slots[-1])
"""


def order_of_starts(pool, bids):
    jobs = pool.submit_many(
        [{"bid": bid} for bid in bids], {"+Bid": "$(bid)", "executable": "/bin/true"}
    )
    pool.wait_for(jobs)
    return [ad["Bid"] for ad in reversed(pool.schedd.history(match=len(jobs)))]


def policy_error(pool):
    return pool.wait_until(lambda: pool.collector.query(AdType.Negotiator)[0].text("PolicyError"))


@pytest.mark.slow
def test_one_file_serves_a_simulated_and_a_real_pool(tmp_path):
    (path := tmp_path / "bids.py").write_text(HIGHEST_BID)
    with SimulatedPool(policy=path, NUM_CPUS=1) as pool:
        assert order_of_starts(pool, [2, 9, 4]) == [9, 4, 2]
        pool.save(tmp_path / "run.json")
    with pytest.raises(MinicondorError, match="a replay runs no code"):
        SimulatedPool.load(tmp_path / "run.json")
    SimulatedPool.load(tmp_path / "run.json", policy=path).stop()

    with Pool(policy=path, NUM_CPUS=1, NEGOTIATOR_POLICY_TIMEOUT=3) as pool:
        assert order_of_starts(pool, [2, 9, 4]) == [9, 4, 2]
        pid = int(pool.logs("negotiator").split("chose 9 in ")[1].split()[0])
        assert order_of_starts(pool, [13]) == [13]
        assert "did not answer within 3 s" in policy_error(pool)
        with pytest.raises(ProcessLookupError):
            os.kill(pid, 0)


class Raises:
    def negotiate(self, pool):
        pool.start(pool.waiting[0], pool.slots[0])
        pool.start(pool.waiting[0], pool.slots[0])


class Hangs:
    def negotiate(self, pool):
        while True:
            pass


@pytest.mark.parametrize(
    ("policy", "error"),
    [
        (Raises, "IndexError at " + __file__),
        (Hangs, "did not answer within 0.5 s, at " + __file__),
        ("fifoo", "did you mean fifo"),
        ("/no/such.py", "No such file"),
    ],
)
def test_a_policy_that_fails_is_reported_and_stops_nothing(policy, error):
    with SimulatedPool(
        policy=policy, NEGOTIATOR_POLICY_TIMEOUT=0.5 if policy is Hangs else 60
    ) as pool:
        pool.wait_for(pool.submit(executable="/bin/true"))
        assert error in policy_error(pool) and error in pool.story()


class BobFirst:
    def negotiate(self, pool):
        for job in pool.waiting:
            if slots := pool.slots_for(job):
                pool.start(job, slots[0])
            elif job.submitter.name.startswith("bob") and (victims := pool.victims_for(job)):
                pool.preempt(job, max(victims, key=lambda claim: claim.ends))


@pytest.mark.pool(policy=BobFirst, NUM_CPUS=2)
def test_a_policy_chooses_whom_to_preempt(simulated_pool):
    pool = simulated_pool
    short, long = (
        pool.submit(executable="/bin/sleep", arguments=100, allowed_execute_duration=limit)
        for limit in (200, 900)
    )
    pool.advance(10)
    pool.user = "bob"
    pool.wait_for(pool.submit(executable="/bin/true"), timeout=30)
    pool.user = "root"
    pool.wait_for(long, JobEventType.JOB_EVICTED, timeout=1)
    assert [ad["NumJobStarts"] for ad in pool.wait_for([short, long])] == [1, 2]


@pytest.mark.pool(policy="fifo", workers=2, NUM_CPUS=2, LICENCE_LIMIT=1)
def test_requirements_and_limits_hold_whatever_the_policy(simulated_pool):
    pool = simulated_pool
    commands = {"executable": "/bin/sleep", "arguments": 50}
    pool.submit_many(3, commands, concurrency_limits="licence", requirements='Machine == "worker2"')
    pool.advance(10)
    assert [len(pool.hosts()[name]["jobs"]) for name in ("worker1", "worker2")] == [0, 1]
    pool.wait_for(pool.submit(commands), timeout=60)
    pool.wait_for_empty_queue()
