"""Private folders, the job wrapper, and a host that cannot make sandboxes."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from minicondor.errors import MinicondorError
from minicondor.model.jobs import JobStatus
from minicondor.testing import Pool

needs_namespaces = pytest.mark.skipif(
    subprocess.run("unshare -Urm true", shell=True, capture_output=True).returncode != 0,
    reason="needs user namespaces",
)
NAME = f"private{os.getpid()}"
PRIVATE = [f"/tmp/{NAME}.a", f"/var/tmp/{NAME}.b", f"/dev/shm/{NAME}.c"]
WRITER = f"for path in {' '.join(PRIVATE)}; do echo $path >$path; done"


def fault(pool):
    slots = pool.collector.query(constraint="PartitionableSlot")
    return slots[0].text("OutOfOrderReason", "") if slots else "no slot"


@needs_namespaces
@pytest.mark.pool(MOUNT_UNDER_SCRATCH='"/tmp,/var/tmp"')
def test_outputs_come_from_the_jobs_own_folders(pool, running, tmp_path_factory):
    neighbour = tmp_path_factory.mktemp("neighbour")
    job = pool.submit(
        executable=pool.script("writer", f"{WRITER}; cat $_CONDOR_JOB_AD; ! ls {neighbour}"),
        should_transfer_files="YES",
        transfer_output_files=", ".join(PRIVATE),
    )
    assert pool.wait_for(job)["ExitCode"] == 0
    assert "ClusterId" in pool.stdout(job)
    for path in map(Path, PRIVATE):
        assert (pool.folder / path.name).read_text() == f"{path}\n"
        assert not path.exists()

    # With no transfer, its folder and executable under /tmp are still there.
    job = running(
        pool, "readlink /proc/self/ns/mnt >ns.new; mv ns.new ns", should_transfer_files="NO"
    )
    pool.wait_until((pool.folder / "ns").exists)
    joined = pool.run("mc_ssh_to_job", job, "readlink /proc/self/ns/mnt").stdout
    assert joined == (pool.folder / "ns").read_text() != os.readlink("/proc/self/ns/mnt") + "\n"


@needs_namespaces
def test_an_ordinary_users_pool_has_private_folders_too(unprivileged):
    result = unprivileged.run(f"""
        minicondor up --set MOUNT_UNDER_SCRATCH=true >&2
        echo '{WRITER}' | mc_submit -interactive log=log should_transfer_files=YES \\
            transfer_output_files={",".join(PRIVATE)} >&2
        mc_wait -wait 60 log >&2
        cat {NAME}.*
    """)
    assert result.stdout.split() == PRIVATE, result.stderr
    assert not any(map(os.path.exists, PRIVATE))


def test_the_wrapper_runs_each_job_and_may_refuse_one(tmp_path):
    wrapper = tmp_path / "wrapper"
    with Pool(tmp_path, USER_JOB_WRAPPER=wrapper) as pool:
        job = pool.submit(executable="/bin/sh", arguments="\"-c 'echo $WRAPPED; exit 3'\"")
        assert str(wrapper) in fault(pool)
        refusing = 'test "$2" = no && echo "not today" >"$_CONDOR_WRAPPER_ERROR_FILE" && exit'
        pool.script("new", f'{refusing}\nWRAPPED=yes exec "$@"').rename(wrapper)
        assert pool.wait_for(job)["ExitCode"] == 3
        assert pool.stdout(job) == "yes\n"
        refused = pool.submit(executable="/bin/echo", arguments="no")
        assert "failed: not today" in pool.wait_for(refused, JobStatus.HELD)["HoldReason"]


def test_a_host_with_no_execute_folder_takes_no_job_until_it_is_back(pool):
    execute = pool.directory / "execute"
    shutil.rmtree(execute)
    job = pool.submit(executable="/bin/true")
    assert "No such file" in pool.wait_until(lambda: fault(pool))
    assert str(execute) in pool.run("mc_q", "-better-analyze", job).stdout

    pool.kill("startd")  # its successor cannot even measure the disk
    pool.wait_until(lambda: pool.logs("startd").count("out of order") == 2)
    execute.mkdir()
    ad = pool.wait_for(job)
    assert ad["NumJobStarts"] == 1 and "NumHolds" not in ad


@pytest.mark.pool(SLOT_TYPE_1="disk=50000", NUM_SLOTS_TYPE_1=1, SLOT_TYPE_1_PARTITIONABLE=True)
def test_a_missing_execute_folder_is_not_blamed_on_the_slot_types(pool):
    (execute := pool.directory / "execute").rmdir()
    pool.kill("startd")
    pool.wait_until(lambda: pool.collector.query(constraint="TotalDisk == 0"), timeout=30)
    assert "is out of order: cannot make a sandbox" in pool.run("mc_status", "-server").stdout
    execute.mkdir()
    pool.wait_until(lambda: pool.collector.query(constraint="Disk == 50000"))


@needs_namespaces
@pytest.mark.slow
def test_a_full_or_read_only_disk_is_the_hosts_fault(tmp_path):
    script = """
        mkdir execute; mount -t tmpfs -o size=4m tmpfs execute
        trap 'minicondor down >&2' EXIT
        minicondor up --set EXECUTE=$PWD/execute --set DOCKER= --set SINGULARITY= >&2
        head -c 200K /dev/zero >input
        try() {
            rm -f log; eval "$1"
            mc_submit executable=/bin/true log=log transfer_input_files=input \\
                should_transfer_files=YES -queue 1 >&2
            until mc_status -af OutOfOrderReason | grep EXECUTE >&2; do sleep 0.1; done
            minicondor doctor | grep -o "$2" | head -1
            eval "$3"; mc_wait -wait 60 log >&2
        }
        try 'head -c 4050K /dev/zero >execute/filler' 'No space' 'rm execute/filler'
        try 'mount -o remount,ro execute' Read-only 'mount -o remount,rw execute'
        mc_history -af NumJobStarts NumHolds
    """
    result = subprocess.run(
        ["unshare", "-Urm", "timeout", "100", "bash", "-ec", script],
        cwd=tmp_path,
        env=os.environ | {"MINICONDOR_POOL": f"{tmp_path}/pool"},
        capture_output=True,
        text=True,
    )
    assert result.stdout.split("\n") == ["No space", "Read-only", *["1 undefined"] * 2, ""], (
        result.stderr
    )


@pytest.mark.parametrize(
    "knob, value",
    [("MOUNT_UNDER_SCRATCH", "tmp"), ("CGROUP_MEMORY_LIMIT_POLICY", "soft")],
)
def test_a_bad_setting_stops_the_pool_from_starting(knob, value):
    with pytest.raises(MinicondorError, match=knob):
        Pool(**{knob: value})
