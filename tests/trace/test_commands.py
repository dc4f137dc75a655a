"""`minicondor trace` and `minicondor events`, on a real pool."""

import json
import os
import re
import shutil
import sqlite3
import subprocess

import pytest

from minicondor.htcondor import JobEventType
from minicondor.testing import Pool


@pytest.fixture(scope="module")
def pool():
    with Pool() as pool:
        yield pool


@pytest.fixture(scope="module")
def survivor(pool):
    """A finished job whose shadow was killed, and its claim's secret."""
    script = pool.script("wait.sh", f"until [ -e {pool.folder}/go ]; do sleep 0.05; done")
    job = pool.submit(executable=script, environment="KEY=hunter2", should_transfer_files="YES")
    pool.wait_for(job, JobEventType.EXECUTE)
    for file in pool.directory.glob("spool/job_queue.sqlite*"):  # the schedd keeps it locked
        shutil.copy(file, pool.folder)
    database = sqlite3.connect(pool.folder / "job_queue.sqlite")
    (terms,) = database.execute("SELECT terms FROM claims ORDER BY rowid DESC").fetchone()
    database.close()
    pool.kill("shadow")
    pool.wait_for(job, JobEventType.JOB_RECONNECTED)
    (pool.folder / "go").touch()
    pool.wait_for(job)
    return job, json.loads(terms)["capability"][2]


def trace(pool, *words):
    return pool.run("minicondor", "trace", *words).stdout


def start(pool, *words):
    environment = os.environ | pool.environment
    return subprocess.Popen(["minicondor", *words], env=environment, stdout=-1, text=True)


def test_a_killed_shadow_its_successor_and_the_reconnection_are_drawn(pool, survivor):
    drawing = trace(pool, survivor[0])
    told = "001 executing", "the shadow dies", "022 disconnected", "spawns: a new shadow"
    told += "ShadowReady", "023 reconnected", "005 terminated", "Where the time went"
    assert re.search(".*".join(told), drawing, re.DOTALL), drawing
    assert re.search(r"collector +negotiator +schedd +shadow +startd +starter\n", drawing)
    assert max(map(len, drawing.splitlines())) <= 120


def test_json_is_a_list_of_steps(pool, survivor):
    steps = json.loads(trace(pool, "--json", survivor[0]))
    assert next(step["sender"] for step in steps if step["kind"] == "death") == "shadow"
    spawns = [step for step in steps if step["kind"] == "spawn" and step["receiver"] == "shadow"]
    assert len(spawns) == 2 and spawns[0]["claim"] == spawns[1]["claim"]


def test_mermaid_declares_whom_it_names_and_escapes_the_rest(pool, survivor):
    head, _title, *lines = trace(pool, "--mermaid", survivor[0]).splitlines()
    assert head == "sequenceDiagram"
    declared = {line.split()[1] for line in lines if line.split()[0] == "participant"}
    for line in lines[len(declared) :]:
        found = re.fullmatch(r" +(?:Note over |(p\d)(?:->>|-->>|--\)))(p\d): ([^;]|#\d+;)+", line)
        assert found and {found[1], found[2]} - {None} <= declared, line


def test_verbose_shows_ads_and_no_secret(pool, survivor):
    job, claim_secret = survivor
    shown = trace(pool, "--verbose", job) + trace(pool, "--verbose", "--json", job)
    assert "RequestCpus = 1" in shown and "MachineResources = " in shown
    assert "hunter2" not in shown and not re.search("[0-9a-f]{64}", shown)
    for path in (pool.directory / "log").glob("Trace.*"):
        assert claim_secret not in path.read_text()
        assert path.stat().st_mode & 0o077 == 0


def test_follow_tells_a_queued_job_as_it_goes_and_ends_with_it(pool):
    job = pool.submit(executable="/bin/true", hold=True)
    with start(pool, "trace", "--follow", str(job)) as follower:
        assert any("000 submitted" in line for line in follower.stdout)
        pool.release(job)
        rest = follower.stdout.read()
    assert follower.returncode == 0
    assert [rest.count(text) for text in ("000 submitted", "RunEnded", "\n  held")] == [0, 2, 1]


def test_events_stream_as_the_log_has_them_across_a_restart(pool):
    jobs = pool.submit_many(2, executable="/bin/false", hold=True)
    with start(pool, "events", "--follow", "--json", str(jobs[1])) as follower:
        try:
            events = [json.loads(follower.stdout.readline())]
            pool.kill("schedd")
            for job in jobs:
                pool.release(job)
            while events[-1]["MyType"] != "JobTerminatedEvent":
                events.append(json.loads(follower.stdout.readline()))
        finally:
            follower.terminate()
    pool.wait_for(jobs[1])
    assert [event["EventTypeNumber"] for event in events] == [e.type for e in pool.events(jobs[1])]
    assert {(event["Cluster"], event["Proc"]) for event in events} == {jobs[1]}
    assert events[-1]["ReturnValue"] == 1


def test_users_text_cannot_steer_the_terminal(pool):
    job = pool.submit(executable="/bin/true", requirements="false")
    pool.run("mc_hold", job, "-reason", "\x1b[2Jgone\x9b")
    for shown in (trace(pool, "-v", job), pool.run("minicondor", "events", job).stdout):
        assert "gone" in shown and "\x1b" not in shown and "\x9b" not in shown


@pytest.mark.slow
def test_a_seeds_job_can_be_traced(pool):
    assert "Idle → Running" in trace(pool, "--seed", 3, "1.0")


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        (["trace"], "name one job"),
        (["trace", "x.y"], "not a job id"),
        (["trace", "999.0"], "neither in the queue nor in the history"),
        (["trace", "1.0", "--json", "--mermaid"], "cannot be used together"),
        (["events", "1.2.3"], "not a job id"),
        (["trace", "9" * 30], "not a job id"),
    ],
)
def test_mistakes_are_explained(pool, words, complaint):
    result = pool.run("minicondor", *words, check=False)
    assert result.returncode == 1 and complaint in result.stderr
