"""Probing which limits this host enforces and which container runtimes work, for its ads."""

import trio

from minicondor.classad import ClassAd
from minicondor.config import Config

from ..execute import apptainer, docker
from ..execute.job_isolation import limits_memory, mount_under_scratch
from ..host.interface import Host
from ..host.process_families import CgroupSupport
from .machine_attributes import MachineAttributes

PROBE_DELAY = 2.0
"""Seconds before a runtime that nobody configured is probed, so that short-lived pools skip it."""


def enforcement(config: Config, cgroups: CgroupSupport) -> dict[str, object]:
    def by(controller: str, wanted: object, otherwise: str) -> str:
        return (
            "none" if not wanted else "kernel" if controller in cgroups.controllers else otherwise
        )

    cpu = "cap" if config.boolean("JOB_CPU_CAP") else "weight"
    attributes: dict[str, object] = {
        "JobTracking": "cgroup" if cgroups.cgroups else "process tree",
        "MemoryEnforcement": by("memory", limits_memory(config), "polling"),
        "CpuEnforcement": cpu if "cpu" in cgroups.controllers else "none",
        "ProcessEnforcement": by("pids", config.integer("JOB_PROCESS_LIMIT") > 0, "polling"),
        "DiskEnforcement": "polling" if config.boolean("STARTD_ENFORCE_DISK_LIMITS") else "none",
    }
    attributes["CgroupEnforced"] = attributes["MemoryEnforcement"] == "kernel"
    attributes["IsEnforcingDiskUsage"] = attributes["DiskEnforcement"] != "none"
    if hidden := mount_under_scratch(config, ClassAd()):
        attributes["MountUnderScratch"] = ", ".join(hidden)
    if cgroups.obstacle:
        attributes["CgroupObstacle"] = cgroups.obstacle
    return attributes


async def probe_containers(host: Host, config: Config, attributes: MachineAttributes) -> None:
    """Until a runtime has been tried, the ad has neither its HasX nor its XOfflineReason."""

    async def probe(knob: str, reason: str) -> None:
        if config.words(knob) == Config().words(knob):
            await trio.sleep(PROBE_DELAY)
        try:
            found = await (docker if knob == "DOCKER" else apptainer).probe(host, config)
        except OSError as error:
            found = {reason: f"cannot make an image to try: {error}"}
        attributes.publish(knob, found)

    async with trio.open_nursery() as trials:
        trials.start_soon(probe, "SINGULARITY", "SingularityOfflineReason")
        trials.start_soon(probe, "DOCKER", "DockerOfflineReason")
