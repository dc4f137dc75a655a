"""minicondor doctor: what a pool's hosts really enforce, and how to get the rest."""

import contextlib
import os
import shutil
import sys
import tempfile
import textwrap
import time
from collections.abc import Iterator
from typing import NamedTuple

from minicondor.classad import ClassAd
from minicondor.config import PoolFolder
from minicondor.errors import MinicondorError
from minicondor.htcondor.collector import AdTypes, Collector
from minicondor.tools.cli import Arguments, Command, warn
from minicondor.tools.lifecycle.shutdown import stop_pool
from minicondor.tools.lifecycle.startup import start_pool
from minicondor.tools.pool.flags import DIR, chosen_pool, expect_no_words

COMMAND = Command(
    "minicondor doctor",
    summary="Say what each execute host enforces and can run, and how to get the rest.",
    flags=[DIR],
    epilogue="If the pool is not running, a temporary one with the default settings is examined. "
    "The exit status is 1 if a host is out of order, or events cannot be published.",
)
_PROBE_TIMEOUT = 30.0


_REMEDIES = {
    "BASE_CGROUP": "unset BASE_CGROUP",
    "cgroup v1": "boot with systemd.unified_cgroup_hierarchy=1",
    "no cgroup v2": "use Linux with cgroup v2",
    "not given": "set `Delegate=cpu memory pids` for user@.service, or for the pool's own service",
}
_DEFAULT_REMEDY = (
    "start the pool in a cgroup of its own: under systemd, run `loginctl enable-linger`, and then "
    "`minicondor down` and `up`; in a container, /sys/fs/cgroup must be writable"
)
_TRACKING = {
    "cgroup": "each job has a cgroup; nothing that it starts outlives it",
    "process tree": "by the process tree; a process can escape if its starter is killed",
}
_MEMORY = {
    "kernel": "request_memory is enforced by the kernel",
    "polling": "request_memory is checked about once a second; a short peak goes unseen",
}
_CPU = {
    "weight": "request_cpus sets a job's share of a busy machine",
    "cap": "request_cpus is a hard cap",
}
_PROCESSES = {
    "kernel": "JOB_PROCESS_LIMIT is enforced by the kernel",
    "polling": "JOB_PROCESS_LIMIT is checked about once a second",
}
_DISK = {"polling": "request_disk is checked every few seconds, and when the job ends"}


class Finding(NamedTuple):
    topic: str
    state: str
    advice: str = ""


def _is_probed(slot: ClassAd) -> bool:
    names = ("Singularity", "Docker")
    return all(f"Has{name}" in slot or f"{name}OfflineReason" in slot for name in names)


def _findings(slot: ClassAd) -> Iterator[Finding]:
    if reason := slot.text("OutOfOrderReason"):
        yield Finding("Jobs", f"NONE CAN START: {reason}", "repair that; it returns by itself")
    yield Finding("Offers", f"{slot.get('TotalCpus')} cores, {slot.get('TotalMemory')} MB")
    if obstacle := slot.text("CgroupObstacle"):
        remedy = next(
            (text for sign, text in _REMEDIES.items() if sign in obstacle), _DEFAULT_REMEDY
        )
        yield Finding("Cgroups", f"not all that is needed: {obstacle}", remedy)
    else:
        yield Finding("Cgroups", "v2, with the memory, cpu and pids controllers")
    for topic, attribute, states, advice in (
        ("Tracking", "JobTracking", _TRACKING, ""),
        ("Memory", "MemoryEnforcement", _MEMORY, "set CGROUP_MEMORY_LIMIT_POLICY = hard"),
        ("CPU", "CpuEnforcement", _CPU, "it needs the cpu controller; see Cgroups"),
        ("Processes", "ProcessEnforcement", _PROCESSES, "set JOB_PROCESS_LIMIT"),
        ("Disk", "DiskEnforcement", _DISK, "set STARTD_ENFORCE_DISK_LIMITS = true"),
    ):
        state = states.get(slot.text(attribute, ""))
        yield Finding(topic, state) if state else Finding(topic, "not limited", advice)
    if private := slot.text("MountUnderScratch"):
        yield Finding("Folders", f"each job has its own {private}")
    else:
        yield Finding("Folders", "jobs share /tmp", "set MOUNT_UNDER_SCRATCH = /tmp,/var/tmp")
    yield _runtime(slot, "Apptainer", "Singularity", "container_image")
    yield _runtime(slot, "Docker", "Docker", "docker_image")
    yield _gpus(slot)


