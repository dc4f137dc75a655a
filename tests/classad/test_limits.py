"""What people really write works; what would stall a daemon is refused, or is `error`."""

import pytest

from minicondor.classad import ClassAd, ClassAdException, ExprTree, Value, parseOne
from minicondor.classad.wire import check, from_wire, to_wire


def chain(length, first, link):
    """An ad in which `Last` depends on the attribute before it, and so on back to `first`."""
    rows = [f"A{n + 1} = {link.replace('PREVIOUS', f'A{n}')}" for n in range(length)]
    return ClassAd(f"[A0 = {first}; {'; '.join(rows)}; Last = A{length}]")


def test_a_list_of_5000_machines():
    text = " || ".join(f'(TARGET.Machine == "node{n}.cluster.example.org")' for n in range(5000))
    job = from_wire(to_wire(ClassAd({"Requirements": ExprTree(text)})))
    assert ClassAd({"Machine": "node4999.cluster.example.org"}).matches(job)
    assert not ClassAd({"Machine": "elsewhere"}).matches(job)
    assert job.printOld() == f"Requirements = {text}\n"
    assert job.externalRefs(job.lookup("Requirements")) == ["TARGET.Machine"]


def test_other_large_honest_expressions():
    names = [f"node{n}" for n in range(5000)]
    ad = ClassAd({"List": names, "Text": ",".join(names)})
    assert ExprTree('member("node4999", List) && stringListMember("node4999", Text)').holds(ad)
    assert ExprTree("ifThenElse(false, 0, " * 150 + "1" + ")" * 150).eval() == 1
    assert chain(150, "0", "PREVIOUS + 1").eval("Last") == 150


@pytest.mark.parametrize(
    ("text", "limit"),
    [
        ('"' + "x" * 1_000_000 + '"', "1,000,000 characters"),
        ("+".join("1" * 40_000), "60,000 tokens"),
        ("(" * 5000 + "1" + ")" * 5000, "200 levels"),
        ("{" * 5000 + "}" * 5000, "200 levels"),
        ("!" * 5000 + "a", "200 levels"),
        ("a" + ".b" * 5000, "200 levels"),
        ("a ? b : " * 2000 + "c", "200 levels"),
    ],
    ids=range(7),
)
def test_outsize_text_is_refused_in_a_few_lines(text, limit):
    with pytest.raises(ClassAdException, match=limit) as refusal:
        ExprTree(text)
    assert len(str(refusal.value)) < 400


def test_deep_json_and_python_values_are_refused():
    with pytest.raises(ClassAdException, match="200 levels"):
        parseOne('{"a": ' + "[" * 5000 + "]" * 5000 + "}")
    circle = []
    circle.append(circle)
    with pytest.raises(ClassAdException, match="200 levels"):
        ClassAd({"a": circle})


def test_outsize_text_from_another_process():
    ad = from_wire({"A": {"expr": "(" * 300 + "1" + ")" * 300}})
    assert ad.eval("A") is Value.Error
    with pytest.raises(ClassAdException, match=r"attribute A: .*200 levels"):
        check(ad)


@pytest.mark.parametrize(
    ("first", "link"),
    [
        ("1", "PREVIOUS + PREVIOUS"),
        ("1", "isError(PREVIOUS) || isError(PREVIOUS)"),
        ("1", 'eval("PREVIOUS") + eval("PREVIOUS")'),
        ("1", "sum({PREVIOUS, PREVIOUS})"),
        ('"xxxxxxxxxx"', 'replaceall("x", PREVIOUS, "xxxx")'),
        ('"x"', "strcat(PREVIOUS, PREVIOUS)"),
    ],
)
def test_forty_doublings_run_out_of_budget(first, link):
    ad = chain(40, first, link)
    assert ad.eval("Last") is Value.Error
    assert ad.eval("A3") is not Value.Error


def test_analysis_of_forty_doublings_ends():
    ad = chain(40, "Cpus", "PREVIOUS + PREVIOUS")
    assert ad.externalRefs(ExprTree("Last")) == ["Cpus"]
    assert ad.flatten(ExprTree("Last")) is Value.Error


def test_a_long_chain_of_attributes_is_an_error():
    assert chain(300, "0", "PREVIOUS + 1").eval("Last") is Value.Error


@pytest.mark.parametrize("pattern", ["^(a|aa)+(b|c)$", "((a{999}){999}){999}"])
def test_a_runaway_pattern_is_an_error(pattern):
    ad = ClassAd({"Pattern": pattern, "Text": "a" * 100 + "b!"})
    assert ExprTree("regexp(Pattern, Text)").eval(ad) is Value.Error
