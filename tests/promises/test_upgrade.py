"""A release's pool, in mid-work, is upgraded in place and finishes every job once."""

import io
import os
import shutil
import subprocess
import sys
import sysconfig
import tarfile
import time
from pathlib import Path

import pytest

pytestmark = [pytest.mark.upgrade, pytest.mark.timeout(600)]
ROOT = Path(__file__).parents[2]
RELEASES = {"0.1.0": "640c9c1"}
JOB = """#!/bin/sh
echo "$1" >>{top}/runs
until [ -e {top}/go ] || [ "$1" = first ] || [ ! -d {top} ]; do sleep 0.1; done
echo "$1 is done"
"""
SUBMIT = """executable = job.sh
arguments = $(name)
output = $(name).out
log = job.log
should_transfer_files = YES
"""


class Installation:
    """A virtual environment that borrows this one's libraries."""

    def __init__(self, top):
        self.top, self.bin = top, top / "venv" / "bin"
        subprocess.run([sys.executable, "-m", "venv", "--without-pip", top / "venv"], check=True)
        (packages,) = top.glob("venv/lib/*/site-packages")
        (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))

    def install(self, source):
        pip = [sys.executable, "-m", "pip", "--python", self.bin / "python"]
        subprocess.run(
            [*pip, "install", "-q", "--no-deps", "--force-reinstall", source], check=True
        )

    def run(self, tool, *arguments, input=None):
        env = os.environ | {"MINICONDOR_POOL": str(self.top / "pool")}
        env["PATH"] = f"{self.bin}{os.pathsep}{env['PATH']}"
        command = [self.bin / tool, *arguments]
        return subprocess.check_output(command, cwd=self.top, env=env, input=input, text=True)


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.1)


@pytest.mark.parametrize("release", RELEASES)
def test_queued_held_and_running_jobs_and_a_dag_finish_once(release, tmp_path):
    if subprocess.run(["git", "cat-file", "-e", RELEASES[release]], cwd=ROOT).returncode:
        pytest.skip("needs the git history, which a shallow clone lacks")
    archive = subprocess.check_output(["git", "archive", RELEASES[release]], cwd=ROOT)
    with tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extraction_filter = getattr(tarfile, "data_filter", None)  # from Python 3.11.4
        files.extractall(tmp_path / "old")
    others = shutil.ignore_patterns(".*", "build", "tests", "*.egg-info", "__pycache__")
    shutil.copytree(ROOT, tmp_path / "new", ignore=others)
    (tmp_path / "job.sh").write_text(JOB.format(top=tmp_path))
    (tmp_path / "job.sh").chmod(0o755)
    (tmp_path / "node.sub").write_text(f"name = $(JOB)\n{SUBMIT}queue\n")
    (tmp_path / "chain.dag").write_text(
        "JOB first node.sub\nJOB second node.sub\nJOB third node.sub\n"
        "PARENT first CHILD second\nPARENT second CHILD third\n"
    )
    (runs := tmp_path / "runs").touch()
    site = Installation(tmp_path)
    site.install(tmp_path / "old")
    site.run("minicondor", "up", "--set", "NUM_CPUS=2")
    try:
        site.run("mc_submit_dag", "chain.dag")
        wait_until(lambda: "second" in runs.read_text())
        for name, more in {
            "running": "",
            "local": "universe = local",
            "queued": "",
            "held": "hold = true",
        }.items():
            site.run("mc_submit", "-", input=f"name = {name}\n{SUBMIT}{more}\nqueue\n")
        wait_until(lambda: {"running", "local"} <= set(runs.read_text().split()))

        site.install(tmp_path / "new")
        site.run("minicondor", "restart")
        (tmp_path / "go").touch()
        site.run("mc_release", "-all")
        wait_until(lambda: not site.run("mc_q", "-af", "ClusterId"))
        names = ["first", "second", "third", "running", "local", "queued", "held"]
        assert sorted(runs.read_text().split()) == sorted(names)
        for name in names:
            assert (tmp_path / f"{name}.out").read_text() == f"{name} is done\n"
        assert site.run("mc_history", "-af", "JobStatus", "ExitCode") == "4 0\n" * 8
    finally:
        (tmp_path / "go").touch()
        site.run("minicondor", "down")
