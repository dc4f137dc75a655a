"""A sample of `minicondor simulate`. `make simulate` plays two thousand."""

import pytest

from minicondor.daemons.simulation.scenario import play


@pytest.mark.parametrize(
    "seed", [*range(10), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(10, 36))]
)
def test_the_invariants_hold(seed):
    result = play(seed)
    assert not result.violations, f"minicondor simulate --seed {seed}"
    assert result.jobs
