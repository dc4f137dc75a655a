import json
import sqlite3

import pytest

from minicondor.classad import ClassAd, ExprTree
from minicondor.daemons.schedd.store.job_queue_db import MIGRATIONS
from minicondor.daemons.starter.limits import out_of_memory
from minicondor.history.reader import FORMAT
from minicondor.model.jobs import JobId
from minicondor.testing import Pool

SCRIPT = """
[ -e cured ] && { echo "$@ $EXTRA"; exit 0; }
printf 'early\\n\\033[2J%s went wrong\\n' "$1" >&2
case $2 in crash) kill -SEGV $$ ;; *) exit $2 ;; esac
"""
ROWS = "Oslo,0\nNew York,3\nLima,crash\nRome,3\nBonn,9\n"
SUBMIT = """
executable = job.sh
arguments = "'$(city)' $(how)"
output = out.$(Process)
error = err.$(Process)
log = sweep.log
batch_name = cities
request_memory = 64
+NumSamples = $(Process)
on_exit_hold = ExitCode =?= 9
queue city, how from rows.csv
"""


def report(pool, *words):
    done = pool.run("minicondor", "report", "--json", *words, check=False)
    return done.returncode, json.loads(done.stdout)


def causes(found):
    return {group["cause"]: [job["job"] for job in group["jobs"]] for group in found["groups"]}


def submit_sweep(pool):
    pool.script("job.sh", SCRIPT)
    (pool.folder / "rows.csv").write_text(ROWS)
    (pool.folder / "sweep.sub").write_text(SUBMIT)
    pool.run("mc_submit", "sweep.sub")
    assert report(pool, "--wait")[0] == 2


@pytest.fixture(scope="module")
def swept(tmp_path_factory):
    with Pool(tmp_path_factory.mktemp("sweep")) as pool:
        submit_sweep(pool)
        yield pool


@pytest.mark.parametrize("target", [(), ("1",), ("cities",), ("sweep.log",)])
def test_failures_are_grouped_by_cause(swept, target):
    _, found = report(swept, *target)
    assert (found["total"], found["succeeded"], found["failed"]) == (5, 1, 4)
    assert causes(found) == {
        "exit code 3": ["1.1", "1.3"],
        "signal 11 (SIGSEGV)": ["1.2"],
        "exit code 9, then held by its own policy": ["1.4"],
    }
    assert found["groups"][0]["jobs"][0]["row"] == {"city": "New York", "how": "3"}


def test_the_text_shows_rows_and_stderr_without_control_characters(swept):
    text = swept.run("minicondor", "report", check=False).stdout
    assert text.startswith("Cluster 1, 5 jobs: 1 succeeded, 4 failed\n")
    assert "city=New York  how=3" in text
    assert "err.1 ends with:\n    early\n     [2JNew York went wrong\n" in text


def test_the_usual_tools_count_failures(swept):
    waited = swept.run("mc_wait", "-num", "4", "sweep.log")
    assert waited.stdout == "Specifed number of jobs (4) done.\n"
    assert "3 of 4 jobs failed: 2 with an exit code other than 0, 1 killed by" in waited.stderr
    for source in ([], ["-files", "sweep.log"]):
        watched = swept.run("mc_watch_q", *source, "-exit", "any,held")
        assert "1 held; 3 failed\n" in watched.stdout


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["report", "nothing"], "no job in the queue or the history belongs to 'nothing'"),
        (["report", "77"], "belongs to '77'"),
        (["rerun", "request_memroy=1G"], "request_memory"),
        (["rerun", "request_memory=lots!"], "request_memory"),
        (["rerun", "city=Paris"], "city is not a submit command"),
        (["rerun", "executable=/bin/true"], "cannot change executable"),
        (["rerun", "-constraint", "(("], "the constraint is not an expression"),
    ],
)
def test_mistakes_are_explained_and_queue_nothing(swept, words, said):
    done = swept.run("minicondor", *words, check=False)
    assert done.returncode == 1 and said in done.stderr and "Traceback" not in done.stderr
    assert swept.run("mc_q", "-af", "JobStatus").stdout == "5\n"


