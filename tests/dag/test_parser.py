import contextlib
import random

import pytest

from minicondor.dag import Options, State, draw, read_dag
from minicondor.dag.graph import When
from minicondor.macros.source import SourceError

TWO = "JOB A a.sub\nJOB B b.sub\n"
EVERYTHING = """
vars A x="say \\"hi\\" \\\\ \\n" +Color = "1"
VARS A APPEND y="2"
Job A "my job.sub" DIR night NOOP DONE
SUBDAG EXTERNAL B inner.dag
FINAL F f.sub
PARENT A \\
    CHILD B
SCRIPT DEFER 3 10 DEBUG log ALL POST B check.sh $RETURN # kept
RETRY ALL_NODES 2 UNLESS-EXIT 7
RETRY B 5
ABORT-DAG-ON A -9
PRE_SKIP A 4
PRIORITY B -3
CATEGORY A big
MAXJOBS big 2
DOT g.dot UPDATE
NODE_STATUS_FILE status 5 ALWAYS-UPDATE
ENV SET |A=1;2|B=3
"""


def pairs(dag):
    return {f"{p}>{c}" for link in dag.links for p in link.parents for c in link.children}


def test_each_command_is_read(parse, warnings):
    dag = parse(EVERYTHING)
    a, b, final = dag.nodes.values()
    assert (a.file, a.folder, a.noop, a.done) == ("my job.sub", "night", True, True)
    assert list(a.variables.values()) == [
        ("x", 'say "hi" \\ \\n', None),
        ("MY.Color", "1", None),
        ("y", "2", True),
    ]
    words, _, *options = b.scripts[When.POST]
    assert (words, *options) == (("check.sh", "$RETURN", "#", "kept"), 3, 10, "log", "ALL")
    assert [(n.retries, n.unless_exit) for n in (a, b, final)] == [(2, 7), (5, None), (0, None)]
    assert (a.abort, a.pre_skip, b.priority, b.is_subdag) == ((-9, 247), 4, -3, True)
    assert (a.category, dag.limits, dag.final, pairs(dag)) == ("big", {"big": 2}, final, {"A>B"})
    assert (dag.dot.path, dag.status_file[2:4]) == ("g.dot", (5, True))
    assert (dag.environment, warnings) == ({"A": "1;2", "B": "3"}, [])


def test_splices_nest_with_their_own_names_folders_and_categories(parse):
    dag = parse(
        "JOB top t.sub\nSPLICE s mid.dag DIR one\nJOB end t.sub\nPARENT top CHILD s\n"
        "PARENT s CHILD end\nMAXJOBS s+in+own 7\nRETRY ALL_NODES 1",
        {
            "one/mid.dag": "JOB m t.sub\nJOB alone t.sub\nSPLICE in low.dag\nPARENT m CHILD in",
            "one/low.dag": "JOB x t.sub DIR two\nJOB y t.sub\nCATEGORY x own\nCATEGORY y +all\n"
            "MAXJOBS own 1",
        },
    )
    assert pairs(dag) == {
        *("top>s+m", "top>s+alone", "s+m>s+in+x", "s+m>s+in+y"),
        *("s+alone>end", "s+in+x>end", "s+in+y>end"),
    }
    x, y = dag.nodes["s+in+x"], dag.nodes["s+in+y"]
    assert (x.folder, x.category, y.category) == ("one/two", "s+in+own", "+all")
    assert dag.limits == {"s+in+own": 7}
    assert [name for name, node in dag.nodes.items() if node.retries] == ["top", "end"]


def test_descriptions_may_stand_in_the_dag(parse):
    dag = parse(
        "JOB A shared\nSUBMIT-DESCRIPTION shared {\n  # why\n  executable = a\n}\n"
        "JOB B @=end\nx = {\n}\n@end DIR there"
    )
    assert dag.nodes["A"].inline.text == "\nexecutable = a"
    assert dag.nodes["A"].inline.start.line == 3
    assert (dag.nodes["B"].inline.text, dag.nodes["B"].folder) == ("x = {\n}", "there")


def test_several_dags_are_numbered(parse):
    parse("", {"a/w.dag": "JOB A s", "b/w.dag": "JOB A s DIR c"})
    dag = read_dag(Options(("a/w.dag", "b/w.dag"), usedagdir=True))
    assert {name: node.folder for name, node in dag.nodes.items()} == {"0.A": "a", "1.A": "b/c"}


def test_slips_are_read_as_meant(parse, warnings):
    dag = parse("\ufeffJOB A a.sub # first\r\nCATEGORY A big\r\nCATEGORY big 3\r\n")
    assert (dag.nodes["A"].file, dag.limits) == ("a.sub", {"big": 3})
    assert len(warnings) == 3
    assert all("not portable" in warning for warning in warnings)


