import pytest

from minicondor.classad import ClassAd, ExprTree
from minicondor.tools.glidein.demand import Size, pilots_wanted

PILOT = Size(4, 4096)


def job(cpus=1, memory=100, requirements="true"):
    wants = {"RequestCpus": cpus, "RequestMemory": memory}
    return ClassAd({**wants, "Requirements": ExprTree(requirements)})


def slot(cpus, start=True):
    return ClassAd({"Cpus": cpus, "Memory": 4096, "Requirements": start})


@pytest.mark.parametrize(
    ("jobs", "free", "spare", "wanted"),
    [
        ([], [], 0, 0),
        ([job()] * 9, [], 0, 3),
        ([job(memory=3000)] * 2, [], 0, 2),
        ([job()] * 5, [slot(1)], 0, 1),
        ([job()], [slot(4, start=False)], 0, 1),
        ([job(cpus=5)], [], 0, 0),
        ([job(requirements="TARGET.HasTelescope")], [], 0, 0),
        ([], [slot(2)], 6, 1),
        ([job()] * 1000, [], 0, 10),
    ],
)
def test_pilots_are_wanted_for_what_they_alone_could_run(jobs, free, spare, wanted):
    assert pilots_wanted(jobs, free, PILOT, slot(0), spare, 10) == wanted
