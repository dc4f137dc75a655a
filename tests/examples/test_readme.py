"""The README's commands do what it says."""

import os
import re
import shutil
import subprocess
import sysconfig
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
README = (ROOT / "README.md").read_text()


def block(heading, language):
    return re.search(rf"(?s)## {heading}\n.*?```{language}\n(.*?)```", README)[1]


def test_the_test_that_it_shows_is_the_example():
    example = (ROOT / "examples/testing/test_word_count.py").read_text()
    assert example.endswith(block("Test against a pool", "python"))


@pytest.mark.slow
def test_the_sweep_fails_six_times_and_then_succeeds(tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
    environment = {**os.environ, "PATH": path, "MINICONDOR_POOL": str(tmp_path / "pool")}
    script = "trap 'minicondor down --fast' EXIT\n" + block("Run a sweep", "sh")
    said = subprocess.check_output(["sh", "-c", script], cwd=tmp_path, env=environment, text=True)
    assert re.search(r"(?s)194 succeeded, 6 failed.*200 jobs: 200 succeeded", said), said
