"""With a protection taken out, the simulator reports a broken invariant."""

import pytest

from minicondor.daemons.schedd.claims import claim_driver
from minicondor.daemons.service.database import Database
from minicondor.daemons.simulation import SimulatedPool
from minicondor.daemons.simulation.scenario import play
from minicondor.wire.runs import RunId

pytestmark = pytest.mark.simulation
SEEDS = range(1000)


def without_run_numbers(monkeypatch):
    monkeypatch.setattr(RunId, "__eq__", lambda a, b: isinstance(b, RunId) and a.job == b.job)
    monkeypatch.setattr(RunId, "__ne__", lambda a, b: not a == b)  # noqa: SIM201


def without_lease_margin(monkeypatch):
    monkeypatch.setattr(claim_driver, "LEASE_MARGIN", 0)


def without_commit_before_acknowledging(monkeypatch):
    async def propose(self, statements, on_commit=lambda: None):
        for sql, parameters in statements:
            self.write(sql, *parameters)
        if any("INTO reservations" in sql for sql, _ in statements):
            await self.saved()  # or no submission at all would get through
        on_commit()

    async def at_once(self, *logs):
        pass

    monkeypatch.setattr(Database, "propose", propose)
    monkeypatch.setattr("minicondor.daemons.schedd.store.job_logs.JobLogs.flushed", at_once)


@pytest.mark.timeout(1800)
@pytest.mark.parametrize(
    ("remove_protection", "symptom"),
    [
        (without_run_numbers, "a start that never happened"),
        (without_commit_before_acknowledging, "is lost"),
    ],
)
def test_some_seed_misses_the_protection(remove_protection, symptom, monkeypatch):
    remove_protection(monkeypatch)
    seed, violations = next((s, found) for s in SEEDS if (found := play(s).violations))
    print(f"{remove_protection.__name__}: seed {seed}: {violations[0].splitlines()[0]}")
    assert symptom in violations[0]
    monkeypatch.undo()
    assert not play(seed).violations


def test_a_hung_starter_misses_the_lease_margin(monkeypatch):
    """Random faults seldom line this up, so the fault is chosen and only the timing is seeded."""

    def hang_a_starter():
        with SimulatedPool(seed=0, workers=2, CLAIMS_PER_PROCESS=1) as pool:
            job = pool.submit(executable="/bin/sleep", arguments=500, job_lease_duration=20)
            pool.advance(5)
            pool.freeze("starter")
            pool.advance(60)
            assert pool.starts(job) == 2
            pool.check()

    hang_a_starter()
    without_lease_margin(monkeypatch)
    with pytest.raises(AssertionError, match="began beside"):
        hang_a_starter()
