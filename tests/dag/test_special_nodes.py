"""Weak links, tolerance, SERVICE, PROVISIONER, save points and halts, with no pool."""

import pytest

from minicondor.dag import Failure, State, Step
from minicondor.dag.control import Halt
from minicondor.dag.graph import When
from minicondor.dag.journal import Status
from minicondor.dag.rescue import finished_nodes
from minicondor.dag.run_state import RunState
from minicondor.dag.settings import Settings

ABC = "JOB A s\nJOB B s\nJOB C s\n"


@pytest.fixture
def begin(parse):
    return lambda text, **settings: RunState(parse(text), Settings(**settings), {})


def submit(run, jobs=1):
    names = []
    while node := run.take_job():
        run.submitting(node, 7, jobs, 0)
        names.append(node.name)
    return "".join(names)


def end(run, name, *codes):
    run.job_ended(run.dag.nodes[name], dict(enumerate(codes)))


def restarted(run):
    return RunState(run.dag, run.settings, run.records, run.stopped)


@pytest.mark.parametrize("restart", [lambda run: run, restarted])
@pytest.mark.parametrize(
    ("links", "following", "futile", "finished"),
    [
        ("WEAK PARENT A CHILD B C", "BC", 0, ["A"]),
        ("WEAK PARENT A CHILD B\nPARENT A CHILD C", "B", 1, []),
        ("PARENT A CHILD B\nWEAK PARENT B CHILD C", "", 2, []),
        ("WEAK PARENT A CHILD B C\nPARENT A CHILD B C", "", 2, []),
    ],
)
def test_a_weak_link_needs_only_that_its_parent_ran(
    begin, restart, links, following, futile, finished
):
    run = begin(ABC + links)
    assert submit(run) == "A"
    end(run, "A", 1)
    run = restart(run)
    assert (submit(run), run.counts[State.FUTILE]) == (following, futile)
    assert finished_nodes(run.dag, run.records.values()) == finished


@pytest.mark.parametrize(
    ("line", "default", "state"),
    [
        ("", 0, State.ERROR),
        ("", 2, State.DONE),
        ("TOLERANCE A 1", 2, State.ERROR),
        ("TOLERANCE ALL_NODES 2 WAIT", 0, State.DONE),
        ("TOLERANCE A 49%", 0, State.ERROR),
        ("TOLERANCE A 50% FAIL_FAST", 0, State.DONE),
    ],
)
def test_some_jobs_may_fail(begin, line, default, state):
    submit(run := begin(f"JOB A s\n{line}", tolerated_failures=default), jobs=4)
    end(run, "A", 0, 3, None, 0)
    assert run.records["A"].state is state


def test_a_failure_names_its_step_and_its_job(begin):
    run = begin(ABC + "JOB D s\nSCRIPT POST B p\nSCRIPT PRE C p")
    a, b, c, d = run.dag.nodes.values()
    submit(run, jobs=3)
    run.job_ended(a, {0: 0, 2: 9, 1: None})
    run.job_ended(b, {1: -11, 0: 0, 2: 0})
    assert run.records["B"].returns == (0, -11, 0)
    run.script_ended(b, When.POST, 4)
    run.script_ended(c, When.PRE, 5)
    run.not_submitted(d, "no")
    assert [Failure.of(record)[1:] for record in run.records.values()] == [
        (Step.JOB, "7.2", "its job 7.2 exited with 9"),
        (Step.POST, "7.1", "its POST script exited with 4, after its job 7.1 died of signal 11"),
        (Step.PRE, None, "its PRE script exited with 5"),
        (Step.SUBMIT, None, "its job could not be submitted: no"),
    ]


def test_services_start_first_outlast_final_and_decide_nothing(begin):
    run = begin("JOB A s\nFINAL F s\nSERVICE S s\nSERVICE T s\nRETRY ALL_NODES 1", max_jobs=1)
    assert submit(run) == "STA"
    end(run, "T", 1)
    end(run, "A", 0)
    assert (submit(run), run.stop_services_if_due()) == ("F", False)
    end(run, "F", 0)
    assert (run.stop_services_if_due(), run.exit_code) == (True, None)
    end(run, "S", None)
    assert (run.exit_code, run.status, run.counts.total()) == (0, Status.OK, 2)


def test_the_provisioner_lets_the_others_start_once(begin):
    run = begin("JOB A s\nSERVICE S s\nPROVISIONER P s")
    assert submit(run) == "P"
    run = restarted(run)
    assert submit(run) == ""
    run.provisioned()
    run = restarted(run)
    assert submit(run) == "SA"
    end(run, "A", 0)
    assert not run.stop_services_if_due()
    end(run, "P", 0)
    assert finished_nodes(run.dag, run.records.values()) == ["A"]


def test_a_provisioner_that_ends_too_soon_fails_the_dag(begin):
    submit(run := begin("JOB A s\nFINAL F s\nPROVISIONER P s"))
    end(run, "P", 0)
    for each in (run, restarted(run)):
        assert (submit(each), each.exit_code) == ("", 1)
    assert "ProvisionerState" in run.records["P"].detail


def test_a_save_point_is_due_once_with_what_was_done(begin):
    run = begin(ABC + "PARENT A CHILD B\nSAVE_POINT_FILE B\nSAVE_POINT_FILE C ./c\nRETRY B 1")
    submit(run)
    end(run, "A", 0)
    submit(run)
    end(run, "B", 1)
    due = [(node.save_file, done) for node, done in run.save_points_due]
    assert due == [("./c", []), ("save_files/B-work.dag.save", ["A"])]


def test_a_halt_drains_the_dag_and_then_final_runs(begin):
    submit(run := begin("JOB A s\nJOB B s\nPARENT A CHILD B\nFINAL F s"))
    run.halt = Halt.HALT
    assert not run.is_drained
    end(run, "A", 0)
    assert (submit(run), run.is_drained) == ("", True)
    run.stop(Status.HALTED, 1)
    assert submit(run) == "F"


def test_values_need_no_quotes_and_the_outermost_description_wins(parse, warnings):
    text = "SUBMIT-DESCRIPTION d {\nx = %s\n}\nJOB A d\n"
    dag = parse(text % 1 + "SPLICE S in\nVARS A a=1 b='c d' e=\"\"", {"in": text % 2})
    assert [each.value for each in dag.nodes["A"].variables.values()] == ["1", "c d", ""]
    assert dag.nodes["S+A"].inline.text == "x = 1"
    assert "in, line 2: not used" in warnings[0]
