import random
import time

import pytest

NUMBERS = ["0", "1", "2", "3", "7", "-1", "-4", "100", "0.0", "0.5", "2.5", "-1.5", "1e3"]
STRINGS = ['""', '"a"', '"A"', '"ab cd"', '"1"', '"2.5"', '"a,b, c"', '"1,2,3"', '"u@h"', '"1.10"']
STRINGS += ['"true"', '"^a"', '"(b)"', '"i"', '"<"', '"=="', r'"q\"\\\n"', '"A=1;B=2"']
WORDS = ["true", "false", "undefined", "error", "TRUE"]
NAMES = ["i", "r", "s", "b", "l", "n", "e", "t", "absent", "MY.i", "TARGET.i", "TARGET.u", "n.x"]
OPERATORS = "+ - * / % < <= > >= == != =?= =!= is isnt & | ^ && || && ||"
# By the number of arguments. Those that read the clock, chance or the host are left out, and so
# is stringListMax, which HTCondor gets wrong for negative reals.
FUNCTIONS = {
    1: """isUndefined isError isString isInteger isReal isBoolean isList isClassAd int real string
        bool floor ceiling round size sum avg min max toUpper toLower split splitUserName
        splitSlotName stringListSize stringListSum stringListAvg stringListMin
        interval join strcat envV1ToV2 mergeEnvironment debug""",
    2: """member identicalMember strcat join substr strcmp stricmp split quantize stringListMember
        stringListIMember stringListsIntersect stringListSubsetMatch stringListISubsetMatch regexp
        regexpMember stringList_regexpMember versionGT versionGE versionLT versionLE versionEQ""",
    3: "ifThenElse substr join regexp regexps replace anyCompare allCompare version_in_range",
}


class Expressions:
    """Well-formed random expressions, over the attributes of `MY` and `TARGET`."""

    MY = '[i = 5; r = 1.5; s = "Text"; b = true; l = {1, 2.5, i}; n = [x = 3; y = i]; e = i + t]'
    TARGET = "[i = 9; t = 4; u = TARGET.i * i]"

    def __init__(self, seed):
        self.chance = random.Random(seed)

    def one(self, depth=3):
        pick = self.chance.choice
        if depth == 0 or self.chance.random() < 0.15:
            return pick(pick([NUMBERS, NUMBERS, STRINGS, STRINGS, WORDS, NAMES, NAMES]))
        parts = [self.one(self.chance.randrange(depth)) for _ in range(3)]
        a, b, c = parts
        count = pick([1, 1, 2, 2, 3])
        binary = f"{a} {pick(OPERATORS.split())} {b}"
        call = f"{pick(FUNCTIONS[count].split())}({', '.join(parts[:count])})"
        others = [
            f"{pick('-+!~')}({a})",
            f"{a} ?: ({b})",
            f"({a} ? {b} : {c})",
            f"(({a}) {pick(['<<', '>>', '>>>'])} {pick('137')})",
            f"{{{', '.join(parts[:count])}}}",
            f"{{{a}, {b}}}[{c}]",
            f"[x = {a}; y = {b}].{pick('xyz')}",
        ]
        return pick([binary, f"({binary})", call, call, pick(others)])

    def many(self, count):
        return [self.one() for _ in range(count)]


@pytest.fixture(params=[1, 2])
def expressions(request):
    return Expressions(request.param)


@pytest.fixture
def utc():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", "UTC")
        time.tzset()
        yield
    time.tzset()
