import math
import os
import subprocess

from minicondor.config.cgroup_limits import cgroup_limits


def host(folder, membership, mounts, files):
    (folder / "cgroup").write_text(membership)
    lines = (
        f"1 2 0:3 {root} {folder}/{place} rw shared:4 - {kind} none {options}"
        for root, place, kind, options in mounts
    )
    (folder / "mountinfo").write_text("\n".join(lines))
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(f"{text}\n")
    return str(folder)


def test_the_tightest_limit_above_us_counts(tmp_path):
    files = {
        "v2/job/memory.max": 1 << 30,
        "v2/job/cpu.max": "max 100000",
        "v2/job/step/memory.max": "max",
        "v2/job/step/cpu.max": "250000 100000",
        "v2/other/memory.max": 1,
    }
    process = host(tmp_path, "0::/job/step\n", [("/", "v2", "cgroup2", "rw")], files)
    assert cgroup_limits(process) == (2.5, 1 << 30)


def test_a_container_on_cgroup_v1_sees_its_own_cgroup_at_the_top(tmp_path):
    mounts = [
        ("/docker/a", "m", "cgroup", "rw,memory"),
        ("/docker/a", "c", "cgroup", "cpu,cpuacct"),
    ]
    files = {"m/memory.limit_in_bytes": 5000, "c/cpu.cfs_quota_us": 300, "c/cpu.cfs_period_us": 100}
    process = host(tmp_path, "2:memory:/docker/a\n1:cpu,cpuacct:/docker/a\n", mounts, files)
    assert cgroup_limits(process) == (3, 5000)


def test_a_system_with_no_proc_has_no_limits(tmp_path):
    assert cgroup_limits(str(tmp_path)) == (math.inf, math.inf)


def test_a_cpu_mask_limits_the_cores_on_offer(tmp_path):
    command = ["taskset", "-c", str(min(os.sched_getaffinity(0))), "mc_config_val", "NUM_CPUS"]
    environment = os.environ | {"MINICONDOR_POOL": str(tmp_path)}
    assert subprocess.check_output(command, env=environment) == b"1\n"
