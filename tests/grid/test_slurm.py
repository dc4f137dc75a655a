"""Grid jobs and routed jobs in a real Slurm."""

import contextlib
import os
import random
import re
import shutil
import signal
import time
from pathlib import Path
from unittest import mock

import pytest

from minicondor.eventlog.event_types import JobEventType as Event
from minicondor.model.jobs import JobStatus
from minicondor.testing import Pool

pytestmark = [pytest.mark.slurm, pytest.mark.timeout(600)]
TOP = Path(__file__).parents[2]
GRID = {"universe": "grid", "grid_resource": "batch slurm"}
SHIMS = {
    "sbatch": """
        [ -e crash ] || exec $real "$@"
        victim=$(cat crash); rm crash; kill -9 $victim
        sleep 2
        id=$($real "$@")
        while [ -e forget ] && [ -n "$(squeue -h -j $id)" ]; do sleep 0.2; done
    """,
    "squeue": """
        [ -e forget ] || exec $real "$@"
        exec $real "$@" --states=PENDING,RUNNING,COMPLETING
    """,
}
"""The real commands, unless a test asks sbatch to outlive its caller, or squeue to forget jobs."""


@pytest.fixture(scope="module")
def pool(slurm):
    route = (TOP / "examples/grid/overflow.conf").read_text().partition("@=end\n")[2]
    (shims := slurm.top / "bin").mkdir()
    for name, text in SHIMS.items():
        (shims / name).write_text(f"#!/bin/sh\ncd {slurm.top}\nreal={shutil.which(name)}\n{text}")
        (shims / name).chmod(0o755)
    with (
        mock.patch.dict(os.environ, PATH=f"{shims}:{os.environ['PATH']}"),
        Pool(
            timeout=240,
            NUM_CPUS=1,
            GRIDMANAGER_SLURM_CONF=slurm.conf,
            GRIDMANAGER_JOB_PROBE_INTERVAL=0.5,
            JOB_ROUTER_POLLING_PERIOD=0.5,
            JOB_ROUTER_SOURCE_JOB_CONSTRAINT="MayOverflow",
            JOB_ROUTER_ROUTE_NAMES="Overflow",
            JOB_ROUTER_ROUTE_Overflow=route.removesuffix("@end\n"),
            OVERFLOW_AFTER=1,
        ) as pool,
    ):
        yield pool


def shell(pool, name, text, **commands):
    return pool.submit(executable=pool.script(name, text), **GRID, **commands)


def kill(pool, daemon):
    for pid in pool.pids(daemon):
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)


def test_the_manuals_example(pool):
    for example in (TOP / "examples/grid").iterdir():
        assert example.read_text() in (TOP / "docs/grid.md").read_text()
    pool.run("mc_submit", TOP / "examples/grid/slurm.sub")
    pool.run("mc_wait", "slurm.log")
    assert (pool.folder / "slurm.out").read_text() == "hello from Slurm\n"


def test_files_requests_and_endings(pool):
    (pool.folder / "in put").write_text("data\n")
    files = shell(
        pool,
        "files",
        'cat "in put" >made; echo "$1|$X|$SLURM_CPUS_PER_TASK|$SLURM_MEM_PER_NODE"; exit 137',
        arguments="\"'a $b; c'\"",
        environment="\"X='y z'\"",
        transfer_input_files="in put",
        transfer_output_remaps='"made = renamed"',
        request_cpus=2,
        request_memory=300,
        batch_queue="main",
    )
    killed = shell(pool, "killed", "kill -9 $$")
    refused = shell(pool, "refused", "true", batch_queue="nowhere")
    missing = shell(pool, "missing", "echo why", transfer_output_files="absent")
    greedy = shell(pool, "greedy", "x=$(seq 5000000); sleep 200; echo $x", request_memory=10)
    unrunnable = pool.submit(**GRID, executable="/no/such", transfer_executable=False)

    assert pool.wait_for(files)["ExitCode"] == 137
    assert pool.stdout(files) == "a $b; c|y z|2|300\n"
    assert (pool.folder / "renamed").read_text() == "data\n"
    assert pool.wait_for(killed)["ExitSignal"] == 9
    reasons = {refused: "nowhere", missing: "absent", greedy: "memory", unrunnable: "/no/such"}
    for job, reason in reasons.items():
        assert reason in pool.wait_for(job, JobStatus.HELD)["HoldReason"]
        pool.remove(job)
    assert pool.stdout(missing) == "why\n"
    assert not list(pool.folder.glob(".mc-*"))


