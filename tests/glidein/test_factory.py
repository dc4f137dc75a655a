"""When the factory gives up a pilot's place in the cluster's queue."""

import time
from unittest.mock import Mock

import pytest

from minicondor.classad import ClassAd
from minicondor.tools.glidein.batch_systems import PilotJob, State
from minicondor.tools.glidein.factory import Factory, PilotLimits
from minicondor.tools.glidein.pilot_config import Allocation, PilotConfig

JOB = ClassAd({"RequestCpus": 1, "Requirements": True})
FREE_SLOT = ClassAd({"State": "Unclaimed", "Cpus": 1, "Requirements": True})


@pytest.mark.parametrize(
    ("free_slots", "cancelled"),
    [("1", 0), ("1110", 0), ("111011101110", 0), ("111111", 1), ("110111111", 1)],
)
def test_a_slot_that_seems_free_for_a_moment_cancels_no_pilot(monkeypatch, free_slots, cancelled):
    """One job is idle and one pilot pending. Each digit is what the collector says that second."""
    schedd, collector, batch = Mock(), Mock(), Mock()
    schedd.query.return_value = [JOB]
    batch.pilots.return_value = {f"{int(time.time()):x}abcdef": PilotJob("1", State.PENDING)}
    config = PilotConfig("", "", Allocation(1, 1024, 1024, 0, 3600), 60, {})
    factory = Factory(schedd, collector, "ada", batch, config, "", PilotLimits(1, 1, 0), print)
    for second, count in enumerate(free_slots):
        monkeypatch.setattr(time, "monotonic", lambda now=second: now)
        collector.query.return_value = [FREE_SLOT] * int(count)
        factory.adjust()
    assert batch.cancel.call_count == cancelled