@pytest.mark.parametrize(
    ("text", "line", "said"),
    [
        (TWO + "PARENT A CHILD B\nPARENT B CHILD A", 4, "cycle: A -> B -> A"),
        (TWO + "PARENT A CHILD A", 3, "cycle: A -> A"),
        (TWO + "PARENT A CHILD C", 3, "no node named C"),
        ("JOB align s\nRETRY allign 2", 2, "did you mean align?"),
        (TWO + "PARENT A B", 3, "no child is named"),
        (TWO + "JOB A c.sub", 3, "taken, by work.dag, line 1"),
        ("JOB child s", 1, "cannot be a name"),
        ("JOB A", 1, "expected a file; write `JOB name"),
        ("JOB A s NOPE", 1, "expected DIR or NOOP or DONE"),
        ("JOB A {\nexecutable = x", 1, "no line `}`"),
        (TWO + "PARNET A CHILD B", 3, "did you mean PARENT?"),
        ("executable = x", 1, "use mc_submit"),
        (TWO + "VARS A x", 3, 'expected name="value"'),
        (TWO + 'VARS A queue="1"', 3, "cannot be named"),
        (TWO + "RETRY A many", 3, "must be a whole number"),
        (TWO + "RETRY A 1 2", 3, "'2' is not expected"),
        (TWO + "PRE_SKIP A 0", 3, "at least 1"),
        (TWO + "SCRIPT A x.sh", 3, "expected PRE or POST"),
        (TWO + "FINAL F s\nPARENT A CHILD F", 4, "runs last"),
        ("FINAL F s\nRETRY F 1", 2, "cannot apply to the FINAL node"),
        ("FINAL F s\nFINAL G s", 2, "the one FINAL node"),
        ("\nINCLUDE work.dag", 2, "contain itself"),
        ("SPLICE s gone.dag", 1, "cannot read gone.dag"),
        ("CONFIG a\nCONFIG b", 2, "one CONFIG file"),
        ("PIN_IN A 1", 1, "does not support PIN_IN"),
        (TWO + "SERVICE S s\nPARENT S CHILD A", 4, "starts before the other nodes"),
        ("PROVISIONER P s\nPROVISIONER Q s", 2, "the one PROVISIONER node"),
        (TWO + "WEAK A CHILD B", 3, "expected PARENT"),
        (TWO + "TOLERANCE A 101%", 3, "at most 100"),
        (TWO + "VARS A x=\u201cone\u201d", 3, 'expected name="value"'),
        (TWO + "SAME_HOST B A", 3, "add `PARENT A CHILD B`"),
    ],
)
def test_a_mistake_is_reported_with_its_line(parse, text, line, said):
    with pytest.raises(SourceError) as caught:
        parse(text)
    assert str(caught.value).startswith(f"work.dag, line {line}: ")
    assert said in str(caught.value)


def test_a_mistake_in_an_included_file_names_that_file(parse):
    with pytest.raises(SourceError, match=r"part\.dag, line 2: there is no node"):
        parse("INCLUDE part.dag", {"part.dag": "JOB A s\nDONE B"})


def test_any_muddle_is_a_dag_or_a_plain_error(parse):
    dice, words = random.Random(1), [*EVERYTHING.split(), "{", "}", '"', "SPLICE", "²", "@="]
    read = 0
    for _ in range(300):
        lines = [line.split() for line in EVERYTHING.splitlines() if line]
        line = dice.choice(lines)
        at = dice.randrange(len(line))
        line[at : at + dice.randrange(3)] = dice.sample(words, dice.randrange(3))
        with contextlib.suppress(SourceError):
            read += bool(parse("\n".join(map(" ".join, lines))).nodes)
    assert 0 < read < 300


def test_a_long_cycle_is_found_and_cut_short(parse):
    nodes = "".join(f"JOB n{i} s\nPARENT n{i} CHILD n{(i + 1) % 3000}\n" for i in range(3000))
    with pytest.raises(SourceError, match=r"line 6000: .* n4 -> \.\.\. -> n2996 "):
        parse(nodes)


def test_a_drawing_quotes_names_and_stays_in_proportion(parse):
    left, right = (" ".join(f"{side}{i}" for i in range(50)) for side in "lr")
    jobs = "".join(f"JOB {name} s\n" for name in f'{left} {right} a"b'.split())
    text = draw(parse(f"{jobs}PARENT {left} CHILD {right}"), {"l0": State.ERROR})
    assert text.count("->") == 100
    assert '"a\\"b" [' in text
    assert '"l0" [shape=ellipse, style="filled", fillcolor=salmon]' in text
