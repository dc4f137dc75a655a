"""The production DAGMan in a simulated pool."""

import os
import re

import pytest

from minicondor.daemons.simulation.pool import SimulatedPool
from minicondor.htcondor import DAGMan

DIAMOND = """
SUBMIT-DESCRIPTION nap {
    executable = /bin/sleep
    arguments = 10
    transfer_executable = false
}
JOB A nap
JOB B nap
JOB C nap
JOB D nap
PARENT A CHILD B C
PARENT B C CHILD D
SCRIPT POST B /bin/sleep 5
"""


def submitted(pool):
    return re.findall(r"DAG Node: (\w+)", (pool.folder / "work.dag.nodes.log").read_text())


def start(pool, text=DIAMOND):
    (pool.folder / "work.dag").write_text(text)
    return pool.submit_dag("work.dag")


@pytest.mark.slow
def test_a_dag_runs_the_same_way_each_time_and_replays(tmp_path):
    folder, environment, stories = os.getcwd(), dict(os.environ), []
    for _ in range(2):
        with SimulatedPool(seed=3) as pool:
            assert pool.wait_for(start(pool))["ExitCode"] == 0
            assert submitted(pool) == list("ABCD")
            stories.append(pool.story(verbose=True))
            pool.save(tmp_path / "run.replay")
    assert stories[0] == stories[1]
    assert (os.getcwd(), dict(os.environ)) == (folder, environment)
    with SimulatedPool.load(tmp_path / "run.replay") as pool:
        assert submitted(pool) == list("ABCD")


@pytest.mark.parametrize(
    ("victim", "message"), [("dagman", "Commit"), ("schedd", "Commit"), ("dagman", "RunEnded")]
)
def test_each_node_runs_once_whatever_is_killed(victim, message):
    with SimulatedPool() as pool:
        dag = start(pool)
        pool.run_until_message(message)
        pool.kill(victim)
        assert pool.wait_for(dag)["ExitCode"] == 0
        assert submitted(pool) == list("ABCD")


def test_a_paused_dag_waits_through_a_reboot():
    with SimulatedPool() as pool:
        dag = start(pool)
        pool.advance(5)
        control = DAGMan(dag.cluster, pool.schedd)
        assert control.halt(pause=True)[0]
        pool.reboot("submit")
        pool.advance(30)
        assert (submitted(pool), pool.ad(dag)["DAG_Status"]) == (["A"], 6)
        assert control.resume()[0]
        assert pool.wait_for(dag)["ExitCode"] == 0


def test_removal_runs_the_final_node_and_ends_a_sub_dag():
    with SimulatedPool() as pool:
        (pool.folder / "inner.dag").write_text(DIAMOND)
        dag = start(pool, "SUBDAG EXTERNAL S inner.dag\nFINAL F {\nexecutable = /bin/true\n}")
        pool.advance(5)
        pool.remove(dag)
        pool.wait_for_empty_queue()
        assert submitted(pool) == ["S", "F"]
        assert (pool.folder / "inner.dag.rescue001").exists()
