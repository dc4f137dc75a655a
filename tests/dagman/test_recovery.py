import contextlib
import os
import random
import signal

import pytest

from minicondor.dag import State
from minicondor.dag.journal import Began, Ended, Journal, Record
from minicondor.htcondor import JobEventType
from minicondor.wire.queue import NewCluster


@pytest.mark.slow
def test_killed_again_and_again_it_runs_each_node_once(desk, chain):
    names, dice = [f"n{i}" for i in range(12)], random.Random(1)
    job = desk.start(chain(names) + "SCRIPT POST ALL_NODES /bin/true")
    for life in range(1, 6):
        lines = len(desk.read("work.dag.dagman.out").splitlines()) if desk.pids() else 0
        goal = lines + dice.randint(4, 12)

        def has_gone_far_enough(life=life, goal=goal):
            said = len(desk.pids()) == life and desk.read("work.dag.dagman.out")
            return said and (len(said.splitlines()) >= goal or "EXITING" in said)

        desk.pool.wait_until(has_gone_far_enough)
        if len(desk.order()) == len(names):
            break
        with contextlib.suppress(ProcessLookupError):
            os.kill(desk.pids()[-1], signal.SIGKILL)
    assert desk.end(job)["ExitCode"] == 0
    assert desk.order() == names
    assert len(desk.pids()) > 1


@pytest.fixture
def held(desk):
    """A DAGMan job that has yet to start, so that a test can write what a killed one left."""
    job = desk.start("JOB A step.sub", "-append", "hold = true")
    return job, Began(desk.pool.ad(job)["GlobalJobId"], 1), str(desk.folder / "work.dag.journal")


def test_killed_between_journal_and_schedd_it_sends_the_same_cluster(desk, held):
    job, began, journal = held
    cluster = desk.pool.schedd.peer.call(NewCluster()).cluster
    Journal(journal, [began, Record("A", State.SUBMITTED, cluster=cluster, jobs=1)])
    desk.pool.release(job)
    assert desk.end(job)["ExitCode"] == 0
    ran = desk.pool.schedd.history(f"DAGManJobId == {job.cluster}")
    assert ([ad["ClusterId"] for ad in ran], desk.order()) == ([cluster], ["A"])


def test_killed_with_only_its_exit_left_it_runs_nothing(desk, held):
    job, began, journal = held
    Journal(journal, [began, Ended(7)])
    desk.pool.release(job)
    assert (desk.end(job)["ExitCode"], desk.order()) == (7, [])


def test_a_node_that_ends_while_dagman_is_held_and_its_log_is_lost_counts(desk, chain):
    desk.write({"stay.A": ""})
    job = desk.start(chain("AB"))
    desk.await_step("A")
    desk.pool.hold(job)
    desk.pool.wait_for(job, JobEventType.JOB_HELD)
    desk.unlink("stay.A")
    desk.pool.wait_until(lambda: "005 (" in desk.read("work.dag.nodes.log"))
    desk.unlink("work.dag.nodes.log")
    desk.pool.release(job)
    assert (desk.end(job)["ExitCode"], desk.order()) == (0, ["A", "B"])


def test_removing_a_held_dagman_removes_its_jobs_and_the_next_takes_over(desk, chain):
    desk.write({"stay.B": ""})
    job = desk.start(chain("ABC"))
    desk.await_step("B")
    desk.pool.hold(job)
    desk.pool.wait_for(job, JobEventType.JOB_HELD)
    desk.pool.remove(job)
    desk.pool.wait_for_empty_queue()
    desk.unlink("stay.B")
    assert desk.run(chain("ABC")) == 0
    assert desk.order() == ["A", "B", "B", "C"]


def test_removal_reaches_scripts_and_subdags_and_then_final_runs(desk, chain):
    desk.write({"stay.x": "", "stay.pre": "", "inner.dag": chain("wx")})
    job = desk.start(
        "SUBDAG EXTERNAL S inner.dag\nJOB A step.sub\nSCRIPT PRE A step.sh pre\n"
        'FINAL F step.sub\nVARS F more="$(DAG_STATUS)"'
    )
    desk.await_step("x")
    desk.pool.remove(job)
    desk.pool.wait_for_empty_queue()
    assert (sorted(desk.order()[:-1]), desk.order()[-1]) == (["pre", "w", "x"], "F 4")
    assert "DONE w" in desk.read("inner.dag.rescue001")
    assert "DONE" not in desk.read("work.dag.rescue001")


@pytest.mark.slow
def test_it_outlasts_the_schedd_and_a_stop_of_the_pool(desk, chain):
    desk.write({"stay.A": "", "stay.C": ""})
    job = desk.start(chain("ABCD"))
    desk.await_step("A")
    desk.pool.kill("schedd")
    desk.unlink("stay.A")
    desk.await_step("C")
    desk.pool.down()
    desk.unlink("stay.C")
    desk.pool.up()
    assert desk.end(job)["ExitCode"] == 0
    assert desk.order() == ["A", "B", "C", "C", "D"]  # C was evicted, unfinished


def test_a_script_that_a_shutdown_reaches_first_runs_again(desk):
    shutdown = "[ -e once ] && exit; touch once; (sleep 0.3; kill $PPID) & kill $$"
    desk.pool.script("pre.sh", shutdown)
    assert desk.run("JOB A step.sub\nSCRIPT PRE A pre.sh") == 0
    assert (desk.order(), len(desk.pids())) == (["A"], 2)
