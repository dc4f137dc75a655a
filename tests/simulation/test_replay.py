"""One seed, one history."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from minicondor.daemons.simulation import SimulatedPool


def one_job(seed):
    with SimulatedPool(seed=seed) as pool:
        job = pool.submit(executable="/bin/echo", arguments="hello", should_transfer_files="YES")
        pool.wait_for(job)
        assert pool.stdout(job) == "hello\n"
        return pool.messages()


def test_one_seed_gives_the_same_messages_at_the_same_times():
    first = one_job(7)
    assert {"Matches", "RequestClaim", "RunJob", "RunEnded"} <= {sent.type for sent in first}
    assert one_job(7) == first
    assert one_job(8) != first


@pytest.mark.slow
def test_a_story_does_not_depend_on_the_hash_seed():
    command = [Path(sys.executable).with_name("minicondor"), "simulate", "--seed", "3", "-v"]
    stories = [
        subprocess.check_output(command, env=os.environ | {"PYTHONHASHSEED": value}, text=True)
        for value in ("1", "2")
    ]
    assert stories[0] == stories[1]
    assert " FAULT " in stories[0]
    assert stories[0].endswith("every invariant held\n")
