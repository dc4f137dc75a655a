import random
import sys
from collections import Counter

import pytest

from minicondor.dag import DagFiles, State, read_states
from minicondor.dag.graph import When
from minicondor.dag.journal import Began, Journal, Record, Status, read_journal
from minicondor.dag.run_state import RunState
from minicondor.dag.settings import Settings
from minicondor.errors import MinicondorError

NO_LIMITS = Settings()


class Run:
    """Plays DAGMan and the pool. `outcome(name, step, retry)` is how each step ends."""

    def __init__(self, dag, outcome=lambda *_: 0, settings=NO_LIMITS):
        self.dag, self.outcome, self.settings = dag, outcome, settings
        self.progress = RunState(dag, settings, {})
        self.running, self.ran = [], []

    def crash(self):
        """Jobs outlive DAGMan. Scripts do not."""
        old = self.progress
        self.progress = RunState(self.dag, self.settings, old.records, old.stopped)
        self.running = [each for each in self.running if each[1] == "job"]

    def start(self):
        while node := self.progress.take_job():
            self.progress.submitting(node, 1, 1, 0)
            self.running.append((node, "job"))
        while self.progress.scripts_due:
            self.running.append(self.progress.scripts_due.popleft())

    def end(self, which=-1):
        progress, (node, step) = self.progress, self.running.pop(which)
        if progress.is_stopped(node):
            if step == "job":
                progress.job_ended(node, {0: None})
            return
        self.ran.append((node.name, str(step), retry := progress.records[node.name].retry))
        if step == "job":
            progress.job_ended(node, {0: self.outcome(*self.ran[-1])})
        else:
            progress.script_ended(node, step, self.outcome(node.name, str(step), retry))

    def to_the_end(self):
        while self.start() or self.progress.exit_code is None:
            self.end()
        return self.progress.exit_code

    def states(self):
        return {name: record.state for name, record in self.progress.records.items()}


def random_dag(dice):
    lines = ["FINAL F s"] * dice.randrange(2) + [f"MAXJOBS c {dice.randint(1, 2)}"]
    for i in range(12):
        lines += [f"JOB n{i} s {'NOOP' * (dice.random() < 0.2)}", f"RETRY n{i} {dice.randrange(3)}"]
        extras = ["SCRIPT PRE {} p", "SCRIPT POST {} p", "CATEGORY {} c", "PRIORITY {} 1"]
        lines += [each.format(f"n{i}") for each in dice.sample(extras, 2)]
        if parents := dice.sample(range(i), min(i, dice.randrange(3))):
            lines.append(f"PARENT {' '.join(f'n{p}' for p in parents)} CHILD n{i}")
    dice.shuffle(lines)
    return "\n".join(lines)


@pytest.mark.parametrize("seed", range(40))
def test_order_limits_and_results_hold_whenever_dagman_crashes(parse, seed):
    dice = random.Random(seed)
    dag = parse(random_dag(dice))

    def outcome(*step):
        return int(random.Random(f"{seed}{step}").random() < 0.2)

    calm, rough = (Run(dag, outcome, Settings(max_jobs=3)) for _ in range(2))
    calm.to_the_end()
    while rough.start() or rough.progress.exit_code is None:
        jobs = [node for node, step in rough.running if step == "job"]
        assert len(jobs) <= 3
        assert sum(node.category == "c" for node in jobs) <= dag.limits["c"]
        for node, _ in rough.running:
            assert all(rough.states()[parent] is State.DONE for parent in dag.parents(node))
            assert not node.is_final or len(rough.running) == 1
        rough.end(dice.randrange(len(rough.running)))
        if dice.random() < 0.5:
            rough.crash()
    assert Counter(rough.ran) == Counter(set(calm.ran))
    assert (rough.states(), rough.progress.exit_code) == (calm.states(), calm.progress.exit_code)
    assert set(calm.states().values()) <= {State.DONE, State.ERROR, State.FUTILE}


