import os

from minicondor.classad import parseAds
from minicondor.dag import DagFiles, State, read_states
from minicondor.htcondor import JobAction, JobStatus, Submit
from minicondor.model.jobs import JobId


def test_variables_reach_if_and_include_and_the_command_line_beats_them(desk):
    desk.write(
        {
            "L.inc": "more = low $(who) $(own)",
            "v.sub": "own = file\nif defined band\n include : $(band).inc\nelse\n"
            " more = none $(who) $(own)\nendif\n" + desk.read("step.sub"),
        }
    )
    dag = """
        JOB A v.sub
        JOB B v.sub
        PARENT A CHILD B
        VARS A band="L" own="lost" who="lost"
        VARS B APPEND own="dag"
    """
    assert desk.run(dag, "-var", "who=me") == 0
    assert desk.order() == ["A low me file", "B none me dag"]


def test_a_run_starts_at_a_node_and_keeps_its_files_elsewhere(desk, chain):
    desk.write({"inner.dag": chain("x")})
    dag = chain("ABC") + "JOB other step.sub\nSUBDAG EXTERNAL S inner.dag\nPARENT C CHILD S"
    before = {*os.listdir(desk.folder), "work.dag"}
    assert desk.run(dag, "-start_at", "B", "-state_dir", "own files") == 0
    assert desk.order() == ["B", "C", "x"]
    assert set(os.listdir(desk.folder)) == before | {"own files"}
    states = read_states(DagFiles("work.dag", str(desk.folder / "own files")))
    assert set(states.values()) == {State.DONE}


def test_a_node_asks_for_the_host_of_another_even_after_a_rescue(desk, chain):
    desk.write({"fail.B": ""})
    dag = chain("ABC") + "SAME_HOST C A"
    assert desk.run(dag) == 1
    desk.unlink("fail.B")
    assert desk.run(dag) == 0
    assert desk.order() == ["A", "B", "B", "C"]
    a, c = (desk.pool.schedd.history(f'DAGNodeName == "{n}"', match=1)[0] for n in "AC")
    host = a["LastRemoteHost"].partition("@")[2]
    assert str(c.lookup("Requirements")).endswith(f'&& TARGET.Machine == "{host}"')


def test_one_failed_job_ends_its_node_and_post_is_told(desk):
    desk.write({"fail.1": "", **{f"stay.{proc}": "" for proc in (0, 2, 3, 4)}})
    dag = """
        JOB A {
            executable = step.sh
            arguments = $(Process)
            should_transfer_files = NO
            max_materialize = 2
            queue 5
        }
        SCRIPT POST A step.sh post $RETURN $JOB_COUNT $success x$JOB
    """
    assert desk.run(dag) == 0
    assert "post 1 5 False x$JOB" in desk.order()


def test_a_node_that_cannot_run_fails_alone_and_says_why(desk, chain):
    desk.write({"plain": ""})
    dag = chain("AB") + "JOB bad {\n\nexecutable = step.sh\nrequest_cpus = 1 +\n}\n"
    dag += "JOB mute step.sub\nSCRIPT PRE mute plain\nPARENT bad CHILD B"
    ad = desk.end(desk.start(dag))
    counts = [ad[f"DAG_Nodes{name}"] for name in ("Done", "Failed", "Futile")]
    assert (ad["ExitCode"], counts, desk.order()) == (1, [1, 2, 1], ["A"])
    assert "ERROR: node bad: work.dag, line 7: " in desk.read("work.dag.dagman.out")
    assert "plain: Permission denied" in desk.read("work.dag.dagman.out")
    assert "# bad failed: its job could not be submitted" in desk.read("work.dag.rescue001")


def test_limits_hold_nodes_back_and_reports_show_it(desk):
    desk.write({"c": "DAGMAN_MAX_JOBS_IDLE = 2"})
    dag = "".join(f"JOB {name} step.sub\n" for name in "ABC")
    dag += 'VARS ALL_NODES hold="true"\nCONFIG c\nNODE_STATUS_FILE status 0\nDOT g.dot UPDATE\n'
    job = desk.start(dag + "JOBSTATE_LOG states")
    desk.pool.wait_until(lambda: (desk.folder / "status").exists())
    whole, *nodes, end = parseAds(desk.read("status"))
    assert [node["NodeStatus"] for node in nodes] == [3, 3, 1]
    assert (whole["NodesQueued"], end["Type"]) == (2, "StatusEnd")
    assert [ad["DAGNodeName"] for ad in desk.nodes(job)] == ["A", "B"]
    assert "work.dag+" in desk.pool.run("mc_q").stdout
    refused = desk.pool.run("mc_submit_dag", "-force", "work.dag", check=False)
    assert f"in the queue, as job {job.cluster}" in refused.stderr

    def release_all():
        desk.pool.schedd.act(JobAction.Release, "true")
        return desk.pool.status(job) is JobStatus.COMPLETED

    desk.pool.wait_until(release_all)
    assert next(iter(parseAds(desk.read("status"))))["DagStatus"] == 5
    assert desk.read("g.dot").count("palegreen") == 3
    assert " C JOB_SUCCESS 0 - - 3\n" in desk.read("states")


