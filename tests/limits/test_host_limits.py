"""A host that is short of something runs fewer jobs, says why, and fails none."""

import sys

import pytest

from minicondor.daemons.host.interface import Headroom, Resource
from minicondor.daemons.linux.headroom import measure_headroom
from minicondor.daemons.simulation.machine import Process
from minicondor.daemons.startd.host_limits import NEEDS


@pytest.mark.pool(workers=1, NUM_CPUS=12)
@pytest.mark.slow
def test_a_shortage_delays_jobs_and_is_named(simulated_pool, monkeypatch):
    pool, need = simulated_pool, NEEDS[Resource.PROCESSES]

    def running():
        return sum(family.is_running for family in pool._sim.machine("worker1").families)

    def headroom(process):
        free = need.reserve + int(need.per_claim * (3.5 - running()))
        return [Headroom(Resource.PROCESSES, free, "raise kernel.pid_max")]

    monkeypatch.setattr(Process, "headroom", headroom)
    pool.advance(1)
    jobs = pool.submit_many(8, executable="/bin/sleep", arguments=100)
    pool.advance(50)
    assert running() == 3
    (slot,) = pool.collector.query(constraint="PartitionableSlot")
    assert slot["JobLimitReason"] == "it is short of processes; raise kernel.pid_max"
    assert [pool.wait_for(job)["NumJobStarts"] for job in jobs] == [1] * 8
    pool.advance(120)
    assert not pool.collector.query(constraint="JobLimitReason =!= undefined")


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_every_kind_of_limit_is_measured():
    found = measure_headroom()
    assert {each.resource for each in found} == set(Resource)
    assert all(each.free > 0 for each in found)
