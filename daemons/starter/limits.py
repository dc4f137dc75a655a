"""A slot's limits, and the hold reason for a job that exceeds them."""

import contextlib
import math
import os
from collections.abc import Sequence

from minicondor.classad import ClassAd, ExprTree
from minicondor.config import Config
from minicondor.files.plan import CREDENTIALS
from minicondor.model.jobs import DISK_EXCEEDED, MEMORY_EXCEEDED, HoldCode, id_of
from minicondor.wire.runs import Failed

from ..execute.job_isolation import limits_memory
from ..host.process_families import Limits
from .sandbox_files import OWN_FILES

MAX_OWN_FILE_BYTES = 1 << 20
"""Bytes above which one of the starter's files in a sandbox counts as the job's."""


def limits_of(job: ClassAd, slot: ClassAd, config: Config) -> Limits:
    """A job that runs beside its schedd has no slot, and no limits."""
    if "Memory" not in slot:
        return Limits()
    return Limits(
        _memory_limit(job, slot) if limits_memory(config) else 0,
        max(0, config.integer("JOB_SWAP_LIMIT")),
        slot.integer("Cpus", 0),
        config.boolean("JOB_CPU_CAP"),
        max(0, config.integer("JOB_PROCESS_LIMIT")),
        tuple(int(n) for n in slot.text("CpuAffinity", "").split(",") if n.isdecimal()),
    )


def _memory_limit(job: ClassAd, slot: ClassAd) -> int:
    """A job that named no amount may use its cores' share of the machine's memory."""
    given = slot.integer("Memory", 0)
    if job.real("DefaultRequestMemory", -1) != job.real("RequestMemory"):
        return given
    per_core = slot.real("TotalMemory", 0) / max(1, slot.real("TotalCpus", 1))
    return max(given, int(per_core * slot.integer("Cpus", 1)))


def out_of_memory(job: ClassAd, slot: ClassAd, peak_kib: int) -> Failed:
    return _over_limit(job, slot, "Memory", "MB", math.ceil(peak_kib / 1024), MEMORY_EXCEEDED)


def out_of_disk(job: ClassAd, slot: ClassAd, peak_kib: int) -> Failed:
    return _over_limit(job, slot, "Disk", "KB", peak_kib, DISK_EXCEEDED)


def too_many_processes(limits: Limits) -> Failed:
    reason = f"The job ran more than {limits.processes} processes, this host's JOB_PROCESS_LIMIT"
    return Failed(HoldCode.JOB_OUT_OF_RESOURCES, 0, reason)


def _over_limit(
    job: ClassAd, slot: ClassAd, name: str, unit: str, peak: int, subcode: int
) -> Failed:
    given, command, id = slot.integer(name, 0), f"request_{name.lower()}", id_of(job)
    better = 1 << math.ceil(math.log2(1.5 * max(peak, given, 1)))
    request = job.get(f"Request{name}", given)
    advice = f"Ask for more in the submit file, such as `{command} = {better}{unit}`, or run"
    advice += f" `mc_qedit {id} Request{name} {better}; mc_release {id}`"
    if not isinstance(request, ExprTree):
        asked = math.ceil(job.real(f"Request{name}", given))
        had = f"requested {asked} {unit}" + f" and was given {given} {unit}" * (given != asked)
    else:
        # The expression reads this run's usage by now, so its value is the next run's request.
        had = f"was given {given} {unit}"
        if f"DefaultRequest{name}" not in job and str(request) != f"{name}Usage":
            advice = f"Its {command} is an expression. If that asks for more after this run, run"
            advice += f" `mc_release {id}`; otherwise raise it in the submit file"
    reason = (
        f"The job went over its {name.lower()} limit: it {had}, and was stopped at a peak"
        f" of {max(peak, given)} {unit}. {advice}"
    )
    return Failed(HoldCode.JOB_OUT_OF_RESOURCES, subcode, reason)


def disk_used_kib(folder: str, other_files: Sequence[str] = ()) -> int:
    """What the job's files take up. One with several names counts once, and holes not at all."""
    ours = {f"{folder}/{name}" for name in OWN_FILES} | _credential_files(folder)
    sizes, unopened = {}, [folder]  # os.walk recurses before Python 3.12
    for path in other_files:
        with contextlib.suppress(OSError):
            status = os.lstat(path)
            sizes[status.st_ino] = _bytes_taken(status)
    while unopened:
        with contextlib.suppress(OSError), os.scandir(unopened.pop()) as entries:
            for entry in entries:
                with contextlib.suppress(OSError):
                    if entry.is_dir(follow_symlinks=False):
                        unopened.append(entry.path)
                    elif entry.is_file(follow_symlinks=False):
                        status = entry.stat(follow_symlinks=False)
                        if entry.path not in ours or status.st_size > MAX_OWN_FILE_BYTES:
                            sizes[status.st_ino] = _bytes_taken(status)
    return math.ceil(sum(sizes.values()) / 1024)


def _credential_files(folder: str) -> set[str]:
    """None if they are so large that the job must have put more there."""
    with contextlib.suppress(OSError), os.scandir(f"{folder}/{CREDENTIALS}") as entries:
        sizes = {entry.path: entry.stat(follow_symlinks=False).st_size for entry in entries}
        if sum(sizes.values()) <= MAX_OWN_FILE_BYTES:
            return set(sizes)
    return set()


def _bytes_taken(status: os.stat_result) -> int:
    return min(status.st_size, status.st_blocks * 512)