def test_maxjobs_lets_nodes_in_one_by_one(desk):
    assert desk.run("".join(f"JOB {name} step.sub\n" for name in "ABC"), "-maxjobs", "1") == 0
    codes = [line[:3] for line in desk.read("work.dag.nodes.log").splitlines()]
    assert [code for code in codes if code in ("000", "005")] == ["000", "005"] * 3


def test_a_script_may_defer_and_keep_its_output(desk):
    desk.pool.script("pre.sh", "echo try $WORD; [ -e once ] && exit 0; touch once; exit 9")
    dag = "JOB A step.sub\nSCRIPT DEFER 9 0 DEBUG said STDOUT PRE A pre.sh\nENV SET WORD=it's $(x)"
    assert desk.run(dag) == 0
    first, said, second, again = desk.read("said").splitlines()
    assert first.startswith("*** Node=A Type=PRE Status=9 ")
    assert (second.split()[3], said, again) == ("Status=0", "try it's $(x)", said)


def test_a_hold_script_runs_and_a_removed_job_fails_its_node(desk):
    desk.write({"stay.A": ""})
    job = desk.start("JOB A step.sub\nSCRIPT HOLD A step.sh held\nSCRIPT POST A step.sh $RETURN")
    desk.await_step("A")
    desk.pool.schedd.act(JobAction.Hold, f"DAGManJobId == {job.cluster}")
    desk.await_step("held")
    desk.pool.schedd.act(JobAction.Remove, f"DAGManJobId == {job.cluster}")
    desk.end(job)
    assert desk.order() == ["A", "held", "-1002"]


def test_from_dag_runs_a_dag_of_any_name(desk, chain, monkeypatch):
    name = 'it\'s $(a) "b".dag'
    desk.write({name: chain("AB"), "random.py": "raise SystemExit(9)"})
    monkeypatch.chdir(desk.folder)
    monkeypatch.setenv("MINICONDOR_POOL", str(desk.pool.directory))
    cluster = desk.pool.schedd.submit(Submit.from_dag(name)).cluster()
    assert desk.end(JobId(cluster, 0))["ExitCode"] == 0
    assert desk.order() == ["A", "B"]


def test_many_nodes_get_cluster_ids_without_gaps(desk):
    names = [f"n{i}" for i in range(13)]
    job = desk.start(
        "".join(f"JOB {name} step.sub\n" for name in names) + 'VARS ALL_NODES hold="1"'
    )
    queued = desk.pool.wait_until(lambda: desk.nodes(job))
    assert [(ad["ClusterId"] - job.cluster, ad["DAGNodeName"]) for ad in queued] == list(
        enumerate(names, 1)
    )
    assert desk.pool.submit(executable="/bin/true").cluster == job.cluster + 14


def test_getenv_hands_a_value_with_line_breaks_down_to_the_job(desk):
    desk.pool.script("show.sh", 'printf %s "$POEM" >shown')
    desk.write(
        {"show.sub": "executable = show.sh\ngetenv = POEM\nshould_transfer_files = NO\nqueue"}
    )
    desk.write({"work.dag": "JOB A show.sub\nENV GET POEM\n"})
    poem = 'it\'s "one"\n\\n two\n'
    desk.pool.run("env", f"POEM={poem}", "mc_submit_dag", "work.dag")
    desk.pool.wait_for_empty_queue()
    assert desk.read("shown") == poem


def test_a_node_runs_in_its_remote_initialdir_as_pegasus_asks(desk):
    desk.write({"far/order": ""})
    assert desk.run(f"JOB A step.sub\nVARS A remote_initialdir={desk.folder}/far") == 0
    assert (desk.order(), desk.read("far/order")) == ([], "A\n")