def test_fifty_jobs_run_once_while_daemons_are_killed(pool, slurm):
    script = pool.script("once", f"echo $1 >>{pool.folder}/runs; echo $1")
    jobs = pool.submit_many(50, executable=script, arguments="$(Process)", **GRID)
    rng = random.Random(0)
    for _ in range(12):
        pool.wait_until(lambda: pool.pids("gridmanager") or not pool.schedd.query("JobStatus < 3"))
        time.sleep(rng.uniform(0.1, 1))
        kill(pool, rng.choice(["schedd", "gridmanager", "gridmanager"]))
    for job in jobs:
        pool.wait_for(job)
        assert pool.stdout(job) == f"{job.proc}\n"
        assert [e.type for e in pool.events(job) if e.type not in (25, 26)] == [0, 27, 1, 5]
    assert sorted(map(int, (pool.folder / "runs").read_text().split())) == list(range(50))
    names = re.findall(rf"Name=mc-{jobs[0].cluster}\.", (slurm.top / "completed.log").read_text())
    assert len(names) == 50


@pytest.mark.parametrize("is_forgotten", [False, True])
def test_a_crash_inside_sbatch_submits_nothing_twice(pool, slurm, is_forgotten):
    keeper = shell(pool, "keeper", "exec sleep 600")
    pool.wait_for(keeper, Event.EXECUTE)
    (slurm.top / "crash").write_text(str(*pool.pids("gridmanager")))
    if is_forgotten:
        (slurm.top / "forget").touch()
    try:
        job = shell(pool, "crashed", "exit 7")
        assert pool.wait_for(job)["ExitCode"] == 7
    finally:
        (slurm.top / "forget").unlink(missing_ok=True)
    assert not (slurm.top / "crash").exists()
    pool.remove(keeper)
    pool.wait_for(keeper, Event.JOB_ABORTED)
    assert (slurm.top / "completed.log").read_text().count(f"Name=mc-{job}-") == 1


def test_removal_leaves_nothing_in_squeue(pool, slurm):
    jobs = pool.submit_many(20, executable="/bin/sleep", arguments=600, **GRID)
    pool.wait_until(lambda: slurm.sh("squeue -h"))
    kill(pool, "gridmanager")
    pool.remove(jobs)
    kill(pool, "schedd")
    for job in jobs:
        pool.wait_for(job, Event.JOB_ABORTED)
    assert not slurm.sh("squeue -h")
    assert not list(pool.folder.glob(".mc-*"))


def test_with_the_pool_full_jobs_overflow(pool):
    blocker = pool.submit(executable="/bin/sleep", arguments=600)
    pool.wait_for(blocker, Event.EXECUTE)
    script = pool.script("routed", "echo $SLURM_JOB_ID")
    for job in pool.submit_many(4, {"+MayOverflow": "true"}, executable=script):
        ad = pool.wait_for(job)
        assert ad["RouteName"] == "Overflow"
        assert f"batch slurm {pool.stdout(job).strip()}" == ad["GridJobId"]
    pool.remove(blocker)


def test_slurm_is_waited_for_and_its_time_limit_holds_a_job(pool, slurm):
    job = shell(pool, "slow", "exec sleep 600", batch_runtime=3600)
    id = pool.wait_for(job, Event.EXECUTE)["GridJobId"].split()[-1]
    assert f"batch slurm {id}" in pool.run("mc_q", "-grid").stdout
    slurm.stop("slurmctld")
    try:
        waiting = shell(pool, "waiting", "true")
        pool.wait_for(waiting, Event.GRID_RESOURCE_DOWN)
        assert "is down" in pool.run("mc_q", "-better-analyze", waiting).stdout
    finally:
        slurm.start("slurmctld")
    assert pool.wait_for(waiting)["ExitCode"] == 0
    slurm.sh(f"scontrol update JobId={id} EndTime=now+2")
    assert "time limit" in pool.wait_for(job, JobStatus.HELD)["HoldReason"]
