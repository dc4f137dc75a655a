"""The pytest plugin, in somebody else's project."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest


def run_pytest(folder, text):
    (folder / "test_theirs.py").write_text(text)
    command = [
        sys.executable,
        "-m",
        "pytest",
        "-q",
        "-p",
        "minicondor",
        "-p",
        "minicondor_simulation",
    ]
    only_ours = os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    return subprocess.run(command, cwd=folder, env=only_ours, capture_output=True, text=True)


def test_a_failure_shows_each_jobs_state_hold_reason_and_stderr(tmp_path):
    result = run_pytest(
        tmp_path,
        """
def test_it(pool):
    pool.wait_for(pool.submit(executable=pool.script("job.sh", "echo bad seed >&2; exit 2")))
    pool.wait_for(pool.submit(executable="/bin/true", transfer_output_files="result",
                              should_transfer_files="YES"))
""",
    )
    assert "GaveUp: job 2.0 did not reach COMPLETED: it is held" in result.stdout
    assert re.search(r"job 1\.0 .*completed with exit code 2\n +stderr: bad seed", result.stdout)
    assert re.search(r"job 2\.0 .*held: .*result", result.stdout)


def test_a_refusal_is_shown_at_the_tests_own_line(tmp_path):
    result = run_pytest(
        tmp_path,
        """
def test_submit(simulated_pool):
    simulated_pool.submit(executable="absent")

def test_dag(simulated_pool):
    simulated_pool.submit_dag("absent.dag")
""",
    )
    assert re.search(r"(?m)^E .*the executable \S+/absent does not exist$", result.stdout)
    assert re.search(r"(?m)^E .*cannot read absent.dag", result.stdout)
    assert re.findall(r"(?m)^(\S+\.py):(\d+):", result.stdout) == [
        ("test_theirs.py", "3"),
        ("test_theirs.py", "6"),
    ]


def test_a_project_that_wants_no_pool_loads_next_to_nothing(tmp_path):
    text = """
import sys

def test_it():
    assert len([name for name in sys.modules if name.startswith("minicondor")]) <= 7
    assert not {"trio", "lark", "msgspec", "cryptography", "psutil"} & set(sys.modules)
"""
    result = run_pytest(tmp_path, text)
    assert result.returncode == 0, result.stdout


@pytest.mark.slow
def test_the_manuals_examples_pass(tmp_path):
    page = (Path(__file__).parents[2] / "docs" / "testing.md").read_text()
    result = run_pytest(tmp_path, "\n".join(re.findall(r"(?s)```python\n(.*?)```", page)))
    assert result.returncode == 0, result.stdout
    assert "5 passed" in result.stdout
