"""Our names, keywords and numbers, held against those of the real `htcondor2`."""

import enum
import inspect

import pytest

import minicondor.htcondor as ours

PROMISED = {
    "Submit": "expand getQArgs setQArgs itemdata from_dag",
    "SubmitResult": "cluster clusterad first_proc num_procs",
    "Schedd": "submit query history act edit spool retrieve reschedule",
    "Collector": "query locate locateAll advertise",
    "JobEventLog": "events close",
}


@pytest.fixture
def theirs(monkeypatch):
    monkeypatch.setenv("CONDOR_CONFIG", "ONLY_ENV")
    monkeypatch.setenv("_CONDOR_NETWORK_INTERFACE", "127.0.0.1")
    return pytest.importorskip("htcondor2")


@pytest.mark.parametrize("name", PROMISED)
def test_methods_take_the_same_keywords_in_the_same_order(theirs, name):
    for method in PROMISED[name].split():
        mine, real = (getattr(getattr(module, name), method) for module in (ours, theirs))
        assert list(inspect.signature(mine).parameters) == list(inspect.signature(real).parameters)


def test_each_name_is_theirs_and_each_enum_has_their_numbers(theirs):
    for name in ours.__all__:
        mine, real = getattr(ours, name), getattr(theirs, name)
        if isinstance(mine, enum.EnumType):
            for member, value in mine.__members__.items():
                assert int(real[member]) == value, f"{name}.{member}"
