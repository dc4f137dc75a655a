"""Finding out by trial what this host can do for jobs, and saying so in its ads."""

import trio

from minicondor.classad import ClassAd
from minicondor.config import Config

from ..execute import apptainer, docker
from ..execute.job_isolation import limits_memory, mount_under_scratch
from ..host.interface import Host
from ..host.process_families import CgroupSupport
from .machine_attributes import MachineAttributes

QUIET_START = 2.0
"""Seconds before a runtime that nobody configured is tried. A short-lived pool never pays."""


def enforcement(config: Config, powers: CgroupSupport) -> dict[str, object]:
    def by(controller: str, wanted: object, otherwise: str) -> str:
        return "none" if not wanted else "kernel" if controller in powers.controllers else otherwise

    cpu = "cap" if config.boolean("JOB_CPU_CAP") else "weight"
    attributes: dict[str, object] = {
        "JobTracking": "cgroup" if powers.cgroups else "process tree",
        "MemoryEnforcement": by("memory", limits_memory(config), "polling"),
        "CpuEnforcement": cpu if "cpu" in powers.controllers else "none",
        "ProcessEnforcement": by("pids", config.integer("JOB_PROCESS_LIMIT") > 0, "polling"),
        "DiskEnforcement": "polling" if config.boolean("STARTD_ENFORCE_DISK_LIMITS") else "none",
    }
    if hidden := mount_under_scratch(config, ClassAd()):
        attributes["MountUnderScratch"] = ", ".join(hidden)
    if powers.obstacle:
        attributes["CgroupObstacle"] = powers.obstacle
    return attributes


async def try_containers(host: Host, config: Config, facts: MachineAttributes) -> None:
    """Until a runtime has been tried, the ad has neither its HasX nor its XOfflineReason."""

    async def try_one(knob: str, reason: str) -> None:
        if config.words(knob) == Config().words(knob):
            await trio.sleep(QUIET_START)
        try:
            found = await (docker if knob == "DOCKER" else apptainer).probe(host, config)
        except OSError as error:
            found = {reason: f"cannot make an image to try: {error}"}
        facts.publish(knob, found)

    async with trio.open_nursery() as trials:
        trials.start_soon(try_one, "SINGULARITY", "SingularityOfflineReason")
        trials.start_soon(try_one, "DOCKER", "DockerOfflineReason")
