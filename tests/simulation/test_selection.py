"""Code under a simulated pool never reaches the user's real one."""

import os
import subprocess
import sys
from pathlib import Path

from minicondor import htcondor
from minicondor.daemons.simulation import SimulatedPool


def test_clients_find_the_simulated_pool_and_other_processes_find_none(pool, tmp_path):
    before = dict(os.environ)
    with SimulatedPool(tmp_path / "simulated") as simulated:
        htcondor.Schedd().submit(htcondor.Submit(executable="/bin/true", hold=True))
        assert (len(simulated.schedd.query()), pool.schedd.query()) == (1, [])
        location = htcondor.Collector().locate(htcondor.DaemonType.Schedd)
        assert (location["Name"], len(htcondor.Schedd(location).query())) == ("submit", 1)
        tool = Path(sys.executable).with_name("mc_status")
        assert "no pool" in subprocess.run([tool], capture_output=True, text=True).stderr
    assert dict(os.environ) == before
    assert htcondor.Schedd().query() == []
