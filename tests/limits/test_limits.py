"""Limits on any machine: with a cgroup if there is one, and by the process tree alone."""

import re
import sys

import psutil
import pytest

from minicondor.daemons.linux.jobs.cgroups import Cgroup
from minicondor.daemons.linux.jobs.usage import cgroup_usage
from minicondor.eventlog.event_types import JobEventType as Event
from minicondor.model.jobs import JobStatus
from minicondor.testing import Pool


@pytest.fixture(scope="module", params=["minicondor", ""], ids=["as found", "no cgroups"])
def pool(request):
    knobs = {"STARTD_ENFORCE_DISK_LIMITS": True, "STARTER_UPDATE_INTERVAL": 0.1}
    with Pool(BASE_CGROUP=request.param, **knobs) as pool:
        yield pool
        assert "BUG" not in pool.logs()


def codes(ad):
    return ad["HoldReasonCode"], ad["HoldReasonSubCode"]


def test_children_that_together_outgrow_the_request_hold_the_job(pool, hog):
    script = pool.script("hogs", f"{hog(70)} & {hog(70)} & {hog(70)} & wait")
    job = pool.submit(executable=script, request_memory=100)
    ad = pool.wait_for(job, JobStatus.HELD)
    assert codes(ad) == (34, 102)
    assert ad["MemoryUsage"] >= 128
    reason = ad["HoldReason"]
    assert "requested 100 MB and was given 128 MB" in reason
    assert f"peak of {ad['MemoryUsage']} MB" in reason
    assert int(re.search(r"`request_memory = (\d+)MB`", reason)[1]) > ad["MemoryUsage"]


def test_a_job_that_named_no_amount_has_its_cores_share_of_the_memory(hog):
    with Pool(NUM_CPUS=4, MEMORY=1200) as pool:
        modest = "{ head -c 150M /dev/zero; sleep 0.5; } | tail -c 1G >/dev/null"
        assert pool.wait_for(pool.submit(executable=pool.script("modest", modest)))["ExitCode"] == 0
        for size, asked in ((400, {}), (200, {"request_memory": 128})):
            job = pool.submit(asked, executable=pool.script(f"hog{size}", hog(size)))
            assert codes(pool.wait_for(job, JobStatus.HELD)) == (34, 102)


def test_memory_that_forked_workers_share_counts_once(pool):
    source = """
import os, time
held = b"x" * (60 << 20)
os.fork(), os.fork()
while not os.path.exists("shared.go"):
    time.sleep(0.02)
"""
    (pool.folder / "shared.go").unlink(missing_ok=True)
    job = pool.submit(executable=pool.script("sharing", f"#!{sys.executable}{source}"))
    pool.wait_until(lambda: pool.ad(job).integer("MemoryUsage", 0) >= 60)
    later = pool.submit(executable="/bin/sleep", arguments=0.3)
    pool.wait_for(later)
    (pool.folder / "shared.go").touch()
    assert pool.wait_for(job)["ExitCode"] == 0
    sizes = [event["MemoryUsage"] for event in pool.events(job) if event.type is Event.IMAGE_SIZE]
    assert max(sizes) >= 60


def test_an_orphans_cpu_time_counts_and_an_escaper_is_killed(pool):
    burn = "import time\nwhile time.process_time() < 0.3: pass"
    script = f"""
        (setsid {sys.executable} -c '{burn}' &) | cat
        (setsid env -i sleep 900 >/dev/null & echo $!)
    """
    job = pool.submit(executable=pool.script("orphans", script))
    ad = pool.wait_for(job, Event.JOB_TERMINATED)
    assert ad["RemoteUserCpu"] + ad["RemoteSysCpu"] >= 0.29
    escaper = int(pool.stdout(job))
    assert not psutil.pid_exists(escaper) or psutil.Process(escaper).status() == "zombie"


@pytest.mark.parametrize("then", ["sleep 900", "exit"])
def test_a_job_that_outgrows_its_disk_is_held(pool, then):
    script = pool.script(f"fill-{then[0]}", f"mkdir deep; head -c 3M /dev/urandom >deep/x; {then}")
    job = pool.submit(executable=script, request_disk="2MB", should_transfer_files="YES")
    ad = pool.wait_for(job, JobStatus.HELD)
    assert codes(ad) == (34, 104)
    assert ad["DiskUsage"] > 2048
    assert "requested 2048 KB" in ad["HoldReason"] and "request_disk = " in ad["HoldReason"]


def test_holes_and_second_names_take_no_disk(pool):
    script = "truncate -s 1G sparse; head -c 1500K /dev/zero >a; ln a b"
    job = pool.submit(
        executable=pool.script("holes", script),
        request_disk="2MB",
        should_transfer_files="YES",
        transfer_output_files='""',
    )
    assert 1500 <= pool.wait_for(job)["DiskUsage"] < 2048


def test_the_process_limit_without_a_controller_and_no_memory_limit():
    knobs = {"JOB_PROCESS_LIMIT": 8, "CGROUP_MEMORY_LIMIT_POLICY": "none"}
    with Pool(BASE_CGROUP="", SINGULARITY="", **knobs) as pool:
        many = pool.submit(executable=pool.script("many", "sleep 900 & " * 9 + "wait"))
        script = "{ head -c 150M /dev/zero; sleep 0.5; } | tail -c 1G >/dev/null"
        large = pool.submit(executable=pool.script("large", script))
        assert "JOB_PROCESS_LIMIT" in pool.wait_for(many, JobStatus.HELD)["HoldReason"]
        assert pool.wait_for(large)["MemoryUsage"] > 128

        said = " ".join(pool.run("minicondor", "doctor").stdout.split())
        assert "BASE_CGROUP is empty -> unset BASE_CGROUP" in said
        assert "Tracking by the process tree" in said
        assert "Memory not limited -> set CGROUP_MEMORY_LIMIT_POLICY = hard" in said
        assert "Processes JOB_PROCESS_LIMIT is checked" in said


def test_a_mapped_file_is_not_memory_usage(pool):
    source = """
import mmap, os, time
with open("mapped", "w+b") as file:
    file.truncate(100 << 20)
    pages = mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ)
    os.unlink("mapped")
    sum(pages[at] for at in range(0, len(pages), 4096))
    time.sleep(1.1)  # long enough to be looked at
"""
    job = pool.submit(executable=pool.script("mapping", f"#!{sys.executable}{source}"))
    assert pool.wait_for(job)["MemoryUsage"] < 30


def test_page_cache_and_slab_are_not_memory_usage(tmp_path):
    files = {
        "memory.peak": 1029 << 20,  # from a file that has been deleted since
        "memory.stat": f"anon {4 << 20} file {1 << 20} shmem {1 << 20} file_mapped 0",
        "memory.events": "oom 0 oom_kill 0",
        "cpu.stat": "user_usec 0 system_usec 0",
    }
    for name, text in files.items():
        (tmp_path / name).write_text(str(text))
    assert cgroup_usage(Cgroup(str(tmp_path))).peak_memory_kib == 5 << 10


def test_the_starters_own_files_do_not_count_as_the_jobs_disk():
    knobs = {"STARTD_ENFORCE_DISK_LIMITS": True, "MODIFY_REQUEST_EXPR_REQUESTDISK": "RequestDisk"}
    with Pool(**knobs) as pool:
        job = pool.submit(executable="/bin/true", should_transfer_files="YES")
        assert pool.wait_for(job)["ExitCode"] == 0
