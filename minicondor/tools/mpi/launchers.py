"""Each MPI's own launcher, told to start its helpers through our agent and not through ssh."""

import mmap
import os
import shutil
import subprocess
from collections.abc import Sequence
from typing import NamedTuple

from minicondor.errors import MinicondorError

_LIBRARIES = {b"libmpich.so": "mpiexec.mpich", b"libmpi.so.40": "mpiexec.openmpi"}
"""Debian's names for the launchers. Started by the other one, each rank would run by itself."""
_IN_NODE_FOLDER = ["/bin/sh", "-c", 'cd "$_CONDOR_JOB_IWD" && exec "$@"', "sh"]


class Launcher(NamedTuple):
    path: str
    is_open_mpi: bool

    @classmethod
    def find(cls, chosen: str | None, program: str) -> "Launcher":
        name = chosen or _launcher_of(program) or "mpiexec"
        if not (path := shutil.which(name)):
            raise MinicondorError(f"this host has no {name}; install an MPI, or give -launcher")
        said = subprocess.run([path, "--version"], capture_output=True).stdout
        if not any(word in said for word in (b"HYDRA", b"Open MPI", b"OpenRTE")):
            raise MinicondorError(f"{path} is neither Open MPI's launcher nor MPICH's")
        return cls(path, b"HYDRA" not in said)

    def command(
        self, ranks: dict[str, int], agent: str, address: str, program: Sequence[str]
    ) -> list[str]:
        """`ranks` is by host. A rank gets its own node's folder and environment."""
        hosts = ",".join(f"{name}:{count}" for name, count in ranks.items())
        if self.is_open_mpi:
            flags = ["--mca", "plm", "rsh", "--mca", "plm_rsh_agent", os.path.basename(agent)]
            flags += ["--mca", "plm_rsh_no_tree_spawn", "1", "--mca", "routed", "direct"]
            flags += ["--mca", "ras", "^slurm", "--mca", "if_base_do_not_resolve", "1"]
            flags += ["--leave-session-attached", "--allow-run-as-root", "--bind-to", "none"]
            flags += ["--host", hosts]
        else:
            flags = ["-launcher", "rsh", "-launcher-exec", agent, "-rmk", "user", "-genvnone"]
            flags += ["-localhost", address, "-hosts", hosts]
        total = str(sum(ranks.values()))
        return [self.path, *flags, "-wdir", "/", "-n", total, *_IN_NODE_FOLDER, *program]


def node_environment(address: str, folder: str) -> dict[str, str]:
    """For the ranks of one node, whose address it is. Two nodes may share a host."""
    return {
        "OMPI_MCA_btl_tcp_if_include": f"{address}/31",
        "OMPI_MCA_btl_vader_backing_directory": folder,
        "OMPI_MCA_osc_sm_backing_directory": folder,
        "OMPI_MCA_osc_rdma_backing_directory": folder,
    }


def _launcher_of(program: str) -> str | None:
    if not ((path := shutil.which(program)) and os.access(path, os.R_OK) and os.path.getsize(path)):
        return None
    with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as content:
        names = [name for library, name in _LIBRARIES.items() if content.find(library) >= 0]
    return next(filter(shutil.which, names), None)
