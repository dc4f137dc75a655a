from hypothesis import given, settings
from hypothesis import strategies as st

from minicondor.classad import ClassAd, Value
from minicondor.model.arguments import job_arguments, join_words
from minicondor.model.environment import job_environment, join_environment

WORDS = st.text("ab '\"\t\n\\=;é", max_size=6)


@settings(derandomize=True)
@given(st.lists(WORDS))
def test_arguments_survive_the_ad(words):
    assert job_arguments(ClassAd({"Arguments": join_words(words), "Args": "hidden"})) == words


@settings(derandomize=True)
@given(st.dictionaries(st.text("AB_", min_size=1), WORDS))
def test_an_environment_survives_the_ad(variables):
    assert job_environment(ClassAd({"Environment": join_environment(variables)})) == variables


def test_the_old_forms():
    ad = ClassAd({"Arguments": Value.Undefined, "Args": "'a  b'", "Env": "A=1; B=x y;"})
    assert job_arguments(ad) == ["'a", "b'"]
    assert job_environment(ad) == {"A": "1", "B": "x y"}
