from pathlib import Path

import pytest

from minicondor.daemons.reference import pages
from minicondor.daemons.schedd.state.transitions import JOB_TABLE
from minicondor.daemons.startd.state.transitions import SLOT_TABLE
from minicondor.model.jobs import JobStatus
from minicondor.wire.message import Message, Request

DOCS = Path(__file__).parents[2] / "docs"
PAGES = pages()


def descendants(base):
    for kind in base.__subclasses__():
        yield kind
        yield from descendants(kind)


@pytest.mark.parametrize("name", PAGES)
def test_a_generated_page_is_up_to_date(name):
    is_current = (DOCS / name).read_text() == PAGES[name]
    assert is_current, "run: python -m minicondor.daemons.reference docs"


def test_every_message_is_in_the_reference_and_every_request_is_explained():
    ours = [kind for kind in descendants(Message) if kind.__module__.startswith("minicondor.wire")]
    missing = [kind for kind in ours if f"### {kind.__name__}\n" not in PAGES["protocol.md"]]
    assert missing == [Request]
    assert [kind for kind in ours if issubclass(kind, Request) and not kind.__doc__] == [Request]


def test_every_transition_is_drawn():
    arrows = {
        (a, row.target) for row in JOB_TABLE for a in row.sources if row.target in list(JobStatus)
    }
    arrows |= {(source, row.target) for row in SLOT_TABLE for source in row.sources}
    assert PAGES["states.md"].count("-->") == len(arrows)
