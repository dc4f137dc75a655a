"""Slot attributes that change while no claim comes or goes."""

import shutil
from types import SimpleNamespace

import pytest

from minicondor.daemons.simulation import SimulatedPool
from minicondor.htcondor import JobEventType as Event
from minicondor.model.jobs import JobStatus

GIB = 1 << 20


@pytest.fixture
def disk(monkeypatch):
    usage = SimpleNamespace(free=100 << 30)
    monkeypatch.setattr(shutil, "disk_usage", lambda folder: usage)
    return usage


def free(pool, name):
    pool.advance(10)
    return [slot[name] for slot in pool.collector.query(constraint='State == "Unclaimed"')]


def test_a_slot_offers_only_the_disk_that_there_is(disk):
    with SimulatedPool(DISK="") as pool:
        first = pool.submit(executable="/bin/sleep", arguments=900, request_disk="4GB")
        pool.wait_for(first, Event.EXECUTE)
        disk.free = 5 << 30
        job = pool.submit(executable="/bin/true", request_disk="2GB")
        assert free(pool, "Disk") == [pytest.approx(GIB, rel=0.01)]
        assert pool.status(job) == JobStatus.IDLE
        disk.free = 200 << 30
        pool.wait_for(job, timeout=20)
        assert free(pool, "Disk") == [pytest.approx(196 * GIB, rel=0.01)]


def test_static_slots_shrink_alike(disk):
    with SimulatedPool(DISK="", NUM_SLOTS=2) as pool:
        disk.free = 10 << 30
        assert free(pool, "Disk") == [5 * GIB, 5 * GIB]


def test_recent_job_starts_counts_twenty_minutes(simulated_pool):
    pool = simulated_pool
    pool.submit_many(12, executable="/bin/sleep", arguments=3)
    pool.wait_for_empty_queue()
    assert free(pool, "RecentJobStarts") == [12]
    pool.advance(60)
    (schedd,) = pool.collector.query("Scheduler")
    assert (schedd["RecentJobsStarted"], schedd["RecentJobsCompleted"]) == (12, 12)
    pool.advance(1200)
    assert free(pool, "RecentJobStarts") == [0]


def test_the_collectors_own_ad_has_the_pools_totals():
    with SimulatedPool(NUM_CPUS=3, NUM_SLOTS=3) as pool:
        pool.submit_many(2, executable="/bin/sleep", arguments=900)
        pool.submit(executable="/bin/true", requirements="false")
        pool.advance(60)
        (ad,) = pool.collector.query("Collector")
        assert (ad["RunningJobs"], ad["IdleJobs"]) == (2, 1)
        assert (ad["HostsTotal"], ad["HostsClaimed"], ad["HostsUnclaimed"]) == (3, 2, 1)
