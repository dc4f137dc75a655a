"""Real MPI programs, on hosts that have networks of their own. It all runs as root."""

from pathlib import Path

import pytest

pytestmark = [pytest.mark.mpi, pytest.mark.timeout(600)]
EXAMPLE = Path(__file__).parents[2] / "examples/mpi"
MPIS = pytest.mark.parametrize("mpi", ["openmpi", "mpich"])
# The checkout may lie in /tmp, which a job would not see.
KNOBS = "--set NUM_CPUS={} --set MEMORY=4096 --set MOUNT_UNDER_SCRATCH="
ACCOUNT = "tester"


@pytest.fixture(scope="module")
def central(root_network):
    central, desk = root_network.host("central"), root_network.host("desk")
    central.sh(f"minicondor up --set 'NETWORK_INTERFACE=*' {KNOBS.format(2)}")
    desk.sh(f"minicondor join {KNOBS.format(2)}", input=central.sh("minicondor invite"))
    central.until("mc_status -af Machine | sort -u | xargs", "central desk")
    return central
