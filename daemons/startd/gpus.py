"""The machine's NVIDIA GPUs and MIG slices, as nvidia-smi lists them."""

import contextlib
import csv
import itertools
import os
import re
import sys
from collections.abc import Iterator

import trio

from minicondor.classad import ClassAd
from minicondor.config import Config

from ..host.interface import Host
from ..host.process_families import NOT_INSTALLED, CommandResult
from .machine_attributes import MachineAttributes
from .resources import Items

PROBE_TIMEOUT = 20.0
_FIELDS = ("index", "uuid", "name", "memory.total", "pci.bus_id", "driver_version", "compute_cap")
_CUDA = re.compile(r"CUDA (?:UMD )?Version\s*:\s*(\d+)\.(\d+)")
_LISTED = re.compile(r"^\s*(GPU|MIG) +(.*?)(?: +Device +(\d+):)? \(UUID: (\S+)\)", re.MULTILINE)
_SLICE_MEMORY = re.compile(
    r"<mig_device>\s*<index>(\d+)<.*?<fb_memory_usage>\s*<total>(\d+)", re.DOTALL
)
_CUDA_DEVICE = re.compile(r"^(GPU-\S+) (\d+)$", re.MULTILINE)
_DEVICE_NAME = re.compile(r"\d+$|GPU-|MIG-")
_SHORT_ID = len("GPU-12345678")


async def find_gpus(host: Host, config: Config, attributes: MachineAttributes) -> Items:
    program = config.text("NVIDIA_SMI")
    if not program or config.text("MACHINE_RESOURCE_GPUs") == "0":
        return {}
    results: dict[str, CommandResult] = {}

    async def run(*command: str) -> CommandResult:
        return await host.families.run_command(command, host.accounts.own, PROBE_TIMEOUT)

    async def ask(key: str, *flags: str) -> None:
        results[key] = await run(program, *flags)

    def query(fields: tuple[str, ...]) -> tuple[str, str]:
        return f"--query-gpu={','.join(fields)}", "--format=csv,noheader,nounits"

    async with trio.open_nursery() as probes:
        probes.start_soon(ask, "table", *query(_FIELDS))
        probes.start_soon(ask, "listing", "-L")
        probes.start_soon(ask, "summary")
    if results["table"].status > 0:  # a driver before 510 knows no compute_cap
        await ask("table", *query(_FIELDS[:-1]))
    if status := results["table"].status:
        if status != NOT_INSTALLED:
            why = f"{program}: {results['table'].error_line}"
            attributes.publish("gpus", {"GPUsOfflineReason": why})
        return {}
    if "MIG-" in results["listing"].output:
        await ask("details", "-q", "-x")
    texts = {key: answer.output for key, answer in results.items()}
    visible, every = os.environ.get("CUDA_VISIBLE_DEVICES"), read_gpus(**texts)
    is_ambiguous = _numbers_are_ambiguous(visible, every)
    if is_ambiguous or any("GlobalMemoryMb" not in gpu for gpu in every):
        cuda = await run(sys.executable, "-I", f"{os.path.dirname(__file__)}/cuda_devices.py")
        if cuda.status and is_ambiguous:
            why = f"CUDA does not say which GPUs CUDA_VISIBLE_DEVICES={visible} means"
            fix = "name them by UUID, or set CUDA_DEVICE_ORDER=PCI_BUS_ID"
            attributes.publish("gpus", {"GPUsOfflineReason": f"{why} ({cuda.error_line}); {fix}"})
            return {}
        texts["cuda_devices"] = cuda.output
        if is_ambiguous:
            visible = ",".join(uuid for uuid, _ in _CUDA_DEVICE.findall(cuda.output))
    gpus = read_gpus(**texts, visible=visible)
    return {"GPUs": gpus} if gpus else {}


def _numbers_are_ambiguous(visible: str | None, gpus: list[ClassAd]) -> bool:
    """nvidia-smi numbers GPUs by their place on the bus. CUDA puts the fastest kind first."""
    return (
        any(word.strip().isdigit() for word in (visible or "").split(","))
        and os.environ.get("CUDA_DEVICE_ORDER") != "PCI_BUS_ID"
        and len({gpu.text("DeviceName", "").partition(" MIG ")[0] for gpu in gpus}) > 1
    )


def read_gpus(
    table: str,
    listing: str,
    summary: str,
    details: str = "",
    cuda_devices: str = "",
    visible: str | None = None,
) -> list[ClassAd]:
    """A GPU with MIG slices is offered only as those. `visible` is CUDA_VISIBLE_DEVICES."""
    words = (word.strip() for word in (visible or "").split(","))
    allowed = list(itertools.takewhile(_DEVICE_NAME.match, words))  # as CUDA does, as in "0,-1,1"
    memory = dict(_CUDA_DEVICE.findall(cuda_devices))
    common = {}
    if cuda := _CUDA.search(summary):
        common["DriverVersion"] = float(f"{cuda[1]}.{cuda[2]}")
        common["MaxSupportedVersion"] = 1000 * int(cuda[1]) + 10 * int(cuda[2])
    gpus = []
    for values in csv.reader(table.splitlines(), skipinitialspace=True):
        row = dict(zip(_FIELDS, values, strict=False))
        if "driver_version" in row and row["uuid"].startswith("GPU-"):
            if not row["memory.total"].isdigit():  # [N/A], where it shares the host's
                row["memory.total"] = memory.get(row["uuid"], "")
            whole = _describe(row)
            whole.update(common)
            for gpu in list(_slices(whole, listing, details)) or [whole]:
                uuids = row["uuid"], gpu.text("DeviceUuid", "")
                named = any(uuid.startswith(word) for word in allowed for uuid in uuids)
                if visible is None or named or row["index"] in allowed:
                    gpus.append(gpu)
    return gpus


def _describe(row: dict[str, str]) -> ClassAd:
    gpu = ClassAd({"Id": row["uuid"][:_SHORT_ID], "DeviceUuid": row["uuid"]})
    gpu.update(DeviceName=row["name"], DevicePciBusId=row["pci.bus_id"])
    gpu["NvidiaDriver"] = row["driver_version"]
    with contextlib.suppress(ValueError):
        gpu["GlobalMemoryMb"] = int(row["memory.total"])
    with contextlib.suppress(ValueError):
        gpu["Capability"] = float(row.get("compute_cap", ""))
    return gpu


def _slices(whole: ClassAd, listing: str, details: str) -> Iterator[ClassAd]:
    own_uuid, parent = whole.text("DeviceUuid", ""), ""
    section = next((part for part in details.split("<gpu id=") if own_uuid in part), "")
    memory = dict(_SLICE_MEMORY.findall(section))
    for kind, profile, index, uuid in _LISTED.findall(listing):
        if kind == "GPU":
            parent = uuid
        elif parent == own_uuid:
            piece = whole.copy()
            piece.update(
                Id=uuid, DeviceUuid=uuid, DeviceName=f"{whole['DeviceName']} MIG {profile}"
            )
            nominal = re.search(r"(\d+)gb", profile)
            piece["GlobalMemoryMb"] = int(
                memory.get(index) or (int(nominal[1]) << 10 if nominal else 0)
            )
            yield piece
