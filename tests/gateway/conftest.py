"""Real clients run in processes of their own, whose CONDOR_CONFIG is always a gateway's."""

import importlib.util
import os
import sys
import textwrap
from pathlib import Path

import pytest

from minicondor.testing import Pool

INSTALLED = Path(__file__).parents[2] / "build" / "htcondor-clients"
PRELUDE = """
import os, time, warnings
import htcondor2 as htcondor
from htcondor2 import JobAction, Submit
warnings.simplefilter("error")
schedd, collector = htcondor.Schedd(), htcondor.Collector()

def refusal(call, *arguments, **keywords):
    try:
        call(*arguments, **keywords)
    except htcondor.HTCondorException as error:
        return str(error)
    raise AssertionError("it was not refused")

def wait_until(condition):
    while not (result := condition()):
        time.sleep(0.02)
    return result

def sleeper(**commands):
    return Submit({"executable": "/bin/sleep", "arguments": "600", **commands})
"""


@pytest.fixture(scope="module")
def shared_pool():
    with Pool(cedar=True, timeout=20, DENY_WRITE="daemon@*", DENY_READ="bin@*") as pool:
        pool.folder.chmod(0o777)
        yield pool
        assert "BUG" not in pool.logs()


@pytest.fixture
def pool(shared_pool):
    yield shared_pool
    shared_pool.run("mc_rm", "-all", check=False)
    shared_pool.wait_for_empty_queue()


@pytest.fixture
def installed():
    assert INSTALLED.is_dir(), "`make test-htcondor-clients` installs what this test needs"
    return INSTALLED


@pytest.fixture
def python():
    if not importlib.util.find_spec("htcondor2"):
        pytest.skip("HTCondor's wheel is made for Linux only")
    return sys.executable


@pytest.fixture
def client(pool, python):
    """Runs code that uses the real bindings, as us or as another user. Gives what it prints."""

    def run(code, user=None):
        prelude = PRELUDE
        if user:
            if os.geteuid():
                pytest.skip("only root can be another user")
            prelude += f"import pwd; os.setuid(pwd.getpwnam({user!r}).pw_uid)\n"
        return pool.run(python, "-c", prelude + textwrap.dedent(code)).stdout.strip()

    return run


@pytest.fixture
def two_nodes(tmp_path):
    """A DAG whose nodes write their names to `steps`. B fails while a file `broken` exists."""
    (tmp_path / "step").write_text(
        f"#!/bin/sh\ncd {tmp_path}\n[ $1 = B -a -e broken ] && exit 1\necho $1 >> steps\n"
    )
    (tmp_path / "step").chmod(0o755)
    (tmp_path / "step.sub").write_text(f"executable = {tmp_path}/step\narguments = $(JOB)\nqueue\n")
    (tmp_path / "knobs").write_text("DAGMAN_MAX_JOBS_IDLE = 5\n")
    nodes = "".join(f"JOB {node} {tmp_path}/step.sub\n" for node in "AB")
    (tmp_path / "two.dag").write_text(f"{nodes}PARENT A CHILD B\nCONFIG {tmp_path}/knobs\n")
    return tmp_path / "two.dag"
