"""What holds for any expression, tried on seeded random ones."""

import importlib.util
import json
import os
import pickle
import subprocess
import sys
from pathlib import Path

import pytest

from minicondor.classad import (
    ClassAd,
    ClassAdException,
    ExprTree,
    ParserType,
    parseAds,
    parseOne,
    quote,
    unquote,
)
from minicondor.classad.functions import BUILTINS
from minicondor.classad.wire import from_wire, to_wire

PIECES = [*"()[]{}\"'\\,;:.?=!<>+-*/%&|^~#@$ \n\t\0", "é", "\u201c", "\udce9", "\ufeff", "\u0663"]
PIECES += ["a", "a = ", "1", "0", "1e999", "9" * 20, "true", "is", "MY.", "//", "/*", "*/", "f("]
PIECES += ['"a": ', '"\\/Expr(', ')\\/"', "\\u", "\\777", "null", '"x"', "[a = ", '{"a": ']
AWKWARD = ["9223372036854775807", "-9223372036854775808", "1e308", "-1e308", 'real("NaN")', "-1"]
AWKWARD += ['real("INF")', "0", "true", '""', '"("', r'"\377"', r'"\\9"', '"%"', '"1e999"', '"<"']
AWKWARD += ["{}", '{{}, "a"}', "{[a = 1]}", "[]", "undefined", "error", "absTime(0)", "relTime(1)"]


def test_an_expression_prints_as_text_that_means_the_same(expressions):
    my, target = ClassAd(expressions.MY), ClassAd(expressions.TARGET)
    for text in expressions.many(500):
        first = ExprTree(text)
        second = ExprTree(repr(first))
        assert (second, repr(second)) == (first, repr(first)), text
        assert repr(second.eval(my, target)) == repr(first.eval(my, target)), text


@pytest.mark.parametrize(
    "there_and_back",
    [
        lambda ad: ClassAd(repr(ad)),
        lambda ad: parseOne(str(ad)),
        lambda ad: parseOne(ad.printJson()),
        lambda ad: from_wire(json.loads(json.dumps(to_wire(ad)))),
        lambda ad: pickle.loads(pickle.dumps(ad)),
    ],
    ids=["new", "indented", "json", "wire", "pickle"],
)
def test_an_ad_survives_a_round_trip(expressions, there_and_back):
    for _ in range(20):
        ad = ClassAd({f"A{n}": ExprTree(text) for n, text in enumerate(expressions.many(5))})
        assert there_and_back(ad) == ad


def test_an_ad_survives_old_syntax_unless_a_string_breaks_its_line(expressions):
    texts = [text for text in expressions.many(200) if r"\n" not in text]
    ad = ClassAd({f"A{n}": ExprTree(text) for n, text in enumerate(texts)})
    assert parseOne(ad.printOld(), ParserType.Old) == ad


def test_any_string_survives_quoting(expressions):
    alphabet = [piece for piece in PIECES if piece != "\0"]
    for length in range(300):
        text = "".join(expressions.chance.choices(alphabet, k=length % 8))
        assert unquote(quote(text)) == ExprTree(quote(text)).eval() == text


@pytest.mark.skipif(not importlib.util.find_spec("classad2"), reason="needs the htcondor wheel")
def test_expressions_print_and_evaluate_as_in_htcondor(expressions):
    texts = expressions.many(1500)

    def results(module):
        program = Path(__file__).with_name("evaluate.py")
        output = subprocess.check_output(
            [sys.executable, program, module, expressions.MY, expressions.TARGET],
            input=json.dumps(texts),
            env=os.environ | {"CONDOR_CONFIG": os.devnull},
            text=True,
        )
        return output.splitlines()

    ours = results("minicondor.classad")
    assert ours == results("classad2")
    assert sum("Value 'Error'" not in line for line in ours) > len(texts) / 3


@pytest.mark.parametrize(
    "read",
    [
        lambda text: ExprTree(text).eval(),
        lambda text: ClassAd(f"[a = {text}]").printOld(),
        lambda text: [ad.printJson() for ad in parseAds(text)],
        lambda text: [repr(ad) for ad in parseAds(f"a = {text}", ParserType.Old)],
        lambda text: [repr(ad) for ad in parseAds(f'{{"a": {text}}}', ParserType.JSON)],
        lambda text: unquote(f'"{text}"'),
    ],
    ids=["expression", "new", "auto", "old", "json", "unquote"],
)
def test_random_text_raises_only_our_own_error(expressions, read):
    chance, refusals = expressions.chance, []
    for _ in range(600):
        try:
            read("".join(chance.choices(PIECES, k=chance.randrange(1, 5))))
        except ClassAdException as refusal:
            refusals.append(str(refusal))
    assert 0 < len(refusals) < 600
    assert all(refusals)


def test_no_function_raises_whatever_its_arguments(expressions):
    chance = expressions.chance
    for name in BUILTINS:
        for count in [0, *[1, 2, 3] * 5, 4, 4]:
            call = f"{name}({', '.join(chance.choices(AWKWARD, k=count))})"
            value = ExprTree(call).simplify()
            assert type(ExprTree(repr(value)).eval()) is type(value.eval()), call
