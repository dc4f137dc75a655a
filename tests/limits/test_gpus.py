"""With a stand-in for nvidia-smi, whose answers are written after NVIDIA's documentation."""

import shutil
import subprocess

import pytest

from minicondor.daemons.startd.gpus import read_gpus
from minicondor.eventlog.event_types import JobEventType as Event
from minicondor.testing import Pool

T4, A100 = "GPU-aaaaaaaa-0000-0000-0000-000000000000", "GPU-bbbbbbbb-1111-1111-1111-111111111111"
SMALL, LARGE = (
    "MIG-cccccccc-2222-2222-2222-222222222222",
    "MIG-dddddddd-3333-3333-3333-333333333333",
)
ANSWERS = {
    "table": f"0, {T4}, Tesla T4, 15360, 00000000:00:04.0, 550.54.15, 7.5\n"
    f"1, {A100}, NVIDIA A100-SXM4-40GB, 40960, 00000000:00:05.0, 550.54.15, 8.0\n",
    "listing": f"GPU 0: Tesla T4 (UUID: {T4})\nGPU 1: NVIDIA A100-SXM4-40GB (UUID: {A100})\n"
    f"  MIG 3g.20gb     Device  0: (UUID: {LARGE})\n  MIG 1g.5gb      Device  1: (UUID: {SMALL})\n",
    "summary": "| NVIDIA-SMI 550.54.15    Driver Version: 550.54.15    CUDA Version: 12.4     |",
    "details": f'<gpu id="4"><uuid>{T4}</uuid></gpu><gpu id="5"><mig_devices>'
    + "".join(
        f"<mig_device>\n<index>{index}</index><fb_memory_usage>\n<total>{size} MiB</total>"
        "</fb_memory_usage></mig_device>"
        for index, size in enumerate((19968, 4864))
    )
    + f"</mig_devices><uuid>{A100}</uuid></gpu>",
}


def stand_in(folder, script):
    for name, text in ANSWERS.items():
        (folder / name).write_text(text)
    (path := folder / "nvidia-smi").write_text(f"#!/bin/sh\ncd {folder}\n{script}\n")
    path.chmod(0o755)
    return path


def test_a_sliced_gpu_is_offered_as_its_slices():
    names = "Id", "GlobalMemoryMb", "Capability", "MaxSupportedVersion"
    assert [[gpu[name] for name in names] for gpu in read_gpus(**ANSWERS)] == [
        ["GPU-aaaaaaaa", 15360, 7.5, 12040],
        [LARGE, 19968, 8.0, 12040],
        [SMALL, 4864, 8.0, 12040],
    ]


@pytest.mark.parametrize(
    "visible, ids",
    [
        ("", []),
        ("-1,0", []),
        ("0", ["GPU-aaaaaaaa"]),
        (f"{SMALL},GPU-aaaa", ["GPU-aaaaaaaa", SMALL]),
    ],
)
def test_a_startd_offers_only_what_it_was_given(visible, ids):
    assert [gpu["Id"] for gpu in read_gpus(**ANSWERS, visible=visible)] == ids


def test_what_the_driver_does_not_know_is_left_out():
    (gpu,) = read_gpus(f"a warning\n0, {T4}, Tegra, [N/A], 0, 470.1\n", "", "")
    assert "GlobalMemoryMb" not in gpu and "Capability" not in gpu


def test_each_job_sees_only_gpus_that_are_its_own_and_suit_it(tmp_path, monkeypatch):
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    cases = "--query*) cat table;; -L) cat listing;; -q) cat details;; *) cat summary;;"
    with Pool(NVIDIA_SMI=stand_in(tmp_path, f"case $1 in {cases} esac")) as pool:
        show = pool.script("show", "echo $CUDA_VISIBLE_DEVICES; exec sleep $1")

        def seen(job):
            pool.wait_for(job, Event.EXECUTE)
            return pool.wait_until(lambda: pool.stdout(job)).strip()

        def submit(seconds=900, **commands):
            return pool.submit(executable=show, arguments=seconds, **commands)

        assert seen(submit(0)) == "10000"
        first = submit(request_gpus=1, require_gpus="Capability >= 8", gpus_minimum_memory="10GB")
        assert seen(first) == LARGE
        assert seen(submit(request_gpus=2)) == f"GPU-aaaaaaaa,{SMALL}"
        waiting = submit(request_gpus=1)
        pool.remove(first)
        assert seen(waiting) == LARGE


def test_a_broken_driver_is_reported(tmp_path):
    broken = stand_in(tmp_path, "echo 'Failed to initialize NVML'; exit 18")
    with Pool(NVIDIA_SMI=broken, SINGULARITY="") as pool:
        assert "Failed to initialize NVML" in pool.run("minicondor", "doctor").stdout


CUDA = """
#include <string.h>
int cuInit(unsigned flags) { return 0; }
int cuDeviceGetCount(int *count) { *count = 1; return 0; }
int cuDeviceGet(int *device, int ordinal) { *device = ordinal; return 0; }
int cuDeviceGetUuid(char *id, int device) { memset(id, 0x11, 16); memset(id, 0xbb, 4); return 0; }
int cuDeviceTotalMem_v2(size_t *bytes, int device) { *bytes = 1234ul << 20; return 0; }
"""


@pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")
def test_cuda_says_what_a_number_means_and_what_memory_there_is(tmp_path, monkeypatch):
    """To this stand-in, device 0 is the GPU that nvidia-smi lists second."""
    compiling = ["cc", "-shared", "-fPIC", "-xc", "-", "-o", tmp_path / "libcuda.so.1"]
    subprocess.run(compiling, input=CUDA, text=True, check=True)
    monkeypatch.setenv("LD_LIBRARY_PATH", str(tmp_path), prepend=":")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0")
    monkeypatch.delenv("CUDA_DEVICE_ORDER", raising=False)
    program = stand_in(tmp_path, "case $1 in --query*) sed 's|40960|[N/A]|' table;; esac")
    with Pool(NVIDIA_SMI=program) as pool:
        (slot,) = pool.collector.query(constraint="PartitionableSlot")
        assert (slot["AssignedGPUs"], slot["GPUs_GlobalMemoryMb"]) == ("GPU-bbbbbbbb", 1234)
