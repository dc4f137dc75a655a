"""Descriptions as programs use them, and how jobs are shared out into clusters."""

import contextlib
import random

import pytest

from minicondor.classad import ClassAd, Value
from minicondor.errors import MinicondorError
from minicondor.macros.source import SourceError
from minicondor.model.rows import ROW_ATTRIBUTES
from minicondor.submit import Queue
from minicondor.submit.commands import COMMANDS


def test_a_description_is_a_mapping_that_prints_as_a_file(desk):
    description = desk.description()
    description.update({"executable": "job.sh", "+Tag": "1", "arguments": "a\nb", "x": "y"})
    del description["X"]
    assert description["my.tag"] == description["+TAG"] == "1"
    again = desk.description()
    again.read(str(description))
    assert dict(again) == {"executable": "job.sh", "MY.Tag": "1", "arguments": "a\nb"}
    assert [str(statement) for statement in again.statements] == ["queue"]


def test_items_from_python(desk):
    description = desk.description()
    description.read("executable = job.sh\narguments = $(name) $(Step)")
    queue = Queue.of([{"name": "a, b", "+Size": 1}, {"name": "c"}], repeats=2)
    jobs = desk.jobs_of(description, queue)
    assert [job["Args"] for job in jobs] == ["a, b 0", "a, b 1", "c 0", "c 1"]
    assert [job["Size"] for job in jobs] == [1, 1, Value.Undefined, Value.Undefined]


def test_a_statement_gives_its_items(desk):
    description = desk.description()
    description.read("queue a, b from (\n1 2 3\n4\n)")
    [statement] = description.statements
    assert description.resolve(statement).items() == [{"a": "1", "b": "2 3"}, {"a": "4", "b": ""}]


def test_given_macros_reach_if_and_include(desk):
    desk.write("east.inc", "priority = 7")
    description = desk.description(macros={"SITE": "east", "FAST": "true", "JOB": "unused"})
    text = "executable = job.sh\nif $(fast)\ninclude : $(site).inc\nendif\nqueue"
    description.read(text, append=["+Node = 3"])
    [job] = desk.jobs_of(description)
    assert (job["JobPrio"], job["Node"], desk.warnings) == (7, 3, [])


def test_inline_text_reports_its_line_in_the_enclosing_file(desk):
    with pytest.raises(SourceError, match=r"work\.dag, line 11"):
        desk.description().read("executable = job.sh\noops", "work.dag", line=10)


def test_a_description_can_be_submitted_again(desk):
    description = desk.description()
    description.read("executable = job.sh\noutput = $(Cluster)\nqueue")
    assert [description.clusters(lambda n=n: n)[0].ad["Out"] for n in (4, 9)] == ["4", "9"]


def test_a_proc_holds_only_what_differs(desk):
    description = desk.description()
    description.read("executable = job.sh\noutput = $(Process)\nrequest_memory = 1GB\nqueue 2")
    [cluster] = description.clusters(lambda: 5)
    assert cluster.procs == [ClassAd({"ProcId": 0}), ClassAd({"ProcId": 1, "Out": "1"})]
    assert "ProcId" not in cluster.ad


def test_each_job_draws_its_own_random_values(desk):
    jobs = desk.submit("+Seed = $RANDOM_INTEGER(0, 999999999999)", "queue 5")
    assert len({job["Seed"] for job in jobs}) == 5


def test_five_thousand_machines_can_be_listed(desk):
    machines = " || ".join(f'Machine == "node{number}"' for number in range(5000))
    [job] = desk.submit(f"requirements = {machines}", config="ARCH = X\nOPSYS = Y")
    slot = {"Arch": "X", "OpSys": "Y", "Disk": 9999, "Memory": 9999, "HasFileTransfer": True}
    assert ClassAd(slot | {"Machine": "node4999"}).matches(job)
    assert not ClassAd(slot | {"Machine": "node5000"}).matches(job)


SETTINGS = {
    "arguments": ["", "a $(x)", "\"'$(x) $(y)'\"", "$(m)"],
    "m": ["1", "$(x)", "$(Process)"],
    "hold": ["false", "$(x)"],
    "request_cpus": ["", "4", "$(y)"],
    "request_widgets": ["0", "$(x)"],
    "requirements": ["", "Cpus > $(y)", "Arch == $(m:0)"],
    "+requestcpus": ["2", "$(x)"],
    "+args": ['"fixed"'],
    "priority": ["", "$(m)"],
    "max_retries": ["", "$(y)"],
    "should_transfer_files": ["YES", "$CHOICE(x, IF_NEEDED, YES)"],
    "transfer_input_files": ["", "job.sh", "$CHOICE(x, job.sh, http://host/f)"],
}


@pytest.mark.parametrize("seed", range(40))
def test_a_job_among_many_equals_the_same_job_alone(desk, seed):
    """Whatever is reused from one job to the next must not show."""
    chance = random.Random(seed)
    together, settings, expected = ["executable = job.sh"], {"executable": "job.sh"}, []
    for _ in range(4):
        for name in chance.sample(list(SETTINGS), chance.choice([0, 1, 1, 6])):
            settings[name] = chance.choice(SETTINGS[name])
            together.append(f"{name} = {settings[name]}")
        together.append("queue x, y from (")
        for _ in range(3):
            x, y = chance.randrange(2), chance.randrange(3)
            together.append(f"{x} {y}")
            alone = desk.description()
            alone.update(settings, x=str(x), y=str(y), Process=str(len(expected)))
            expected += desk.jobs_of(alone, Queue())
        together.append(")")

    def defined(ad):
        own = ("ProcId", "JobSubmitFile", *ROW_ATTRIBUTES)
        names = (name for name in ad if name not in own and ad[name] is not Value.Undefined)
        return {name.lower(): str(ad.lookup(name)).lower() for name in names}

    assert list(map(defined, desk.submit_file("\n".join(together)))) == list(map(defined, expected))


WORDS = """
    $(x) $(Process) $$( $( $INT( $REAL( $Fpnq( $CHOICE( $SUBSTR( $EVAL( $RANDOM_INTEGER(
    x 0 1 -1 1.5 1e999 99999999999999999999 2GB true yes job.sh a://b %d %s error [1:]
    in matching files undefined {1} && defined
"""
PIECES = [*"\"'\\()[]{}$#,;:=|*@!-. \t\u201c\u0663\udce9\0", *WORDS.split()]
OPENINGS = [
    *(f"{command.name} = " for command in COMMANDS),
    *["x = ", "+A = ", "+", "request_x = ", "if ", "else", "endif", "queue ", "x @=", "", ")"] * 6,
]


@pytest.mark.slow
def test_random_text_raises_only_our_own_error(desk):
    chance = random.Random(0)
    accepted = 0
    for _ in range(3000):
        lines = [
            chance.choice(OPENINGS) + "".join(chance.choices(PIECES, k=chance.randrange(5)))
            for _ in range(chance.randint(1, 2))
        ]
        description = desk.description()
        with contextlib.suppress(MinicondorError):
            description.read("\n".join(["executable = job.sh", *lines, "queue 2"]))
            accepted += all(job.printOld() for job in desk.jobs_of(description))
    assert 300 < accepted < 2700
