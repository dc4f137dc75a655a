"""The `simulated_pool` fixture."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import pytest

from minicondor.testing.plugin import declared_settings

if TYPE_CHECKING:
    from .pool import SimulatedPool


@pytest.fixture
def simulated_pool(request: pytest.FixtureRequest, tmp_path: Path) -> Iterator["SimulatedPool"]:
    """minicondor's daemons on simulated hosts and a virtual clock. Broken invariants fail it."""
    from .pool import SimulatedPool

    with SimulatedPool(tmp_path, **declared_settings(request)) as pool:
        yield pool
        pool.check()
