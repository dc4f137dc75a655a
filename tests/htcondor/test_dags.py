"""The DAG builder: its files against those of the real `htcondor2.dags`, and run on a pool."""

from pathlib import Path

import pytest

from minicondor.dag import Options, read_dag
from minicondor.htcondor import HTCondorException, Submit, dags
from minicondor.htcondor.dags import exceptions


def every_feature(dags, submit):
    dag = dags.DAG(
        dagman_config={"DAGMAN_MAX_JOBS_IDLE": 5},
        dagman_job_attributes={"Team": '"blue"'},
        dot_config=dags.DotConfig(Path("a.dot"), update=True, overwrite=False),
        jobstate_log=Path("states"),
        node_status_file=dags.NodeStatusFile(Path("status"), update_time=5, always_update=True),
    )
    job = {"submit_description": submit(executable="/bin/true")}
    first = dag.layer(
        name="a",
        vars=[{"x": 'a "b" \\ c'}, {"x": 2}],
        retries=2,
        retry_unless_exit=0,
        pre=dags.Script("/bin/true", ["a", 1], retry=True, retry_status=4, retry_delay=6),
        post=dags.Script("/bin/false"),
        pre_skip_exit_code=9,
        priority=4,
        category="big",
        abort=dags.DAGAbortCondition(5, 0),
        **job,
    )
    second = first.child_layer(name="b", vars=[{}] * 4, noop={1: True}, done={2: True}, **job)
    third = second.child_layer(name="c", vars=[{}] * 4, edge=dags.OneToOne(), **job)
    third.child_layer(name="d", vars=[{}] * 6, edge=dags.Grouper(2, 3), **job)
    slicer = dags.Slicer(slice(None, None, 2), slice(1, None))
    third.child_layer(name="e", vars=[{}] * 3, edge=slicer, **job)
    last = dag.glob("[de]").child_subdag(name="f", dag_file=Path("inner.dag"))
    last.parent_layer(name="g", submit_description=Path("own.sub"))
    dag.final(name="end", **job)
    return dag


def meaning(file):
    """What DAGMan would make of it: the settings, and each node with the nodes it waits for."""
    dag = read_dag(Options((str(file),)))

    def parents(name):
        above = {parent for link in dag.nodes[name].above for parent in dag.links[link].parents}
        return {real for each in above for real in (parents(each) if "JOIN" in each else [each])}

    fields = "file noop done retries unless_exit pre_skip priority category abort is_final"
    nodes = {
        name: (
            [getattr(node, field) for field in fields.split()],
            node.variables,
            {when: script._replace(place=None) for when, script in node.scripts.items()},
            parents(name),
        )
        for name, node in dag.nodes.items()
        if "JOIN" not in name
    }
    reports = [each._replace(place=None) for each in (dag.dot, dag.status_file, dag.jobstate_log)]
    return nodes, reports, dag.config[0], [line.text for line in dag.submit_lines]


def test_the_files_mean_what_those_of_htcondor2_do(tmp_path, monkeypatch):
    monkeypatch.setenv("CONDOR_CONFIG", "ONLY_ENV")
    monkeypatch.setenv("_CONDOR_NETWORK_INTERFACE", "127.0.0.1")
    monkeypatch.chdir(tmp_path)
    real, theirs = pytest.importorskip("htcondor2"), pytest.importorskip("htcondor2.dags")
    expected = meaning(theirs.write_dag(every_feature(theirs, real.Submit), "theirs"))
    assert meaning(dags.write_dag(every_feature(dags, Submit), "ours")) == expected
    assert expected[0]["d:4"][-1] == {"c:2", "c:3"}
    assert all(hasattr(theirs, name) for name in dags.__all__)


def test_walking_and_selecting():
    dag = every_feature(dags, Submit)
    (middle,) = dag.glob("c")
    middle.add_parents(dag.glob("g")).remove_parents([dag.glob("g")])

    def names(nodes):
        return "".join(node.name for node in nodes)

    assert (names(dag.roots), names(dag.leaves), names(middle.children)) == ("ag", "f", "de")
    assert names(middle.walk_ancestors()) == "ba"
    assert names(middle.walk_descendants(dags.WalkOrder.BREADTH_FIRST)) == "def"
    assert names(middle.walk_descendants()) == "efd"
    assert sorted(dag.walk()) == list(dag.nodes) and len(dag.edges) == 7
    assert "Layer c 4 2 b[OneToOne]" in " ".join(dag.describe().split())


