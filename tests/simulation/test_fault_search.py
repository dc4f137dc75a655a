"""The systematic search finds planted bugs, and shrinks what it finds."""

import re
import time

import pytest

from minicondor.daemons.simulation import SimulatedPool, search
from minicondor.daemons.simulation.fault_search import Fault, FaultKind, FaultSearch, Point
from minicondor.daemons.simulation.planted_bugs import BUGS, planted
from minicondor.daemons.simulation.scenarios import SCENARIOS

SYMPTOMS = {
    "lease-not-checked": "began beside",
    "claim-not-saved": "began beside|for the queue to empty",
    "end-counted-twice": "impossible sequence: .* 005 .* 005",
}
CLAIMING = Point("RequestClaim", "submit/schedd", "worker1/startd")


def one_job(pool):
    pool.submit(executable="/bin/sleep", arguments=5)
    SCENARIOS["one-job"].finish(pool)


def test_every_bug_can_still_be_planted():
    assert set(BUGS) == set(SYMPTOMS)
    with planted(BUGS):
        pass


@pytest.mark.search
@pytest.mark.timeout(900)
@pytest.mark.parametrize("bug", BUGS)
def test_a_planted_bug_is_found_within_a_minute(bug, tmp_path):
    began = time.process_time()
    report = SCENARIOS["lease"].search(bugs=[bug], seconds=60, replay=tmp_path / "found.json")
    print(f"{bug}: {time.process_time() - began:.0f} s: {report}")
    assert report.failure and 1 <= len(report.failure.faults) <= 2
    assert re.search(SYMPTOMS[bug], report.failure.error)
    with SimulatedPool.load(report.failure.replay) as replay:
        assert len(replay.faults()) == len(report.failure.faults)


@pytest.mark.slow
def test_a_users_check_fails_at_the_fault_that_breaks_it(tmp_path):
    def starts_once(pool):
        assert pool.starts("1.0") == 1, "it ran again"

    kinds = [FaultKind.POWER_OFF_SENDER]
    report = search(one_job, starts_once, kinds=kinds, replay=tmp_path / "found.json")
    (fault,) = report.failure.faults
    assert fault.at.sender.startswith("worker1/") and "it ran again" in str(report)
    with SimulatedPool.load(tmp_path / "found.json") as replay:
        assert replay.starts("1.0") == 2 and "it ran again" in replay.note


@pytest.mark.search
@pytest.mark.timeout(900)
def test_pairs_follow_when_every_single_fault_has_passed(tmp_path):
    def check(pool):
        assert len(pool.faults()) < 2

    kinds = [FaultKind.POWER_OFF_SENDER]
    report = search(one_job, check, kinds=kinds, outage=1, replay=tmp_path / "found.json")
    assert report.runs[1] == report.singles > 10 and report.runs[2] >= 1
    assert len(report.failure.faults) == 2


def test_shrinking_keeps_only_the_faults_that_matter(tmp_path):
    def check(pool):
        assert not ("kill submit/schedd" in pool.story() and "lose RunJob" in pool.story())

    needed = [
        Fault(FaultKind.KILL_SENDER, CLAIMING),
        Fault(FaultKind.LOSE, Point("RunJob", "submit/schedd", "submit/shadow")),
    ]
    needless = Fault(FaultKind.LOSE, Point("RunEnded", "worker1/starter", "submit/shadow"))
    fault_search = FaultSearch(one_job, check, replay=tmp_path / "found.json")
    assert fault_search.shrink([*needed, needless]).faults == needed
    assert fault_search.shrink([needless]) is None
