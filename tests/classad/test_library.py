"""The library and `mc_classad_eval`, as their users meet them."""

import doctest
import subprocess
import sys
from pathlib import Path

import pytest

from minicondor.classad import (
    ClassAd,
    ClassAdSyntaxError,
    ExprTree,
    Value,
    World,
    lastError,
    parseNext,
)
from minicondor.classad.functions import BUILTINS
from minicondor.tools.admin.classad_eval import main


def loaded_by(code):
    report = f"import sys; {code}; print(*sys.modules)"
    return set(subprocess.check_output([sys.executable, "-c", report], text=True).split())


def test_the_library_needs_neither_trio_nor_a_pool():
    modules = loaded_by("from minicondor.classad import ExprTree; ExprTree('1 + 1').eval()")
    assert not modules & {"trio", "minicondor.config", "minicondor.wire"}


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ('debug(7 == "7") + 1', "an operator cannot take an integer and a string"),
        ("-{1}", "an operator cannot take a list"),
        ("(1.5).x", "an operator cannot take a real"),
        ("size(strcat(1 / 0))", "division by zero"),
        ("{1, 2}[2]", "a list of 2 has no item 2"),
        ("sizes({})", "there is no function sizes()"),
        ("size()", "size() has the wrong number of arguments"),
        ("substr([a = 1], 1)", "substr() cannot take an ad and an integer"),
        ('regexp("(", "")', "regexp() has no result for its arguments"),
        ('"yes" && true', "a condition is neither a boolean nor a number"),
    ],
)
def test_the_last_error_is_the_first_cause_and_outlasts_good_results(text, reason):
    assert ExprTree(text).eval() is Value.Error
    assert ExprTree("Missing + 1 ?: 2").eval() is Value.Undefined
    assert lastError() == reason


def test_the_last_error_tells_of_bad_syntax():
    with pytest.raises(ClassAdSyntaxError) as raised:
        ExprTree("1 +")
    assert lastError() == raised.value.reason


def test_importing_the_tools_loads_no_parser():
    tools = "from minicondor.tools.admin import classad_eval, config_val\n"
    tools += "from minicondor.tools.jobs import submit"
    assert not loaded_by(tools) & {"trio", "lark", "regex"}


def test_an_ad_is_a_mapping_that_ignores_case():
    ad = ClassAd({"Memory": 2, "Twice": ExprTree("memory * 2"), "Tags": ["a", {"b": None}]})
    ad["MEMORY"] = 4
    assert list(ad) == ["Memory", "Twice", "Tags"]
    assert (ad["twice"], ad.eval("twice")) == (ExprTree("memory * 2"), 8)
    assert ad["Tags"][1]["b"] is Value.Undefined
    del ad["memory"]
    assert ad.eval("Twice") is Value.Undefined


def test_typed_reads_fall_back_on_their_default():
    ad = ClassAd('[N = 2.5; S = "x"; E = 1 / 0]')
    assert (ad.integer("N"), ad.text("S"), ad.boolean("N")) == (2, "x", True)
    assert (ad.integer("S", 7), ad.real("E"), ad.text("Absent", "")) == (7, None, "")


def test_the_clock_and_chance_can_be_given():
    world = World(now=lambda: 1000, random=lambda: 0.5)
    assert ExprTree("time() + CurrentTime + random(10)").eval(world=world) == 2005


def test_ads_are_read_from_a_file_one_by_one(tmp_path):
    (tmp_path / "ads").write_bytes(b"\xef\xbb\xbfA = 1\r\n\r\nA = 2\r\n")
    with open(tmp_path / "ads", encoding="utf-8") as file:
        assert [parseNext(file) for _ in "123"] == [ClassAd({"A": 1}), ClassAd({"A": 2}), None]


def test_an_old_environment_may_name_its_separator():
    assert ExprTree('envV1ToV2("|A=1;2|B=3")').eval() == "A=1;2 B=3"


@pytest.mark.parametrize(
    ("text", "cause", "offset"),
    [
        ("Memory > 4GB", "no unit", 10),
        ("OpSys == \u201cLINUX\u201d", "curly quote", 9),
        ('OpSys = "LINUX"', "==", 6),
        ("1 +", "ends too soon", 3),
    ],
)
def test_a_syntax_error_has_a_cause_and_a_caret(text, cause, offset):
    with pytest.raises(ClassAdSyntaxError, match=cause) as refusal:
        ExprTree(text)
    assert str(refusal.value).splitlines()[1:] == [f"    {text}", f"    {' ' * offset}^"]


def test_the_tool_builds_an_ad_and_evaluates_in_it(capsys):
    assert main(["Memory = 2048", "[Cpus = 2]", "Memory / Cpus", 'strcat("a", Cpus)']) == 0
    assert capsys.readouterr().out == '[ Memory = 2048; Cpus = 2 ]\n1024\n"a2"\n'


def test_the_tool_reads_ads_from_files(tmp_path, capsys):
    job, slot = tmp_path / "job", tmp_path / "slot"
    job.write_text("Requirements = TARGET.Cpus > 1\n", encoding="utf-16")
    slot.write_text('{"Cpus": 2}')
    assert main(["-quiet", "-file", str(job), "-target-file", str(slot), "Requirements"]) == 0
    assert capsys.readouterr().out == "true\n"


def test_the_tool_names_the_file_and_line_of_a_mistake(tmp_path, capsys):
    (tmp_path / "job").write_text("A = 1\nB = (\n")
    assert main(["-file", str(tmp_path / "job"), "A"]) == 1
    assert "job: line 2: " in capsys.readouterr().err


def test_the_manual_has_true_examples_and_every_function():
    manual = Path(__file__).parents[2] / "docs" / "classads.md"
    failed, tried = doctest.testfile(str(manual), module_relative=False)
    assert (failed, tried > 0) == (0, True)
    text = manual.read_text("utf-8").lower()
    assert [name for name in BUILTINS if f"`{name}`" not in text] == []


@pytest.mark.parametrize(
    ("text", "value"), [("pow(-2, 3)", -8), ("-4 >>> 0", -4), ('stringListMax("-1.5")', -1.5)]
)
def test_htcondors_mistakes_are_not_copied(text, value):
    assert ExprTree(text).eval() == value
