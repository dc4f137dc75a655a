"""Halts, limits, special nodes and what is reported, with a real DAGMan."""

import json
import re
import sysconfig

from minicondor.classad import parseAds
from minicondor.dag import DagFiles, read_failures
from minicondor.htcondor import DAGMan


def test_a_dag_is_throttled_then_halted_and_goes_on_from_a_save_point(desk, chain):
    desk.write({"stay.B": ""})
    text = chain("ABC") + "SCRIPT POST B step.sh post\nSAVE_POINT_FILE B"
    job = desk.start(text)
    dag = DAGMan(job.cluster, desk.pool.schedd)
    desk.await_step("B")
    limits = dag.throttle(max_nodes=3, max_idle=0, max_pre=500, max_post=2)
    names = ("Jobs", "Idle", "PreScripts", "PostScripts")
    assert [limits[f"DAGMan_Max{name}"] for name in names] == [3, 1000, 20, 2]
    assert dag.halt("lunch") == (True, f"Halted DAG {job.cluster}")
    desk.unlink("stay.B")
    ad = desk.end(job)
    assert (ad["ExitCode"], ad["DAG_Status"], desk.order()) == (1, 6, ["A", "B", "post"])
    assert dag.resume() == (False, f"DAG {job.cluster} is not in the queue")
    metrics = json.loads(desk.read("work.dag.metrics"))
    assert [metrics[name] for name in ("nodes", "nodes_succeeded", "DagStatus")] == [3, 2, 6]
    assert desk.run(text, "-load_save", "B-work.dag.save") == 0
    assert desk.order()[3:] == ["B", "post", "C"]


def test_a_provisioner_goes_first_and_a_service_is_removed_last(desk):
    desk.write({"stay.P": "", "stay.S": "", "c": "DAGMAN_INHERIT_ATTRS = Color"})
    text = 'JOB A step.sub\nSERVICE S step.sub\nPROVISIONER P step.sub\nVARS S universe="local"\n'
    job = desk.start(text + 'CONFIG c\nSET_JOB_ATTR Color = "red"')
    desk.await_step("P")
    assert [(ad["DAGNodeName"], ad["Color"]) for ad in desk.nodes(job)] == [("P", "red")]
    desk.pool.schedd.edit('DAGNodeName == "P"', "ProvisionerState", 2)
    desk.await_step("A")
    desk.await_step("S")
    desk.unlink("stay.P")
    ad = desk.end(job)
    assert (ad["ExitCode"], ad["DAG_NodesTotal"], desk.nodes(job)) == (0, 2, [])


def test_condor_dagman_runs_a_dag_and_names_the_job_that_failed(desk):
    desk.write({"fail.1": ""})
    text = """
        JOB A {
            executable = step.sh
            arguments = $(Process)
            should_transfer_files = NO
            queue 3
        }
        TOLERANCE A 0 WAIT
        SCRIPT POST A step.sh 1 $EXIT_CODE_LIST
        NODE_STATUS_FILE status
    """
    program = f"{sysconfig.get_path('scripts')}/mc_dagman"
    job = desk.start(text, "-dagman", program, "-insert_env", "MINICONDOR_DAGMAN_JOB=")
    ad, failed = desk.end(job), f"{job.cluster + 1}.1"
    assert "1 0,1,0" in desk.order()
    for each in (*ad["DAG_FailedNodes"], list(parseAds(desk.read("status")))[1]):
        assert (each["Node"], each["FailedStep"], each["FailedJob"]) == ("A", "POST", failed)
    assert read_failures(DagFiles(str(desk.folder / "work.dag")))[0].job == failed
    said = re.sub(r"(?m)^\S+ \S+ ", "", desk.read("work.dag.dagman.out")).splitlines()
    wanted = [
        f"** condor_scheduniv_exec.{job} (CONDOR_DAGMAN) STARTING UP",
        "Parsing work.dag ...",
        "Submitting HTCondor Node A job(s)...",
        f"Event: ULOG_SUBMIT for HTCondor Node A ({failed}.0)",
        f"Node A job proc ({failed}.0) failed with status 1.",
        "Running POST script of Node A...",
        "POST Script of node A failed with status 1",
        "ERROR: node A failed: its POST script exited with 1, "
        f"after its job {failed} exited with 1",
    ]
    assert [line for line in said if line in wanted] == wanted
    assert re.search(r"\(condor_DAGMAN\) pid \d+ EXITING WITH STATUS 1$", said[-1])
