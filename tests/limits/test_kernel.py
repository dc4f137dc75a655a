"""What only a kernel with cgroup v2's controllers can show. Run as root: `make test-cgroups`.

Each pool gets a cgroup of its own, as systemd would delegate it. Waits are long, for emulators.
"""

import contextlib
import os
import subprocess
from pathlib import Path

import pytest

from minicondor.config.cgroup_limits import own_cgroups
from minicondor.eventlog.event_types import JobEventType as Event
from minicondor.model.jobs import JobStatus
from minicondor.testing import Pool

pytestmark = [pytest.mark.cgroup, pytest.mark.timeout(1500)]
ALL = "+memory +cpu +pids"


@contextlib.contextmanager
def delegated(name):
    place = own_cgroups().get("")
    top = Path(place.mount if place else "/nowhere")
    if os.geteuid() or not place or "memory" not in (top / "cgroup.subtree_control").read_text():
        pytest.fail("this needs root, and cgroup v2 with its memory controller enabled at the top")
    (cgroup := top / name).mkdir()
    try:
        yield cgroup
    finally:
        (cgroup / "cgroup.kill").write_text("1")
        while "populated 1" in (cgroup / "cgroup.events").read_text():
            os.sched_yield()
        for folder, _, _ in os.walk(cgroup, topdown=False):
            os.rmdir(folder)


@contextlib.contextmanager
def inside(cgroup):
    home = Path(own_cgroups()[""].path)
    (cgroup / "cgroup.procs").write_text("0")
    try:
        yield
    finally:
        (home / "cgroup.procs").write_text("0")


@pytest.fixture(scope="module")
def base():
    with delegated(f"minicondor-test.{os.getpid()}") as cgroup:
        (cgroup / "memory.max").write_text("1500M")
        yield cgroup


@pytest.fixture(scope="module")
def pool(base):
    knobs = {"MEMORY": "$(DETECTED_MEMORY)", "JOB_CPU_CAP": True, "JOB_SWAP_LIMIT": 0}
    with inside(base):
        pool = Pool(timeout=300, SINGULARITY="", **knobs)
    with pool:
        yield pool
        assert "BUG" not in pool.logs()
    assert [path.name for path in base.iterdir() if path.is_dir()] == ["minicondor.daemons"]


def leaf_of(pool, job):
    line = pool.wait_until(lambda: pool.stdout(job))
    return Path(own_cgroups()[""].mount + line.strip().removeprefix("0::"))


def kills(base):
    return int((base / "memory.events").read_text().partition("oom_kill")[2].split()[0])


def assert_held_for_memory(pool, job):
    ad = pool.wait_for(job, JobStatus.HELD)
    print(f"\n{job}: hold {ad['HoldReasonCode']}/{ad['HoldReasonSubCode']}: {ad['HoldReason']}")
    assert (ad["HoldReasonCode"], ad["HoldReasonSubCode"]) == (34, 102)
    assert ad["MemoryUsage"] >= 128


def test_the_slot_says_what_is_enforced_and_offers_no_more_than_its_own_cgroup(pool):
    (slot,) = pool.collector.query(constraint="PartitionableSlot")
    names = "JobTracking", "MemoryEnforcement", "CpuEnforcement", "TotalMemory"
    assert [slot[name] for name in names] == ["cgroup", "kernel", "cap", 1500]
    assert "CgroupObstacle" not in slot


def test_the_kernel_kills_a_hog(pool, base, hog):
    before = kills(base)
    job = pool.submit(executable=pool.script("hog", f"{hog(300)} & sleep 900"), request_memory=128)
    assert_held_for_memory(pool, job)
    assert kills(base) > before


def test_the_kernel_kills_a_hog_that_came_through_ssh_to_job(pool, base, running, hog):
    before, job = kills(base), running(pool, request_memory=128)
    assert pool.run("mc_ssh_to_job", job, hog(300), check=False).returncode
    assert_held_for_memory(pool, job)
    assert kills(base) > before


def test_a_short_peak_is_reported_and_cached_files_are_not_held_against_a_job(pool):
    script = "head -c 80M /dev/zero | tail -c 1G >/dev/null"
    job = pool.submit(executable=pool.script("peak", script))
    assert 80 <= pool.wait_for(job)["MemoryUsage"] < 100
    reader = pool.script("reader", "cat /usr/lib/*/lib*.so* 2>/dev/null | head -c 160M | wc -c")
    assert pool.wait_for(pool.submit(executable=reader, request_memory=128))["MemoryUsage"] < 60


def test_the_leaf_has_the_slots_limits_and_suspend_is_the_freezer(pool, running):
    job = running(pool, "grep ^0:: /proc/self/cgroup", request_cpus=2, request_memory=200)
    leaf = leaf_of(pool, job)
    names = "memory.max", "memory.swap.max", "cpu.weight", "cpu.max"
    values = [(leaf / name).read_text().strip() for name in names]
    assert values == [str(256 << 20), "0", "200", "200000 100000"]
    pool.run("mc_suspend", job)
    pool.wait_for(job, Event.JOB_SUSPENDED)
    pool.wait_until(lambda: "frozen 1" in (leaf / "cgroup.events").read_text())
    pool.remove(job)
    pool.wait_until(lambda: not leaf.exists())


def test_an_ordinary_user_gets_a_scope_from_systemd_and_limits_in_it(unprivileged, hog):
    """systemd-run is a stand-in, which moves its command into a cgroup that was delegated."""
    if os.path.exists("/run/systemd/system"):
        pytest.skip("systemd owns user.slice here")
    with delegated("user.slice") as top:
        (top / "cgroup.subtree_control").write_text(ALL)
        for name in ("session.scope", "run.scope"):
            (top / name).mkdir()
        subprocess.run(["chown", "-R", "1", top / "run.scope", top / "cgroup.procs"], check=True)
        (unprivileged.folder / "systemd-run").write_text(f"""#!/bin/sh
            until [ "$1" = -- ]; do echo "$1" >>{unprivileged.folder}/flags; shift; done; shift
            echo 0 >{top}/run.scope/cgroup.procs && exec "$@"
        """)
        (unprivileged.folder / "job").write_text(f"""#!/bin/sh
            cat /sys/fs/cgroup$(cut -d: -f3 /proc/self/cgroup)/pids.max; {hog(300)}
        """)
        (unprivileged.folder / "loginctl").write_text("#!/bin/sh\necho Linger=yes\n")
        for name in ("systemd-run", "loginctl", "job"):
            (unprivileged.folder / name).chmod(0o755)
        script = """
            PATH=$PWD:$PATH minicondor up --set JOB_PROCESS_LIMIT=20 >&2
            mc_submit executable=job request_memory=128 output=out log=log -queue 1 >&2
            until grep -qE '^0(12|05)' log; do sleep 1; done
            mc_status -const PartitionableSlot -af MemoryEnforcement ProcessEnforcement
            mc_q -af HoldReasonCode; cat out; sort -u flags | grep -E 'user|scope|Delegate'
            minicondor down >&2
        """
        result = unprivileged.run(script, top / "session.scope")
    expected = "kernel kernel 34 20 --property=Delegate=yes --scope --user"
    assert result.stdout.split() == expected.split(), result.stderr
