"""`minicondor compare`: reading workloads, the figures, and the model against the real daemons."""

import gzip
import json
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

from minicondor.daemons.negotiator.policies.loading import PolicyFailed
from minicondor.daemons.workloads.figures import Figures
from minicondor.daemons.workloads.history import read_pool
from minicondor.daemons.workloads.model import run_on_model
from minicondor.daemons.workloads.on_daemons import run_on_daemons
from minicondor.daemons.workloads.swf import read_swf
from minicondor.daemons.workloads.workload import HostSize, Start, Workload, WorkloadJob
from minicondor.errors import MinicondorError

SWF = """\ufeff; MaxProcs: 4\r
1 100 0 100 3 -1 -1 3 200 2048 1 1 1 -1 1 -1 -1 -1\r
2 110 0 50 4 -1 -1 -1 -1 -1 0 2 1 -1 1 -1 -1 -1

3 120 0 20.0 1 -1 -1 1 10 -1 1 1 1 -1 1 -1 -1 -1 ; over its limit
3 120 0 5 1 -1 -1 1 10 -1 2 1 1 -1 1 -1 -1 -1
4 130 0 -1 -1 -1 -1 1 10 -1 5 1 1 -1 1 -1 -1 -1
5 140 0 10 9 -1 -1 9 10 -1 1 1 1 -1 1 -1 -1 -1
"""
JOBS = [
    WorkloadJob(0, 100, 3, "user1", 200, 6),
    WorkloadJob(10, 50, 4, "user2"),
    WorkloadJob(20, 20, 1, "user1", 20),
]
WORKLOAD = Workload(JOBS, [HostSize(4)])


def times(starts):
    return [start.time for start in sorted(starts)]


def test_swf_is_read_by_its_rules(tmp_path):
    (path := tmp_path / "trace.swf.gz").write_bytes(gzip.compress(SWF.encode()))
    workload = read_swf(str(path))
    assert (workload.jobs[:3], workload.hosts, workload.unusable) == (JOBS, [HostSize(4)], 1)
    for line, error in [("1 2 3", "line 2: a job has 18"), ("1 nan" + " 1" * 16, "field 2 is")]:
        (path := tmp_path / "bad.swf").write_text(f"; comment\n{line}\n")
        with pytest.raises(MinicondorError, match=error):
            read_swf(str(path))


@pytest.mark.parametrize(("policy", "due"), [("fifo", [0, 100, 150]), ("first-fit", [0, 100, 20])])
def test_the_model_and_the_daemons_agree(policy, due):
    assert times(run_on_model(WORKLOAD, policy)) == due
    assert times(run_on_daemons(WORKLOAD, policy)) == pytest.approx(due, abs=4)


def test_a_slot_that_is_seldom_advertised_can_still_be_claimed_hours_later():
    jobs = [WorkloadJob(0, 1, 1, "a"), WorkloadJob(8000, 1, 1, "a")]
    starts = run_on_daemons(Workload(jobs, [HostSize(1)]), "default")
    assert times(starts) == pytest.approx([0, 8000], abs=1)


def test_the_figures():
    starts = [Start(WorkloadJob(0, 100, 2, "a"), 0), Start(WorkloadJob(0, 100, 1, "b"), 100)]
    figures = Figures.of(starts, cores=2)
    assert (figures.mean_wait, figures.longest_wait, figures.mean_slowdown) == (50, 100, 1.5)
    assert figures.utilisation == 0.75
    assert figures.fairness == pytest.approx(2 / 3)  # for 100 s, a had the core that b was due


@pytest.mark.parametrize(("jobs", "wait"), [(1, 1), (3, 3), (19, 19), (20, 19), (100, 95)])
def test_at_most_a_twentieth_of_the_jobs_wait_longer_than_the_95th_percentile(jobs, wait):
    starts = [Start(WorkloadJob(0, 1, 1, "a"), time) for time in range(1, jobs + 1)]
    assert Figures.of(starts, cores=1).wait_95 == wait


def test_the_model_preempts_and_reports_an_idle_policy():
    class NewestWins:
        def negotiate(self, pool):
            job = pool.waiting[-1]
            if slots := pool.slots_for(job):
                pool.start(job, slots[0])
            elif job.submitted == pool.now:
                pool.preempt(job, pool.victims_for(job)[0])

    class Idle:
        def negotiate(self, pool):
            pass

    workload = Workload([WorkloadJob(0, 100, 1, "a"), WorkloadJob(10, 5, 1, "b")], [HostSize(1)])
    assert times(run_on_model(workload, NewestWins)) == [15, 10]
    with pytest.raises(PolicyFailed, match="leaves 2 jobs waiting"):
        run_on_model(workload, Idle)


def test_a_pools_history_is_a_workload(simulated_pool):
    pool = simulated_pool
    pool.wait_for(pool.submit(executable="/bin/sleep", arguments=30, request_cpus=2))
    pool.remove(pool.submit(executable="/bin/true", hold=True))
    (job,), hosts, unusable = read_pool(pool.schedd, pool.collector)
    assert (job.cpus, job.user, hosts, unusable) == (2, "root", [HostSize(4, 4096)], 1)
    assert job.runtime == pytest.approx(30, abs=1)


def test_one_command_gives_figures_and_plots_though_a_policy_fails(tmp_path):
    (tmp_path / "trace.swf").write_text(SWF, "utf-8")
    (tmp_path / "<a>.py").write_text(
        "from minicondor.daemons.negotiator.policies.built_in import *"
    )
    command = [Path(sys.executable).with_name("minicondor"), "compare", "trace.swf", "--json"]
    flags = ["--policy", "fifo", "--policy", "<a>.py:FirstFit", "--policy", "no.py"]
    done = subprocess.run([*command, *flags, "--plots", "p.svg"], cwd=tmp_path, capture_output=True)
    report = json.loads(done.stdout)
    assert [row["longest_wait"] for row in report["policies"].values()] == [130, 90]
    assert (done.returncode, list(report["errors"]), len(report["remarks"])) == (1, ["no.py"], 2)
    words = set(ElementTree.parse(tmp_path / "p.svg").getroot().itertext())
    assert {"Waits", "Slowdown", "Utilisation", "Fairness", "<a>.py:FirstFit"} <= words
