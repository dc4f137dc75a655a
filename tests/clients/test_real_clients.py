"""Unmodified releases of other people's tools, kept on loopback: `make test-clients`."""

import os
import shutil
import sys
from pathlib import Path

import pytest

from minicondor.htcondor import JobStatus, Submit
from minicondor.model.jobs import JobId

pytestmark = [pytest.mark.clients, pytest.mark.timeout(300), pytest.mark.pool(timeout=200)]


def statuses(pool):
    return [ad["JobStatus"] for ad in pool.schedd.history()]


def test_dask_jobqueue_computes_on_workers_that_are_jobs(pool):
    from dask_jobqueue import HTCondorCluster
    from distributed import Client

    with (
        HTCondorCluster(
            cores=1,
            memory="512MB",
            disk="10MB",
            log_directory="logs",
            worker_extra_args=["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0"],
            scheduler_options={"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"},
        ) as cluster,
        Client(cluster) as client,
    ):
        cluster.scale(jobs=2)
        client.wait_for_workers(2, timeout=200)
        squares = client.map(lambda n: n * n, range(100))
        assert client.submit(sum, squares).result() == 328350
        assert list(client.run(os.getenv, "BATCH_SYSTEM").values()) == ["HTCondor"] * 2
        names = {worker["name"] for worker in client.scheduler_info()["workers"].values()}
        assert len(names) == 2
    pool.wait_for_empty_queue()
    assert len(statuses(pool)) == 2


def test_parsl_runs_apps_through_its_condor_provider(pool):
    ran = pool.run(sys.executable, Path(__file__).with_name("parsl_workflow.py"))
    assert ran.stdout.split() == ["285", "HTCondor", "RUNNING"]
    pool.wait_for_empty_queue()
    assert statuses(pool) == [JobStatus.REMOVED]


def test_pycondor_runs_a_dag(pool):
    import pycondor

    square = pool.script("square.sh", "echo $(($1 * $1)) >square.$1")
    add = pool.script("add.sh", "cat square.[0-9] | awk '{ s += $1 } END { print s }' >sum")
    folders = {"submit": "submit", "log": "log", "output": "out", "error": "err"}
    dag = pycondor.Dagman("sums", submit="submit")
    inner = pycondor.Dagman("last", submit="submit", dag=dag)
    squares = pycondor.Job("square", str(square), dag=dag, retry=1, **folders)
    for n in range(1, 5):
        squares.add_arg(str(n))
    pycondor.Job("add", str(add), dag=inner, getenv=True, **folders)
    inner.add_parent(squares)
    dag.build_submit(fancyname=False)
    assert pool.wait_for(JobId(1, 0))["ExitCode"] == 0
    assert Path("sum").read_text() == "30\n"


def test_a_dag_written_by_htcondor2_runs(pool, monkeypatch):
    monkeypatch.setenv("CONDOR_CONFIG", "ONLY_ENV")
    monkeypatch.setenv("_CONDOR_NETWORK_INTERFACE", "127.0.0.1")
    import htcondor2
    from htcondor2 import dags

    def shell(command, **more):
        job = {"executable": "/bin/sh", "arguments": f"\"-c '{command}'\"", **more}
        return htcondor2.Submit({**job, "getenv": "PATH", "should_transfer_files": "NO"})

    dag = dags.DAG(
        dagman_config={"DAGMAN_MAX_JOBS_IDLE": 5},
        dagman_job_attributes={"Color": '"red"'},
        max_jobs_by_category={"narrow": 2},
        jobstate_log=Path("states"),
        dot_config=dags.DotConfig(Path("graph.dot")),
        node_status_file=dags.NodeStatusFile(Path("status")),
    )
    numbers = [{"n": n} for n in (1, 2, 3)]
    made = dag.layer(
        name="make", submit_description=shell("echo $(n) >n.$(n)"), vars=numbers, category="narrow"
    )
    scaled = made.child_layer(
        name="scale",
        submit_description=shell("sed s/$/$(n)/ n.1 n.2 n.3 >scaled.$(n)"),
        vars=numbers,
        retries=1,
        priority=2,
    )
    scaled.child_layer(
        name="gather",
        submit_description=shell("sort scaled.* >all"),
        post=dags.Script(shutil.which("cp"), ["all", "checked"]),
        abort=dags.DAGAbortCondition(9, 3),
    )
    final = shell("echo $(DAG_STATUS) >final")
    dag.final(name="final", submit_description=final)
    Path("final.sub").write_text(str(final))  # which write_dag forgets
    written = dags.write_dag(dag, pool.folder)
    assert "NOOP" in written.read_text()

    with pytest.warns(UserWarning, match="read as MAXJOBS"):
        job = Submit.from_dag(written)
    ad = pool.wait_for(JobId(pool.schedd.submit(job).cluster(), 0))
    assert (ad["ExitCode"], ad["Color"], Path("final").read_text()) == (0, "red", "0\n")
    assert Path("checked").read_text().split() == [a + b for a in "123" for b in "123"]
    assert all(map(os.path.exists, ["states", "graph.dot", "status"]))
