import json
import subprocess
import sys

import pytest

from minicondor.eventlog import events as ev
from minicondor.eventlog.writer import append
from minicondor.model.jobs import JobId
from minicondor.tools.jobs import wait, watch_q

SUBMITTED, ENDED = ev.Submitted("<127.0.0.1:1>"), ev.Terminated(ev.Exit(0))


@pytest.fixture
def log(tmp_path):
    path = str(tmp_path / "job.log")
    for proc in range(3):
        add(path, SUBMITTED, proc)
    add(path, ev.Executing("<127.0.0.1:2>"), 0)
    add(path, ENDED, 0)
    add(path, ev.Aborted(), 1)
    return path


def add(log, event, proc):
    append(log, [ev.render(event, JobId(1, proc), 1_800_000_000)], sync=False)


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["1.1"], "All jobs done.\n"),
        (["77"], "All jobs done.\n"),
        (["-num", "2"], "Specifed number of jobs (2) done.\n"),
        (
            ["1.0", "-status"],
            "1.0.0 submitted\n1.0.0 executing on host <127.0.0.1:2>\n1.0.0 completed\n"
            "All jobs done.\n",
        ),
        (
            ["1.1", "-echo:ISO_DATE,UTC"],
            "000 (001.001.000) 2027-01-15 08:00:00Z Job submitted from host: <127.0.0.1:1>\n...\n"
            "009 (001.001.000) 2027-01-15 08:00:00Z Job was aborted.\n...\nAll jobs done.\n",
        ),
    ],
)
def test_jobs_that_have_already_ended(log, capsys, words, said):
    assert wait.main([log, *words]) == 0
    assert capsys.readouterr().out == said


def test_it_reads_how_a_job_ended_without_loading_classads(log):
    code = f"import sys, {wait.__name__} as tool; tool.main(sys.argv[1:]); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code, log, "1.0"], text=True).split()
    assert "minicondor.eventlog.fields" in modules and "minicondor.classad" not in modules


def test_echo_as_json(log, capsys):
    assert wait.main([log, "1.1", "-echo:JSON"]) == 0
    assert json.JSONDecoder().raw_decode(capsys.readouterr().out)[0]["MyType"] == "SubmitEvent"


def test_a_factory_is_waited_for_between_its_jobs(log, capsys):
    add(log, ENDED, 2)
    add(log, ev.ClusterSubmitted("<127.0.0.1:1>"), -1)
    assert wait.main([log, "-wait", "1"]) == 1
    add(log, ev.ClusterRemoved(3, 0), -1)
    assert wait.main([log]) == 0
    assert capsys.readouterr().out == "Time expired.\nAll jobs done.\n"


def test_it_skips_a_corrupt_event_and_waits_for_the_last_job(log):
    program = "import sys; from minicondor.tools.jobs.wait import main; sys.exit(main())"
    with subprocess.Popen(
        [sys.executable, "-c", program, "-status", "-wait", "60", log, "1.2"],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    ) as tool:
        assert tool.stdout.readline() == "1.2.0 submitted\n"
        with open(log, "a") as file:
            file.write("stray output")
        add(log, ENDED, 2)
        out, err = tool.communicate()
    assert (out, tool.returncode) == ("1.2.0 completed\nAll jobs done.\n", 0)
    assert "stray output" in err


def test_a_missing_log_is_named(tmp_path, capsys):
    assert wait.main([str(tmp_path / "nope.log")]) == 1
    assert "nope.log: No such file" in capsys.readouterr().err


def test_watching_a_log(log, capsys):
    add(log, ev.Held("why", 1), 2)
    assert watch_q.main(["-files", log, "-exit", "all,done", "-exit", "any,held,3"]) == 3
    assert capsys.readouterr().out.splitlines() == [
        "BATCH         DONE   RUN  IDLE  HELD TOTAL PROGRESS",
        "ID: 1            2     -     -     1     3 [################!!!!!!!!] 1 failed",
        "Total: 3 jobs; 2 done, 0 running, 0 idle, 1 held; 1 failed",
        "",
    ]


def test_it_reports_hold_reasons(log, capsys):
    add(log, ev.Held("mended since", 1), 2)
    add(log, ev.Released(), 2)
    for proc in (2, 3):
        add(log, ev.Held("out of memory", 34), proc)
    assert wait.main([log, "-wait", "1"]) == 1
    hold, cure, failures = capsys.readouterr().err.splitlines()
    assert hold == "Job 1.2 is held: out of memory"
    assert "mc_release" in cure
    assert failures.startswith("1 of 2 jobs failed: 1 removed.")


def test_the_wrong_file_or_job_is_pointed_out(log, tmp_path, capsys):
    (tmp_path / "job.sub").write_text("queue\n")
    assert wait.main([str(tmp_path / "job.sub")]) == wait.main([log, "77"]) == 0
    wrong_file, wrong_job = capsys.readouterr().err.splitlines()
    assert "job.sub has no job events" in wrong_file
    assert "no event of job 77" in wrong_job


def first_complaint(pool, log):
    command = [f"{sys.prefix}/bin/mc_wait", "-wait", "10", log]
    options = {"cwd": pool.folder, "env": pool.environment, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, **options) as tool:
        said = tool.stderr.readline()
        tool.terminate()
    return said


def test_it_says_that_a_node_is_held_and_that_the_pool_is_down(pool):
    (pool.folder / "a.sub").write_text("executable = /bin/true\non_exit_hold = true\nqueue")
    (pool.folder / "a.dag").write_text("JOB first a.sub")
    pool.submit(executable="/bin/true", requirements="false")
    pool.run("mc_submit_dag", "a.dag")
    pool.wait_until(lambda: pool.schedd.query("JobStatus == 5"))
    assert first_complaint(pool, "a.dag.dagman.log").startswith("Job 3.0 (node first) is held: ")
    pool.down()
    assert f"The pool in {pool.directory} is down" in first_complaint(pool, "jobs.log")
