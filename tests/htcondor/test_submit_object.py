import copy
import pickle

import pytest

import minicondor.htcondor as htcondor

COMMANDS = {"executable": "/bin/echo", "+Flux": 1, "Stream_Output": True, "arguments": "$(x)"}


def test_every_public_name_exists():
    assert all(getattr(htcondor, name) is not None for name in htcondor.__all__)
    assert not hasattr(htcondor, "Credd")


@pytest.mark.parametrize(
    "name", ["AdType", "DaemonType", "JobAction", "JobEventType", "JobStatus", "QueryOpt"]
)
def test_enums_have_htcondors_numbers(name):
    theirs = getattr(pytest.importorskip("htcondor2"), name)
    assert all(theirs[member.name] == member for member in getattr(htcondor, name))


def test_it_reads_like_htcondors():
    theirs = pytest.importorskip("htcondor2").Submit(COMMANDS)
    ours = htcondor.Submit(COMMANDS)
    assert (dict(ours), str(ours)) == (dict(theirs), str(theirs))
    assert ours["stream_output"] == "True"
    assert not htcondor.Submit({})


def test_text_with_a_queue_statement():
    submit = htcondor.Submit("a = 1\na = $(a) 2\nqueue 2 x,y from (\n1 2\n3 4 5\n)\n", b="<$(a)>")
    assert submit.expand("b") == "<1 2>"
    assert list(submit.itemdata()) == [{"x": "1", "y": "2"}, {"x": "3", "y": "4 5"}]
    assert list(submit.itemdata("queue z in (p q)")) == [{"z": "p"}, {"z": "q"}]
    for twin in (
        htcondor.Submit(str(submit)),
        copy.copy(submit),
        pickle.loads(pickle.dumps(submit)),
    ):
        assert str(twin) == str(submit)


@pytest.mark.parametrize(
    "arguments", [["queue\nqueue"], ["no equals sign"], [{}, "1\nexecutable = /bin/false"]]
)
def test_mistakes(arguments):
    with pytest.raises(htcondor.HTCondorException):
        htcondor.Submit(*arguments)


def test_param(monkeypatch, tmp_path):
    monkeypatch.setenv("MINICONDOR_POOL", str(tmp_path))
    monkeypatch.setenv("_CONDOR_SITE", "north")
    monkeypatch.setenv("_CONDOR_DATA", "/data/$(SITE)")
    htcondor.reload_config()
    assert htcondor.param["data"] == "/data/north" == dict(htcondor.param)["DATA"]
    del htcondor.param["Data"]
    assert "DATA" not in htcondor.param
    htcondor.reload_config()


def test_a_value_with_a_line_that_would_end_it_survives_as_text():
    value = "one\n@end\ntwo"
    assert htcondor.Submit(str(htcondor.Submit({"note": value})))["note"] == value
