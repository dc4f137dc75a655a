"""The duration of a claim's lease, which both of its ends must agree on."""

from minicondor.classad import ClassAd
from minicondor.config import Config
from minicondor.model.numbers import clamp

MIN_LEASE_DURATION = 20.0
UNUSED_CLAIM_LEASE = 60.0
"""Seconds for which a claim that has been given no job yet keeps its slot."""
LEASE_MARGIN = 10.0
"""How much longer the schedd waits than the starter: time to find a hung starter and kill it."""
WATCHDOG_GRACE = 2.0
"""Seconds of that margin in which a starter may end by itself, before its watchdog kills it."""


def lease_duration(job: ClassAd, config: Config, slot: ClassAd) -> float:
    """A slot that may vanish without notice, such as a pilot's, can keep its leases short."""
    default = config.real("JOB_DEFAULT_LEASE_DURATION")
    wanted = clamp(job.real("JobLeaseDuration", default))
    return max(MIN_LEASE_DURATION, min(wanted, slot.real("MaxJobLeaseDuration", wanted)))
