"""The library against results recorded from HTCondor 25.14.

A case has an `op`, its inputs, and `expect`, in which each value carries its type.
"""

import json
from pathlib import Path

import pytest

from minicondor.classad import (
    ClassAd,
    ClassAdException,
    ExprTree,
    ParserType,
    Value,
    parseAds,
    parseOne,
    quote,
    unquote,
)

LINES = Path(__file__).with_name("cases.jsonl").read_text("utf-8").splitlines()
CASES = [json.loads(line) for line in LINES]


def typed(value):
    match value:
        case Value():
            return value.name.lower()
        case ClassAd():
            return {"ad": {name: typed(value[name]) for name in value}}
        case ExprTree():
            return {"expr": repr(value)}
        case list():
            return {"list": [typed(item) for item in value]}
        case float():
            return {"real": repr(value)}
    return {{bool: "bool", int: "int", str: "string"}[type(value)]: value}


def refuses(parse, text):
    try:
        parse(text)
    except ClassAdException:
        return True
    return False


def observe(case):
    text, syntax = case.get("text"), ParserType[case.get("parser", "Auto")]
    ad, target = (ClassAd(case[key]) if key in case else None for key in ("ad", "target"))
    expr = ExprTree(case.get("expr"))
    return {
        "eval": lambda: typed(expr.eval(ad, target)),
        "attr": lambda: typed(ad.eval(case["name"])),
        "lookup": lambda: repr(ad.lookup(case["name"])),
        "unparse": lambda: [repr(expr), repr(ExprTree(repr(expr)))],
        "flatten": lambda: typed(ad.flatten(expr)),
        "externalRefs": lambda: sorted(ad.externalRefs(expr)),
        "internalRefs": lambda: sorted(ad.internalRefs(expr)),
        "match": lambda: [ad.matches(target), target.matches(ad), ad.symmetricMatch(target)],
        "parseAds": lambda: typed(list(parseAds(text, syntax))),
        "parseOne": lambda: typed(parseOne(text, syntax)),
        "printNew": lambda: repr(ad),
        "printOld": lambda: ad.printOld(),
        "printJson": lambda: ad.printJson(),
        "quote": lambda: quote(text),
        "unquote": lambda: unquote(text),
        "badExpr": lambda: refuses(ExprTree, text),
        "badAd": lambda: refuses(ClassAd, text),
        "badAds": lambda: refuses(lambda text: list(parseAds(text, syntax)), text),
    }[case["op"]]()


@pytest.mark.parametrize("area", sorted({case["area"] for case in CASES}))
def test_recorded(area, utc):
    results = [(case, observe(case)) for case in CASES if case["area"] == area]
    assert [(case, result) for case, result in results if result != case["expect"]] == []
