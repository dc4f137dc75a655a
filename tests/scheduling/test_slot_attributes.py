"""What slots say of themselves, custom resources and their monitors, and `mc_drain -start`."""

import time

import pytest

from minicondor.classad import ClassAd, ExprTree, World, parseOne
from minicondor.daemons.startd.cron_ads import CronAd, CronAds, Metric
from minicondor.daemons.startd.inventory import read_inventory
from minicondor.daemons.startd.platform_attributes import clock_attributes, read_cpuinfo
from minicondor.errors import MinicondorError
from minicondor.htcondor import JobEventType, JobStatus
from minicondor.wire.admin_commands import Drain, Pace
from minicondor.wire.collector import QueryAds


def test_a_partitionable_slot_lists_its_children_when_asked(lab):
    pool = lab(NUM_CPUS=4, STARTD_JOB_ATTRS="Color, Name")
    assert pool.slots("ChildState") == [([],)]
    for user, cpus in (("ann", 1), ("bob", 2)):
        job = pool.sleeper(user, 100, request_cpus=cpus, **{"MY.Color": '"red"', "MY.Name": "1"})
        pool.wait_for(job, JobEventType.EXECUTE)
    pool.advance(2)
    (slot,) = pool.collector.query("Machine", "sum(ChildCpus) == 3", ["ChildRemoteUser"])
    assert [user.partition("@")[0] for user in slot["ChildRemoteUser"]] == ["ann", "bob"]
    whole, child, _ = pool.collector.peer.ads(
        QueryAds("Machine", direct=pool.slots("Machine")[0][0])
    )[0]
    assert whole["ChildActivity"] == ["Busy", "Busy"] and whole["DetectedCpus"] > 0
    assert whole["OpSysAndVer"] == f"{whole['OpSysName']}{whole['OpSysMajorVer']}"
    assert (child["Color"], child["Name"]) == ("red", whole["ChildName"][0])
    with pytest.raises(MinicondorError, match="no host named nowhere"):
        pool.collector.peer.ads(QueryAds("Machine", direct="nowhere"))


def test_policy_may_read_the_children(lab):
    pool = lab(NUM_CPUS=4, START="DynamicSlot =?= true || size(ChildState) < 2")
    pool.sleepers("ann", 4, 100)
    pool.advance(20)
    assert pool.running() == {"ann": 2}


def test_a_drain_runs_other_jobs_until_the_old_ones_end(lab):
    pool = lab(NUM_CPUS=3)
    pool.wait_for(old := pool.sleeper("ann", 100), JobEventType.EXECUTE)
    with pytest.raises(MinicondorError, match="cannot refer"):
        pool.order(Drain(start="START && Filler"))
    pool.order(Drain(Pace.PEACEFUL, start="Filler =?= true"))
    usual, filler = pool.sleeper("ann", 10), pool.sleeper("bob", 1000, **{"MY.Filler": True})
    pool.advance(50)
    assert [pool.status(job).name for job in (old, usual, filler)] == ["RUNNING", "IDLE", "RUNNING"]
    assert pool.slots("Activity", "AcceptedWhileDraining")[1:] == [
        ("Retiring", None),
        ("Busy", True),
    ]
    pool.advance(100)
    assert pool.status(old) is JobStatus.COMPLETED and pool.codes(filler) == [0, 1, 4]
    assert pool.slots("State", "Activity") == [("Drained", "Idle")]


def test_few_items_go_to_the_first_slots_and_offline_ones_to_none(lab):
    pool = lab(NUM_SLOTS=3, MACHINE_RESOURCE_Tapes="a b c", OFFLINE_MACHINE_RESOURCE_Tapes="b")
    found = pool.slots("AssignedTapes", "OfflineTapes", "DetectedTapes")
    assert found == [("a", "b", 3), ("c", "b", 3), (None, "b", 3)]


def test_an_inventory_gives_a_count_or_items_with_properties():
    assert read_inventory("Seats", parseOne("DetectedSeats = 4"))[0] == 4
    text = 'DetectedFPGAs = "f-0, f-1"\nCommon = [Gates = 9]\nf_1 = [Fast = true]\nDriver = 2'
    items, others = read_inventory("FPGAs", parseOne(text))
    assert list(map(dict, items)) == [
        {"Id": "f-0", "Gates": 9},
        {"Id": "f-1", "Gates": 9, "Fast": True},
    ]
    assert others == {"DetectedFPGAs": "f-0, f-1", "Driver": 2}
    with pytest.raises(MinicondorError, match="neither DetectedFPGAs"):
        read_inventory("FPGAs", ClassAd())


def test_a_job_is_charged_only_for_its_own_devices_and_time():
    clock = [0]
    ads = CronAds(World(lambda: clock[0], lambda: 0))
    slot = ClassAd({"AssignedX": "a,b"})

    def report(at, began, **readings):
        clock[0] = at
        for id, (seconds, peak) in readings.items():
            values = ClassAd({"UptimeXSeconds": seconds, "UptimeXMemoryPeakUsage": peak})
            test = ExprTree(f'stringListMember("{id}", AssignedX)')
            metrics = {"X": Metric.SUM, "XMemory": Metric.PEAK}
            ads.add(CronAd(id, values, test, metrics), [("claim", began, slot)])

    report(10, 0, a=(10, 70), b=(5, 20), c=(99, 999))
    assert ads.job_usage("claim", 0) == {"XUsage": 1.5, "XAverageUsage": 1.5, "XMemoryUsage": 70}
    assert ads.job_usage("claim", 10) == {}
    report(20, 10, a=(5, 30), b=(0, 10))
    assert ads.job_usage("claim", 10) == {"XUsage": 0.5, "XAverageUsage": 0.5, "XMemoryUsage": 30}
    ads.merge_into(slot)
    names = "UptimeXSeconds", "DeviceXAverageUsage", "DeviceXMemoryPeakUsage"
    assert [slot[name] for name in names] == [20, 1, 70]


def test_the_clock_is_the_hosts_own():
    now = 1_700_000_000
    ad, local = ClassAd(clock_attributes(now)), time.localtime(now)
    found = [ad.eval(name, world=World(lambda: now, float)) for name in ("ClockMin", "ClockDay")]
    assert found == [local.tm_hour * 60 + local.tm_min, (local.tm_wday + 1) % 7]


def test_the_processor_is_read_from_cpuinfo():
    flags = "cmov cx8 fpu fxsr lm mmx sse2 syscall cx16 lahf_lm popcnt sse4_1 sse4_2 ssse3 avx"
    found = read_cpuinfo(f"cpu family\t: 6\nmodel\t\t: 42\nmodel name\t: X\nflags\t\t: {flags}\n")
    assert (found["Microarch"], found["CpuModelNumber"], found["has_avx"]) == (
        "x86_64-v2",
        42,
        True,
    )
    assert "has_avx2" not in found
