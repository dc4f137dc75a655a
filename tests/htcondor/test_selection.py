import pytest

from minicondor.classad import ClassAd, ExprTree
from minicondor.errors import MinicondorError
from minicondor.htcondor.selection import as_constraint, from_words, select
from minicondor.model.jobs import JobId
from minicondor.wire.queue import Selection


@pytest.mark.parametrize(
    ("spec", "selection"),
    [
        (7, Selection(clusters=[7])),
        ("7.1", Selection([JobId(7, 1)])),
        (JobId(7, 1), Selection([JobId(7, 1)])),
        (["7.1", "8"], Selection([JobId(7, 1)], [8])),
        ("ProcId > 0", Selection(constraint="ProcId > 0")),
        (ExprTree("ProcId>0"), Selection(constraint="ProcId > 0")),
        ([], Selection(constraint="false")),
        ("", Selection(constraint="false")),
    ],
)
def test_job_specs(spec, selection):
    assert select(spec) == selection


def test_a_list_holds_only_ids():
    with pytest.raises(MinicondorError, match="'ann' is not a job id"):
        select(["1.0", "ann"])


def test_an_owner_stays_text():
    constraint = ExprTree(as_constraint(from_words(['x" || true || "'])))
    assert not constraint.holds(ClassAd({"Owner": "ann"}))
