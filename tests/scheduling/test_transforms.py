import pytest

from minicondor.classad import ClassAd, World
from minicondor.config.loader import config_from_text
from minicondor.daemons.service.transforms import Transform
from minicondor.macros.source import SourceError


def transformed(rules, job):
    config = config_from_text(f"Pool = north\nJOB_TRANSFORM_T @=end\n{rules}\n@end")
    ad = ClassAd(job)
    Transform(config, "T", World(lambda: 0, lambda: 0)).apply(ad)
    return ClassAd({name: ad[name] for name in ad if repr(ad.lookup(name)) != "undefined"})


@pytest.mark.parametrize(
    ("rules", "before", "after"),
    [
        ("SET B A + 1\nEVALSET C = A + 1", "[A = 1]", "[A = 1; B = A + 1; C = 2]"),
        ("DEFAULT A 5\nDEFAULT B 6", "[A = 1]", "[A = 1; B = 6]"),
        ("REQUIREMENTS A > 1\nSET B 1", "[A = 1]", "[A = 1]"),
        ("UNIVERSE local\nSET B 1", "[JobUniverse = 5]", "[JobUniverse = 5]"),
        ("UNIVERSE Parallel\nSET B 1", "[JobUniverse = 11]", "[JobUniverse = 11; B = 1]"),
        ("COPY /^Request(.*)/ Asked\\1", "[RequestX = 2]", "[RequestX = 2; AskedX = 2]"),
        ("RENAME A B\nDELETE /^c/", "[A = 1; C1 = 2; ClusterId = 3]", "[B = 1; ClusterId = 3]"),
        (
            "SET Requirements ($(MY.Requirements)) && X",
            "[Requirements = Y]",
            "[Requirements = (Y) && X]",
        ),
        ('EVALMACRO n A * 2\nSET B "$(Pool)$(n)"', "[A = 2]", '[A = 2; B = "north4"]'),
        ("if defined MY.A\nSET B 1\nelse\nSET B 2\nendif", "[C = 0]", "[C = 0; B = 2]"),
        ('SET B "$(MY.A)"', '[A = "$(Pool)"]', '[A = "$(Pool)"; B = "$(Pool)"]'),
        (
            '[ Requirements = A == 1; copy_A = "B"; eval_set_C = A + 1 ]',
            "[A = 1]",
            "[A=1; B=1; C=2]",
        ),
    ],
)
def test_a_transform_rewrites_a_job(rules, before, after):
    assert transformed(rules, before) == ClassAd(after)


@pytest.mark.parametrize("rules", ["SET A (", "SET Owner 1", "SETT A 1", "DELETE /(/"])
def test_a_mistake_is_found_before_any_job_comes(rules):
    with pytest.raises(SourceError, match="line"):
        transformed(rules, "[]")