def test_a_constraint_chooses_among_all_jobs(swept):
    chosen = swept.run("minicondor", "rerun", "-dry", "-c", "NumSamples < 2")
    assert chosen.stdout == "1.0 Oslo,0\n1.1 New York,3\n"
    assert "QueueValues" in swept.run("minicondor", "rerun", "-dry", "-c", 'city == "Oslo"').stdout
    chosen = swept.run("minicondor", "rerun", "-dry", "-c", 'regexp("Oslo", QueueValues)')
    assert chosen.stdout == "1.0 Oslo,0\n"


def test_a_misspelt_attribute_draws_a_hint(swept):
    assert "did you mean RequestMemory" in swept.run("mc_qedit", "1.4", "RequestMemroy", "5").stderr


def test_a_spooled_job_is_not_run_again_without_its_files(pool):
    (pool.folder / "job.sub").write_text("executable = /bin/false\nqueue\n")
    pool.run("mc_submit", "-spool", "job.sub")
    assert report(pool, "--wait")[0] == 2
    refused = pool.run("minicondor", "rerun", check=False)
    assert refused.returncode == 1 and "1.0 was spooled" in refused.stderr


def test_a_running_pool_is_listed(swept):
    listed = json.loads(swept.run("minicondor", "pools", "--json").stdout)
    (ours,) = (row for row in listed if row["dir"] == str(swept.directory))
    assert ours["started"] and ours["selected"]


def test_records_are_read_while_the_pool_is_down_and_a_rerun_completes_the_sweep(pool):
    submit_sweep(pool)
    before = report(pool)[1]
    pool.down()
    assert report(pool) == (2, before | {"pool_is_down": True})
    assert pool.run("mc_history", "1.1", "-af", "ExitCode").stdout == "3\n"
    assert "005 terminated" in pool.run("minicondor", "trace", "1.0").stdout
    assert "no pool is running" in pool.run("minicondor", "rerun", check=False).stderr

    pool.up()
    (pool.folder / "cured").touch()
    changes = "request_memory=$(Process)00M", "environment=EXTRA=$(how)", "request_cpus=1"
    said = pool.run("minicondor", "rerun", "cities", *changes).stdout
    assert said == "3 job(s) submitted to cluster 2.\n1 held job(s) released.\n"
    status, found = report(pool, "--wait", "1")
    assert (status, found["total"], found["succeeded"]) == (0, 5, 5)
    outputs = [(pool.folder / f"out.{row}").read_text() for row in range(1, 5)]
    assert outputs == ["New York 3 3\n", "Lima crash crash\n", "Rome 3 3\n", "Bonn 9 9\n"]
    again = pool.ad(JobId(2, 1))
    assert (again["RequestMemory"], again["NumSamples"], again["NumJobStarts"]) == (200, 2, 1)
    assert "ExitSignal" not in again
    assert pool.run("mc_wait", "sweep.log").stderr == ""
    assert "nothing was queued" in pool.run("minicondor", "rerun").stdout

    pool.down()
    with sqlite3.connect(pool.directory / "spool" / "job_queue.sqlite") as db:
        db.execute("PRAGMA user_version = 99")
    db.close()
    assert "upgrade minicondor" in pool.run("mc_history", check=False).stderr


