"""Runs every example: a folder's `run.sh` or else its tests, and any script beside the folders."""

import os
import re
import shutil
import signal
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"
NAMES = sorted(
    path.name
    for path in EXAMPLES.iterdir()
    if path.name[0].isalnum() and (path.is_dir() or path.suffix in (".py", ".sh"))
    if path.name not in ("annex", "grid", "mpi")  # make test-services, test-slurm and test-mpi
)
ANSWERS = {
    "failures": r"(?s)3 jobs: exit code 3.*2 jobs: signal 11.*1 job: held, out of memory"
    r".*5 job.s. submitted to cluster 2.\nThey keep .*\n1 held job.s. released.*\n200 results\n",
    "plugin": r"(?m)^\d+ job\.sub$",
    "sweep": r"(?s)All jobs done.*16 jobs threw 16000000 darts: pi is about 3\.14",
    "testing": r"1 passed",
    "workflow": r"status 0, and 0 nodes failed\.\nThe period is 3\.71 days",
}


def command_for(example):
    if (example / "run.sh").exists():
        return [example / "run.sh"]
    if example.name.startswith("test_") or any(example.glob("test_*.py")):
        return [sys.executable, "-m", "pytest", "-q", example]
    assert example.is_file(), f"give examples/{example.name} a run.sh, so that it can be tested"
    return [sys.executable if example.suffix == ".py" else "sh", example]


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.slow
def test_the_example_runs(name, tmp_path):
    copy = shutil.copytree(EXAMPLES, tmp_path / "examples")
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
    environment = {**os.environ, "PATH": path, "MINICONDOR_POOL": str(tmp_path / "pool")}
    with subprocess.Popen(
        command_for(copy / name),
        cwd=tmp_path,
        env=environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        process_group=0,
    ) as example:
        try:
            printed = example.communicate(timeout=100)[0]
        except subprocess.TimeoutExpired:
            os.killpg(example.pid, signal.SIGTERM)  # on which it stops its pool
            pytest.fail(f"it did not end:\n{example.communicate()[0]}")
    assert example.returncode == 0, printed
    assert re.search(ANSWERS.get(name, r"\S"), printed), printed
