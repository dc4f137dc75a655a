import json
from pathlib import Path

import pytest

from minicondor.tools.jobs.dag_checker import main


@pytest.fixture
def check(parse, capsys):
    def check(text, *flags, files=None):
        parse("", files)
        Path("work.dag").write_text(text)
        status = main(["-json", *flags, "work.dag"])
        (result,) = json.loads(capsys.readouterr().out)
        assert status == ("Errors" in result)
        return result

    return check


def places(result):
    return sorted((each["SourceFile"], each["SourceLine"]) for each in result.get("Errors", []))


def test_a_plus_in_a_name_is_a_mistake_unless_allowed(check):
    text, files = "JOB A+B s\nJOB C s+\nSUBDAG EXTERNAL D+ d\nSPLICE S in", {"in": "JOB A s"}
    assert places(check(text, files=files)) == [("work.dag", 1), ("work.dag", 3)]
    assert places(check(text, "-AllowIllegalChars", files=files)) == []


def test_every_mistake_is_listed(check):
    text = "JOB A s\nJOB A s\nRETRY B 1\nSPLICE S in\nWHAT\nPARENT A CHILD A\nCONFIG gone"
    result = check(text, files={"in": "JOB"})
    assert places(result) == [("in", 1), *(("work.dag", line) for line in (2, 3, 5, 7))]
    assert result["DetectedCycle"] == "A -> A"


@pytest.mark.parametrize(
    ("flag", "expected"), [("-joinnodes", [6, 5, [2, 1, 3]]), ("-NoJoinNodes", [5, 6, [2, 3]])]
)
def test_the_graph_is_measured(check, flag, expected):
    result = check("".join(f"JOB {n} s\n" for n in "ABCDE") + "PARENT A B CHILD C D E", flag)
    assert [result[name] for name in ("TotalNodes", "NumArcs", "WidthByDepth")] == expected


@pytest.mark.parametrize(
    ("flags", "lines"),
    [
        ("", []),
        ("-checkjdl", [1]),
        ("-checksubdags", [3, 4]),
        ("-checkscripts", [5]),
        ("-checkexternalfiles -strict", [1, 2, 3, 4]),
    ],
)
def test_other_files_are_read_on_request(check, flags, lines):
    text = "JOB A bad\nJOB B gone\nSUBDAG EXTERNAL C bad\nSUBDAG EXTERNAL D work.dag\n"
    text += "SCRIPT PRE A gone\nJOB E good\nVARS E program=/bin/true"
    files = {"bad": "queue", "good": "executable = $(program)\nqueue"}
    assert [line for _, line in places(check(text, *flags.split(), files=files))] == lines


def test_a_check_that_cannot_be_made_exits_with_2():
    assert main(["-json", "-statistics", "work.dag"]) == 2