def _runtime(slot: ClassAd, topic: str, name: str, command: str) -> Finding:
    reason = slot.text(f"{name}OfflineReason", "")
    if slot.boolean(f"Has{name}"):
        return Finding(topic, f"{command} works, with {slot.text(f'{name}Version')}", reason)
    if not reason:
        return Finding(topic, "still being tried")
    advice = f"put a working one on PATH, or name it in {name.upper()}; then `minicondor restart`"
    return Finding(topic, f"{command} does not work: {reason}", advice)


def _gpus(slot: ClassAd) -> Finding:
    if count := slot.integer("TotalGPUs"):
        return Finding("GPUs", f"{count}, shown to jobs by CUDA_VISIBLE_DEVICES but not enforced")
    if reason := slot.text("GPUsOfflineReason"):
        return Finding("GPUs", f"none: {reason}", "repair the driver; then `minicondor restart`")
    return Finding("GPUs", "none found by nvidia-smi")


@COMMAND.main
def main(args: Arguments) -> int:
    expect_no_words(args)
    with _running_pool(chosen_pool(args)) as pool:
        hosts = _slot_of_each_host(Collector(pool))
        stuck = Collector(pool).query(AdTypes.Schedd, "EventSinkProblem =!= undefined")
    for schedd in stuck:
        text = f"{schedd['EventBacklog']} CANNOT BE PUBLISHED to {schedd['EventSinkProblem']}"
        print(schedd["Name"], _paragraph(f"  {'Events':13}", text), "", sep="\n")
    if not hosts:
        raise MinicondorError("the pool has no execute host; see `minicondor logs startd`")
    for place, (name, slot) in enumerate(sorted(hosts.items())):
        print(f"\n{name}" if place else name)
        for topic, state, advice in _findings(slot):
            print(_paragraph(f"  {topic:13}", state))
            if advice:
                print(_paragraph(" " * 15 + "-> ", advice))
    return int(bool(stuck) or any("OutOfOrderReason" in slot for slot in hosts.values()))


@contextlib.contextmanager
def _running_pool(pool: PoolFolder) -> Iterator[PoolFolder]:
    if pool.is_running():
        yield pool
        return
    print(f"No pool is running in {pool.path}; trying a temporary one.", file=sys.stderr)
    with tempfile.TemporaryDirectory(prefix="minicondor-") as folder:
        trial = PoolFolder(os.path.join(folder, "pool"))
        start_pool(trial, {}, warn)
        try:
            yield trial
        finally:
            stop_pool(trial)


def _slot_of_each_host(collector: Collector) -> dict[str, ClassAd]:
    """Waits for a startd that has just started, and is still probing its container runtimes."""
    deadline = time.monotonic() + _PROBE_TIMEOUT
    while True:
        slots = collector.query(AdTypes.Startd, "DynamicSlot =!= true")
        if all(map(_is_probed, slots)) or time.monotonic() > deadline:
            return {slot.text("Machine", ""): slot for slot in slots}
        time.sleep(0.1)


def _paragraph(head: str, text: str) -> str:
    return textwrap.fill(
        text,
        shutil.get_terminal_size().columns if sys.stdout.isatty() else sys.maxsize,
        initial_indent=head,
        subsequent_indent=" " * len(head),
        break_long_words=False,
        break_on_hyphens=False,
    )