def test_programs_that_left_no_output_are_told_apart_and_do_not_overwrite_a_later_sweep(pool):
    pool.script("job.sh", SCRIPT)
    (pool.folder / "rows.csv").write_text(ROWS)
    wants_result = "should_transfer_files = yes\ntransfer_output_files = result"
    (pool.folder / "sweep.sub").write_text(SUBMIT.replace("request_memory = 64", wants_result))
    pool.run("mc_submit", "sweep.sub")
    _, found = report(pool, "--wait")
    assert causes(found) == {
        "exit code 3, then held, output not transferred": ["1.1", "1.3"],
        "held, output not transferred": ["1.0"],
        "signal 11 (SIGSEGV), then held, output not transferred": ["1.2"],
        "exit code 9, then held, output not transferred": ["1.4"],
    }
    assert found["groups"][0]["stderr_tail"][-1].endswith("New York went wrong")

    (pool.folder / "rows.csv").write_text("Oslo,0\nNew York,0\nLima,0\nRome,0\n")
    pool.run("mc_submit", "sweep.sub", "hold=true")
    for target in ("sweep.log", "cities"):
        assert "2 submissions; the latest is cluster 2" in report(pool, target)[1]["title"]
        chosen = pool.run("minicondor", "rerun", "-dry", target)
        assert chosen.stdout == "1.4 Bonn,9\n"
        assert "4 job(s) of cluster 1 are left out" in chosen.stderr
    assert len(pool.run("minicondor", "rerun", "-dry", "1").stdout.splitlines()) == 5


def test_a_dags_report_names_the_node_the_job_and_the_cause(pool):
    pool.script("job.sh", '[ "$1" != 1 ] || { echo broke >&2; exit 9; }')
    sub = "executable = job.sh\narguments = $(Process)\nerror = $(JOB).$(Process).err\nqueue"
    (pool.folder / "one.sub").write_text(sub)
    (pool.folder / "two.sub").write_text(sub + " 2")
    (pool.folder / "inner.dag").write_text("JOB align two.sub\n")
    (pool.folder / "w.dag").write_text(
        "JOB good one.sub\nJOB checked one.sub\nSCRIPT POST checked /bin/false\n"
        "SUBDAG EXTERNAL inner inner.dag\nJOB last one.sub\nPARENT inner CHILD last\n"
    )
    pool.run("mc_submit_dag", "w.dag")
    status, found = report(pool, "--wait", "w.dag")
    counts = [found[key] for key in ("total", "succeeded", "failed", "not_run")]
    assert (status, counts) == (2, [4, 1, 2, 1])
    groups = {group["cause"]: group for group in found["groups"]}
    assert groups["POST script failed"]["jobs"][0]["node"] == "checked"
    (job,) = groups["exit code 9"]["jobs"]
    assert (job["node"], job["job"][-2:]) == ("inner+align", ".1")
    assert groups["exit code 9"]["stderr_tail"] == ["broke"]
    assert "mc_submit_dag" in pool.run("minicondor", "rerun", check=False).stderr


def test_tools_read_the_format_that_the_schedd_writes():
    assert len(MIGRATIONS) == FORMAT


def test_a_memory_hold_quotes_this_runs_amount_and_spares_an_expression():
    request = ExprTree("ifThenElse(MemoryUsage =?= undefined, 128, 3 * MemoryUsage)")
    job = ClassAd({"ClusterId": 1, "ProcId": 0, "RequestMemory": request, "MemoryUsage": 140})
    reason = out_of_memory(job, ClassAd({"Memory": 128}), 140 << 10).reason
    assert "was given 128 MB" in reason and "mc_release 1.0" in reason
    assert "420" not in reason and "mc_qedit" not in reason


def test_a_report_tells_errors_with_one_exit_code_apart_and_says_why_a_job_waits(pool):
    script = pool.script("job.sh", "[ $1 = Lima ] && echo bad rate >&2 || echo no $1 >&2; exit 1")
    rows = [{"city": city} for city in ("Oslo", "Rome", "Lima")]
    pool.wait_for(pool.submit_many(rows, executable=script, arguments="$(city)"))
    assert report(pool)[1]["groups"][0]["other_errors"] == {"1.2": "bad rate"}
    text = pool.run("minicondor", "report", check=False).stdout
    assert "    no Oslo\n  The stderr of job 1.2 ends otherwise:\n    bad rate\n" in text

    pool.submit(executable=script, request_memory="900GB")
    assert "job 2.0 cannot run in the pool" in pool.run("minicondor", "report", check=False).stderr
