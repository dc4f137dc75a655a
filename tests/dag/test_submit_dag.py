"""mc_submit_dag, as far as it goes with no pool."""

import os
from pathlib import Path

import pytest

import minicondor.htcondor as htcondor
from minicondor.dag import Options
from minicondor.dag.dagman_arguments import condor_dagman_arguments, read_arguments
from minicondor.tools.jobs.submit_dag import main

FILES = {"a.sub": "executable = /bin/true\nqueue", "pre.sh": ""}


@pytest.fixture
def submit(parse, capsys):
    def submit(text, *flags):
        parse(text, FILES)
        status = main([*flags, "work.dag"])
        return status, "".join(capsys.readouterr())

    return submit


def test_no_submit_writes_a_job_and_will_not_overwrite_it(submit):
    dag = 'JOB A a.sub\nSET_JOB_ATTR Color = "red"'
    assert submit(dag, "-No_Submit", "-MaxJobs", "3", "-append", "priority = 4")[0] == 0
    job = htcondor.Submit(Path("work.dag.condor.sub").read_text())
    assert (job["universe"], job["MY.Color"], job["priority"]) == ("scheduler", '"red"', "4")
    assert "maxjobs=3" in job["arguments"]
    status, said = submit(dag, "-no_submit")
    assert status == 1
    assert "Use -force" in said
    assert submit(dag, "-no_submit", "-f")[0] == 0


@pytest.mark.parametrize(
    ("text", "flags", "said"),
    [
        ("JOB A a.sub\nJOB B b.sub", "", "work.dag, line 2: the submit file b.sub of node B"),
        ("JOB A a.sub DIR d", "", "line 1: the submit file d/a.sub"),
        ("SUBDAG EXTERNAL A in.dag", "", "line 1: the DAG file in.dag"),
        ("JOB A a.sub\nSCRIPT PRE A gone.sh", "", "the PRE script gone.sh of node A"),
        ("JOB A a.sub\nJOBSTATE_LOG gone/log", "", "line 2: the folder gone does not exist"),
        ("JOB A a.sub\nCONFIG gone", "", "line 2: cannot read gone"),
        ("JOB A a.sub\nSET_JOB_ATTR X = 1 +", "", "work.dag, line 2"),
        ("JOB align a.sub", "-start_at allign", "did you mean align?"),
        ("JOB A a.sub", "-var x", "NAME=VALUE"),
        ("JOB A a.sub", "-maxjobs -1", "-maxjobs must be a whole number"),
        ("JOB A a.sub", "-dorescuefrom 2", "cannot read work.dag.rescue002"),
        ("JOB A a.sub", "-append queue", "cannot be added"),
        ("JOB A a.sub", "-load_save gone", "cannot read save_files/gone"),
        ("JOB A a.sub", "-load_save s -DoRecovery", "cannot be used together"),
        ("SUBDAG EXTERNAL A work.dag", "-do_recurse", "would contain itself"),
        ("JOB A a.sub", "-valgrind", "does not offer"),
    ],
)
def test_a_refusal_says_why_and_writes_nothing(submit, text, flags, said):
    status, printed = submit(text, "-no_submit", *flags.split())
    assert status == 1
    assert said in printed
    assert set(os.listdir()) == {"work.dag", *FILES}


@pytest.mark.parametrize("earlier", ["PARENT A CHILD B", "SCRIPT PRE B pre.sh"])
def test_a_file_that_an_earlier_step_may_write_is_only_warned_of(submit, earlier):
    status, said = submit(f"JOB A a.sub\nJOB B b.sub\n{earlier}", "-no_submit")
    assert status == 0
    assert "WARNING: work.dag, line 2: the submit file b.sub does not exist" in said


def test_recovery_without_a_journal_does_not_run_everything_again(submit):
    Path("work.dag.nodes.log").write_text("from HTCondor")
    status, said = submit("JOB A a.sub", "-no_submit", "-DoRecovery")
    assert (status, "cannot recover" in said) == (1, True)
    assert Path("work.dag.nodes.log").exists() and not Path("work.dag.condor.sub").exists()


def test_nodes_that_will_not_run_need_no_files(submit):
    status, said = submit("JOB A gone NOOP\nJOB B gone DONE", "-no_submit")
    assert (status, "WARNING" in said) == (0, False)


def test_a_knob_that_is_not_read_is_pointed_out(submit):
    Path("c").write_text("DAGMAN_MAX_JOBS_IDLE = 3\nDAGMAN_USE_STRICT = 0")
    said = submit("JOB A a.sub\nCONFIG c", "-no_submit")[1]
    assert "c, line 2: minicondor does not read DAGMAN_USE_STRICT" in said
    assert "IDLE" not in said


def test_the_graph_is_drawn_with_no_pool_and_no_files(submit):
    status, drawing = submit("JOB A x\nJOB B y\nPARENT A CHILD B", "-dot")
    assert (status, drawing.split()[0]) == (0, "digraph")
    assert '"A" -> "B";' in drawing
    assert set(os.listdir()) == {"work.dag", *FILES}


def test_with_no_pool_nothing_is_written(submit):
    assert "no pool is running" in submit("JOB A a.sub")[1]
    assert set(os.listdir()) == {"work.dag", *FILES}


def test_from_dag_takes_the_options_of_htcondor2(parse):
    parse("JOB A a.sub", FILES)
    job = htcondor.Submit.from_dag("work.dag", {"MaxIdle": 5, "PostRun": True, "batch-name": "b"})
    assert "maxidle=5 alwaysrunpost=True" in job["arguments"]
    assert job["batch_name"] == "b"
    with pytest.raises(htcondor.HTCondorException, match="did you mean maxjobs"):
        htcondor.Submit.from_dag("work.dag", {"maxjob": 1})


def test_options_survive_the_command_line():
    options = Options(("a b.dag", "$(x)'\"\udcff%41"), maxidle=0, autorescue=False, priority=-2)
    assert Options.from_words(options.words()) == options
    assert read_arguments(condor_dagman_arguments(options)) == options


def test_from_dag_only_warns_of_mistakes(parse):
    Path("work.dag").write_text("JOB A gone\nJOB")
    with pytest.warns(UserWarning, match="work.dag, line") as caught:
        assert htcondor.Submit.from_dag("work.dag")["universe"] == "scheduler"
    assert len(caught) == 2


def test_do_recurse_prepares_every_level(submit):
    os.mkdir("d")
    Path("d/mid.dag").write_text("SUBDAG EXTERNAL B low.dag")
    Path("d/low.dag").write_text("JOB C ../a.sub")
    assert submit("SUBDAG EXTERNAL A mid.dag DIR d", "-no_submit", "-do_recurse")[0] == 0
    assert "dag=low.dag" in Path("d/low.dag.condor.sub").read_text()


def test_a_named_rescue_file_sets_later_ones_aside(submit):
    for number in (1, 2):
        Path(f"work.dag.rescue00{number}").write_text("DONE A")
    assert submit("JOB A gone", "-no_submit", "-rescuefile", "work.dag.rescue001")[0] == 0
    assert sorted(map(str, Path().glob("*.rescue*"))) == [
        "work.dag.rescue001",
        "work.dag.rescue002.old",
    ]
