import os

import pytest

from minicondor.classad import ClassAd, ExprTree, Parser, Value, parseNext

MOMENT = 'absTime("1997-08-30T16:04:05-0500")'


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (f"splitTime({MOMENT}).Hours", 16),
        (f"splitTime({MOMENT}).Offset", -18000),
        (f'formatTime(splitTime({MOMENT}), "%a %H:%M %z")', "Sat 16:04 -0500"),
        ("splitTime(relTime(-3661.5)).Hours", -1),
        ("splitTime(relTime(-3661.5)).Seconds", 1.5),
        ('splitTime("noon")', Value.Error),
        ("formatTime([Year = 1])", Value.Error),
        ("formatTime(splitTime(relTime(1)))", Value.Error),
    ],
)
def test_a_time_splits_into_its_parts(text, expected):
    assert ExprTree(text).eval() == expected


def test_bytes_become_a_string():
    assert ClassAd({"A": "é".encode()})["A"] == "é"


@pytest.mark.parametrize(
    ("text", "parser"),
    [
        ('[A = 1; B = [C = "]"]][A = 2]', Parser.Auto),
        ("\n\nA = 1\nB = {1}\n\n/* note */\nA = 2", Parser.Auto),
        ('{"A": 1, "B": {}} {"A": 2}', Parser.JSON),
    ],
)
def test_ads_are_read_from_a_pipe_one_at_a_time(text, parser):
    read, write = os.pipe()
    with open(write, "w") as pipe:
        pipe.write(text)
    with open(read) as pipe:
        assert [parseNext(pipe, parser)["A"] for _ in range(2)] == [1, 2]
        assert parseNext(pipe, parser) is None
