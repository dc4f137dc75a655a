"""A pilot's script, and Slurm's commands against stand-ins. tests/lab has a real Slurm."""

import subprocess

import pytest

from minicondor.tools.glidein.batch_systems import Slurm
from minicondor.tools.glidein.pilot_config import Allocation, PilotConfig

SQUEUE = """
[ "$SQUEUE_STATES" ] && exit
case "$*" in *--clusters=*far*) echo CLUSTER: far; echo 7 PENDING abc far;; esac
"""
PILOT = """
trap 'sleep 0.2; echo left; exit 3' TERM
echo $1; cat >/dev/null
for _ in $(seq 100); do sleep 0.05; done
"""


def write_program(path, text):
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return path


@pytest.mark.parametrize("command", ["{}", "exec {}", "true; {}", "true && A=b {}"])
def test_the_pilot_gets_the_scripts_signal_and_is_waited_for(command, tmp_path):
    pilot = write_program(tmp_path / "minicondor", PILOT)
    script = PilotConfig("", "", Allocation(1, 1, 1, 0, 60), 1, {}).script(command.format(pilot))
    with subprocess.Popen(["bash", "-c", script], stdout=subprocess.PIPE, text=True) as job:
        assert job.stdout.readline() == "pilot\n"
        job.terminate()
        assert job.wait() == 3
        assert job.stdout.read() == "left\n"


@pytest.mark.parametrize(
    ("extra", "environ"),
    [
        (["-p short -M near,far"], {}),
        (["-Mfar"], {"SQUEUE_STATES": "RUNNING"}),
        (["--clusters far", "--cluster-constraint=big"], {"SBATCH_CLUSTERS": "near"}),
        ([], {"SBATCH_CLUSTERS": "far", "SCANCEL_PARTITION": "other"}),
    ],
)
def test_pilots_are_found_and_cancelled_where_they_were_sent(extra, environ, tmp_path):
    write_program(tmp_path / "squeue", SQUEUE)
    write_program(tmp_path / "scancel", 'echo "$*$SCANCEL_PARTITION" >cancelled')
    slurm = Slurm("tag", tmp_path, extra, {"PATH": str(tmp_path), **environ})
    slurm.cancel(slurm.pilots()["abc"])
    assert (tmp_path / "cancelled").read_text().endswith("--clusters=far 7\n")
