"""One node of a parallel job: it starts with the others, and may end with node 0."""

import os
import signal
import sys
import sysconfig

import trio

import minicondor
from minicondor.classad import ClassAd
from minicondor.model.parallel import KEY_VARIABLE
from minicondor.model.signals import signal_number
from minicondor.wire.runs import AwaitNodes, RunId

from ..tasks import Notifier
from .job_process import DEFAULT_PATH, JobProcess
from .run_control import RunControl
from .shadow_connection import ShadowConnection

EXIT_GRACE = 1.0
"""Seconds in which a node may still exit by itself once node 0 has."""
KILL_DELAY = 10.0
"""Seconds from its kill signal to SIGKILL."""


async def wait_for_all_nodes(shadow: ShadowConnection, run: RunId, job: ClassAd) -> dict[str, str]:
    """Returns the variables for the node's environment."""
    ready = await shadow.with_reconnect(lambda session: session.call(AwaitNodes(run)))
    return {
        "_CONDOR_PROCNO": str(job.integer("Node", 0)),
        "_CONDOR_NPROCS": str(job.integer("TotalNodes", 1)),
        KEY_VARIABLE: ready.key.secret.value.hex(),
    }


def search_path(job_path: str | None) -> str:
    """A node finds `mc_mpirun` and `mc_chirp` without knowing where this host has them."""
    schemes = sysconfig.get_default_scheme(), sysconfig.get_preferred_scheme("user")
    folders = [sysconfig.get_path("scripts", scheme) for scheme in schemes]
    installed = (each for each in folders if os.path.exists(f"{each}/mc_mpirun"))
    return ":".join([job_path or DEFAULT_PATH, *installed])


def installation() -> list[str]:
    """The folders that those tools need, even if they lie in a /tmp that the job does not see."""
    return [sys.prefix, os.path.dirname(minicondor.__path__[0])]


async def end_with_first_node(control: RunControl, changed: Notifier, process: JobProcess) -> None:
    """Unlike a stop, this is an exit like any other, so the node's outputs are sent."""
    await changed.until(lambda: control.orders.finish)
    await trio.sleep(EXIT_GRACE)
    await process.signal(signal_number(control.ad.text("KillSig", "")) or signal.SIGTERM)
    await trio.sleep(KILL_DELAY)
    await process.family.kill()