@pytest.mark.parametrize(
    ("lines", "codes", "steps", "exit_code", "status"),
    [
        ("ABORT-DAG-ON A 3\nRETRY A 2", {"job": 3}, "job", 3, Status.ABORTED),
        ("ABORT-DAG-ON A 3 RETURN 0", {"job": 3}, "job", 0, Status.OK),
        ("ABORT-DAG-ON A 3\nSCRIPT POST A p", {"job": 3}, "job POST", 0, Status.OK),
        ("ABORT-DAG-ON A 3\nSCRIPT PRE A p", {"PRE": 3}, "PRE", 3, Status.ABORTED),
        ("SCRIPT PRE A p\nRETRY A 1", {"job": 1}, "PRE job PRE job", 1, Status.NODE_FAILED),
        ("SCRIPT POST A p\nRETRY A 9 UNLESS-EXIT 2", {"POST": 2}, "job POST", 1, 2),
    ],
)
def test_how_a_node_ends_a_dag(parse, lines, codes, steps, exit_code, status):
    run = Run(parse(f"JOB A s\n{lines}"), lambda name, step, retry: codes.get(step, 0))
    assert (run.to_the_end(), run.progress.status) == (exit_code, status)
    assert [step for _, step, _ in run.ran] == steps.split()


def test_post_can_be_told_to_follow_a_failed_pre(parse):
    dag = parse("JOB A s\nSCRIPT PRE A p\nSCRIPT POST A p")
    run = Run(dag, lambda name, step, retry: int(step == "PRE"), Settings(always_run_post=True))
    run.start()
    run.end()
    assert run.progress.records["A"].job_return == -1004
    assert run.progress.scripts_due[0][1] is When.POST
    assert run.to_the_end() == 0


def test_final_waits_for_the_jobs_of_a_removed_dag_even_across_a_crash(parse):
    run = Run(parse("JOB A s\nJOB B s\nPARENT A CHILD B\nFINAL F s"))
    run.start()
    run.progress.stop(Status.REMOVED, 2)
    run.crash()
    assert run.progress.take_job() is None
    run.to_the_end()
    assert run.ran == [("F", "job", 0)]
    assert run.progress.status is Status.REMOVED


def test_removal_during_the_final_node_ends_it(parse):
    run = Run(parse("FINAL F s"))
    run.start()
    run.progress.stop(Status.REMOVED, 2)
    assert (run.to_the_end(), run.ran) == (2, [])


@pytest.mark.parametrize("shape", ["chain", "noops", "layers", "category"])
def test_work_grows_in_proportion(parse, shape):
    def steps(size):
        names = [f"n{i}" for i in range(size)]
        chain = [f"PARENT n{i} CHILD n{i + 1}" for i in range(size - 1)]
        rest = {
            "layers": [f"PARENT {' '.join(names[::2])} CHILD {' '.join(names[1::2])}"],
            "category": ["CATEGORY ALL_NODES c", "MAXJOBS c 1"],
        }.get(shape, chain)
        text = "\n".join(
            [*(f"JOB {name} s {'NOOP' * (shape == 'noops')}" for name in names), *rest]
        )
        counted = 0

        def count(*_):
            nonlocal counted
            counted += 1

        sys.setprofile(count)
        try:
            assert Run(parse(text)).to_the_end() == 0
        finally:
            sys.setprofile(None)
        return counted

    assert steps(1200) < 4.4 * steps(300)


def test_a_journal_cut_anywhere_gives_its_whole_lines(tmp_path):
    files = DagFiles(str(tmp_path / "w.dag"))
    journal = Journal(files.journal, [Began("job", 1), Record("\udcff")])
    journal.add([Record("\udcff", State.SUBMITTED, cluster=4), Record("\udcff", State.DONE)])
    journal.flush()
    whole, seen = (tmp_path / "w.dag.journal").read_bytes(), []
    for size in range(len(whole) + 1):
        (tmp_path / "w.dag.journal").write_bytes(whole[:size])
        seen.append(read_states(files).get("\udcff"))
    assert list(dict.fromkeys(seen)) == [None, State.NOT_READY, State.SUBMITTED, State.DONE]


@pytest.mark.parametrize("text", ["rubbish", '{"type":"Began","job":"j","rescue":1,"format":99}'])
def test_a_journal_that_cannot_be_understood_is_refused(tmp_path, text):
    (tmp_path / "journal").write_text(f"{text}\n")
    with pytest.raises(MinicondorError, match=r"line 1: .* use -force"):
        read_journal(str(tmp_path / "journal"))