def test_a_choice_for_a_layer_and_a_category_limit_are_written(tmp_path):
    dag = dags.DAG(max_jobs_by_category={"big": 2})
    dag.layer(name="a", vars=[{}, {}], done=True, category="big")
    read = read_dag(Options((str(dags.write_dag(dag, tmp_path)),)))
    assert [node.done for node in read.nodes.values()] == [True, True] and read.limits == {"big": 2}


@pytest.mark.parametrize(
    ("options", "error"),
    [
        ({"name": "a"}, exceptions.DuplicateNodeName),
        ({"name": "b:c"}, exceptions.LayerNameContainsSeparator),
        ({"name": "../b"}, exceptions.DAGsException),
        ({"name": "b c"}, exceptions.DAGsException),
        ({"submit_description": "b.sub"}, exceptions.DAGsException),
        ({"vars": {"x": 1}}, exceptions.DAGsException),
        ({"vars": []}, exceptions.DAGsException),
        ({"vars": [{"x": "1\nJOB c c.sub"}]}, exceptions.DAGsException),
        ({"edge": dags.OneToOne()}, exceptions.OneToOneEdgeNeedsSameNumberOfVars),
        ({"edge": dags.Grouper(1, 1)}, exceptions.IncompatibleGrouper),
        ({"edge": dags.Grouper(3, 1)}, exceptions.IncompatibleGrouper),
    ],
)
def test_a_mistake_is_refused_before_a_file_is_written(tmp_path, options, error):
    dag = dags.DAG()
    with pytest.raises(error):
        dag.layer(name="a", vars=[{}, {}]).child_layer(**{"name": "b"} | options)
        dags.write_dag(dag, tmp_path / "out")
    assert not any(tmp_path.iterdir())


def test_iterators_and_paths_with_blanks(tmp_path):
    dag, pre = dags.DAG(), dags.Script(Path("my script"), map(str, [1, 2]))
    for name in "ab":
        dag.layer(name=name, pre=pre, dir="my folder")
    dag.nodes.add_children(node for node in [dag.layer(name="c")])
    assert "c" in dag and "c" in dag.nodes
    nodes = read_dag(Options((str(dags.write_dag(dag, tmp_path / "my flow")),))).nodes
    assert nodes["b:0"].scripts["PRE"].words == ("my script", "1", "2")
    assert (nodes["b:0"].file, nodes["b:0"].folder) == (f"{tmp_path}/my flow/b.sub", "my folder")
    assert len(nodes["c:0"].above) == 2


def test_nodes_of_two_dags_cannot_be_connected():
    with pytest.raises(HTCondorException, match="not in one DAG"):
        dags.DAG().layer(name="a").add_children(dags.DAG().layer(name="b"))


def test_a_dag_runs_and_is_written_again_without_what_finished(pool):
    script = pool.script("step", f"echo $1 >>{pool.folder}/ran; test $1 != b2 -o -e $2")
    step = Submit(executable=script, arguments=f"$(id) {pool.folder}/fixed")
    (pool.folder / "elsewhere").mkdir()
    dag = dags.DAG()
    first = dag.layer(name="a", submit_description=step, vars=[{"id": "a1"}, {"id": "a2"}])
    values = [{"id": "b1"}, {"id": "b2"}]
    first.child_layer(name="b", submit_description=step, vars=values, dir=Path("elsewhere"))
    with pytest.raises(exceptions.NoRescueFileFound):
        dags.find_rescue_file(pool.folder)
    assert pool.wait_for(pool.submit_dag(dags.write_dag(dag, pool.folder)))["ExitCode"] == 1
    dags.rescue(dag, dags.find_rescue_file(pool.folder))
    (pool.folder / "fixed").touch()
    again = dags.write_dag(dag, pool.folder, "again.dag")
    assert pool.wait_for(pool.submit_dag(again))["ExitCode"] == 0
    ran = (pool.folder / "ran").read_text().split()
    assert (sorted(ran[:2]), sorted(ran[2:])) == (["a1", "a2"], ["b1", "b2", "b2"])
