"""The terms of a claim's lease, which both of its ends must agree on."""

from minicondor.classad import ClassAd
from minicondor.config import Config

SHORTEST_LEASE = 20.0
UNUSED_CLAIM_LEASE = 60.0
"""Seconds for which a claim that has been given no job yet keeps its slot."""
LEASE_MARGIN = 10.0
"""How much longer the schedd waits than the starter: time to find a hung starter and kill it."""


def lease_duration(job: ClassAd, config: Config) -> float:
    default = config.real("JOB_DEFAULT_LEASE_DURATION")
    return max(SHORTEST_LEASE, job.real("JobLeaseDuration", default))
