import pytest

from minicondor.classad import ExprTree


@pytest.mark.parametrize("text", ["RANDOM(3)", "1 + {random()}[0]", 'eval("random()")', "eval(X)"])
def test_an_expression_that_may_call_random_is_not_deterministic(text):
    assert not ExprTree(text).is_deterministic()


@pytest.mark.parametrize("text", ["RandomSeed + 1", 'Name == "random()"', 'eval("1 + 1")'])
def test_the_word_random_is_not_a_call(text):
    assert ExprTree(text).is_deterministic()
