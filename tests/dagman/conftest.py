import itertools
import re

import pytest

from minicondor.htcondor import JobAction
from minicondor.model.jobs import JobId
from minicondor.testing import Pool

STEP = """
echo "$*" >>order
while [ -e "stay.$1" ]; do sleep 0.05; done
[ ! -e "fail.$1" ]
"""
JOB = "executable = step.sh\narguments = $(JOB) $(more)\nshould_transfer_files = NO\n"


class Desk:
    """A folder to run DAGs in. A node of step.sub notes its name in `order`, lasts while
    `stay.NAME` exists, and fails if `fail.NAME` does."""

    def __init__(self, pool, folder):
        self.pool, self.folder = pool, folder
        pool.folder = folder
        pool.script("step.sh", STEP)
        self.write({"step.sub": f"{JOB}queue\n", "order": ""})

    def write(self, files):
        for name, text in files.items():
            (self.folder / name).parent.mkdir(exist_ok=True)
            (self.folder / name).write_text(text)

    def read(self, name):
        return (self.folder / name).read_text()

    def unlink(self, name):
        (self.folder / name).unlink()

    def order(self):
        return self.read("order").splitlines()

    def start(self, text, *flags):
        self.write({"work.dag": text})
        printed = self.pool.run("mc_submit_dag", *flags, "work.dag").stdout
        return JobId(int(re.search(r"submitted to cluster (\d+)\.", printed)[1]), 0)

    def end(self, job):
        ad = self.pool.wait_for(job)
        assert self.read(ad["Err"]) == ""
        return ad

    def run(self, text, *flags):
        return self.end(self.start(text, *flags))["ExitCode"]

    def await_step(self, line):
        self.pool.wait_until(lambda: line in self.order())

    def nodes(self, job):
        return self.pool.schedd.query(f"DAGManJobId == {job.cluster}")

    def pids(self):
        """Of each DAGMan that has started here."""
        out = self.folder / "work.dag.dagman.out"
        text = out.read_text() if out.exists() else ""
        return [int(pid) for pid in re.findall(r"\*\* PID = (\d+)\n", text)]


@pytest.fixture(scope="module")
def shared_pool():
    with Pool() as pool:
        yield pool


@pytest.fixture
def desk(shared_pool, tmp_path):
    yield Desk(shared_pool, tmp_path)
    shared_pool.schedd.act(JobAction.Remove, "true")
    shared_pool.wait_for_empty_queue()


@pytest.fixture
def chain():
    def chain(names):
        names = list(names)
        jobs = [f"JOB {name} step.sub\n" for name in names]
        return "".join(jobs + [f"PARENT {a} CHILD {b}\n" for a, b in itertools.pairwise(names)])

    return chain
