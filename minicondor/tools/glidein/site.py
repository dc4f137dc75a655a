"""What depends on where a pilot runs, and its values inside a batch job."""

import os
import time
from dataclasses import dataclass, field
from queue import SimpleQueue

from minicondor.security.identities import pilot_host
from minicondor.tools.glidein.pilot_config import Allocation

SHUTDOWN_MARGIN = 30


@dataclass(frozen=True)
class Site:
    host: str
    last_start: float
    shutdown_time: float
    resources: dict[str, str] = field(default_factory=dict)
    """Knobs that limit what is offered."""
    attributes: dict[str, str] = field(default_factory=dict)
    """Strings for the slots' ads."""
    requirements: tuple[str, ...] = ()
    reasons_to_leave: SimpleQueue[str] = field(default_factory=SimpleQueue)
    """Once one is put here, the pilot evicts its jobs and ends."""


def batch_job_site(id: str, size: Allocation, token_expires: float) -> Site:
    began = time.time()
    end = min(began + size.seconds, token_expires)
    end = min(end, _from_slurm("SLURM_JOB_END_TIME") or end)
    quarter = (end - began) / 4
    resources = {
        "NUM_CPUS": str(_from_slurm("SLURM_CPUS_ON_NODE") or size.cpus),
        "MEMORY": str(_from_slurm("SLURM_MEM_PER_NODE") or size.memory),
        "DISK": str(size.disk * 1024),
        **({} if size.gpus else {"NVIDIA_SMI": ""}),
    }
    return Site(pilot_host(id), end - quarter, end - min(SHUTDOWN_MARGIN, quarter), resources)


def _from_slurm(name: str) -> int:
    return int(text) if (text := os.environ.get(name, "")).isdecimal() else 0
