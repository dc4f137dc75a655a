"""The expected texts are what HTCondor 23.9 prints for the same ads, unless a test says not."""

import json
from xml.etree import ElementTree

import pytest

from minicondor.tools.jobs import history, q

ADS = "".join(
    f"""ClusterId = 3
ProcId = {proc}
Owner = "ann"
Cmd = "/bin/sleep"
Third = 1.0 / 3
Bands = {{ 1,"a<b",ProcId }}
Good = true

"""
    for proc in (0, 12)
)


@pytest.fixture
def show(tmp_path, capsys):
    (tmp_path / "ads").write_text(ADS)

    def show(*words, status=0):
        assert q.main(["-jobads", str(tmp_path / "ads"), *words]) == status
        said = capsys.readouterr()
        return said.err if status else said.out

    return show


@pytest.mark.parametrize(
    ("modifiers", "text"),
    [
        ("", "/bin/sleep 0.3333333333333333 undefined\n"),
        ("j,", "3.0, /bin/sleep, 0.3333333333333333, undefined\n"),
        ("tV", '"/bin/sleep"\t0.3333333333333333\tundefined\n'),
        ("jlr", 'ID = 3.0 Cmd = "/bin/sleep" Third = 1.0 / 3 Nope = undefined\n'),
        ("n", "/bin/sleep\n 0.3333333333333333\n undefined\n"),
        ("lrng", '\nCmd = "/bin/sleep"\nThird = 1.0 / 3\nNope = undefined\n'),
        (
            "jh",
            " ID      Cmd        Third                 Nope\n"
            "   3.0   /bin/sleep 0.3333333333333333    undefined\n",
        ),
    ],
)
def test_autoformat(show, modifiers, text):
    assert show("3.0", f"-af:{modifiers}", "Cmd", "Third", "Nope") == text


def test_autoformat_of_expressions_and_lists(show):
    shown = show("3.12", "-af", "ProcId + 1", "Bands", "1e20", "true", "1/0")
    assert shown == '13 { 1,"a<b",ProcId } 1E+20 true error\n'


@pytest.mark.parametrize(
    ("template", "expression", "text"),
    [
        ("%05d|", "ProcId", "00012|"),
        ("%ld%%\\n", "Third", "0%\n"),
        ("%6.2f", "Third", "  0.33"),
        ("%x", "ProcId", "c"),
        ("%d", "Good", "1"),
        ("<%d>", "Cmd", ""),
        ("<%3d>", "Nope", "   "),
        ("%-5s|", "Owner", "ann  |"),
        ("%s", "Third", "1.0 / 3"),
        ("<%s>", "Nope", ""),
        ("%v", "Nope", "undefined"),
        ("%V", "Owner", '"ann"'),
        ("%r", "Nope+1", "Nope + 1"),
        ("%T", "3661", "  0+01:01:01"),
        ("é\\t", "Nope", "é\t"),
    ],
)
def test_format(show, template, expression, text):
    assert show("3.12", "-format", template, expression) == text


def test_whole_ads_are_sorted_and_may_be_narrowed(show):
    assert show("-long", "-attributes", "ProcId,Good,Nope") == (
        "Good = true\nProcId = 0\n\nGood = true\nProcId = 12\n\n"
    )
    assert [ad["Bands"] for ad in json.loads(show("-json", "-long"))] == 2 * [
        [1, "a<b", "/Expr(ProcId)/"]
    ]
    assert [json.loads(line)["ProcId"] for line in show("-jsonl").splitlines()] == [0, 12]
    assert ElementTree.fromstring(show("-xml")).findtext("c/a[@n='Bands']/l/s") == "a<b"
    assert show("99", "-json") == ""


@pytest.mark.parametrize("form", ["long", "new", "json"])
def test_what_is_printed_can_be_read_back(show, tmp_path, form):
    before = show("-long")
    (tmp_path / "ads").write_text(show(f"-long:{form}"))
    assert show("-long") == before


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["-af:x", "Cmd"], "no modifier 'x'"),
        (["-af", "Cmd +"], "Cmd +"),
        (["-format", "%d %s", "Cmd"], "more than one %"),
        (["-long:yaml"], "no form 'yaml'"),
        (["-wide:very"], "takes a number"),
        (["-hold", "-run"], "cannot be used together"),
        (["-constraint", "Cmd =="], "Cmd =="),
    ],
)
def test_mistakes_are_explained(show, words, message):
    assert message in show(*words, status=1)


def test_history_opens_its_output_before_it_has_ads(tmp_path, capsys):
    (tmp_path / "history").write_text(ADS.replace("\n\n", "\n*** Offset = 0\n"))
    assert history.main(["-file", str(tmp_path / "history"), "99", "-json"]) == 0
    assert history.main(["-file", str(tmp_path / "history"), "-af:h", "Cmd", "ProcId"]) == 0
    assert capsys.readouterr().out == "[\n]\nCmd ProcId\n/bin/sleep 12    \n/bin/sleep 0     \n"
