"""HTCondor's real tools from conda-forge, and Snakemake on its real bindings."""

import json
import re

import pytest

from minicondor.model.jobs import JobId, JobStatus

pytestmark = pytest.mark.htcondor_clients
SLEEPERS = "executable = /bin/sleep\narguments = 600\nqueue 3\n"


@pytest.fixture
def tool(pool, installed, monkeypatch):
    monkeypatch.setenv("PATH", str(installed / "tools/bin"), prepend=":")
    assert "minicondor" not in pool.run("condor_version").stdout

    def run(name, *arguments, fails=False, **keywords):
        result = pool.run(name, *arguments, check=not fails, **keywords)
        assert bool(result.returncode) == fails
        return result.stdout + result.stderr

    return run


def submit(tool, text, *arguments):
    return int(tool("condor_submit", "-terse", *arguments, input=text).partition(".")[0])


def test_status(tool):
    table = tool("condor_status")
    assert "slot1@" in table and "Unclaimed" in table and "?" not in table
    assert tool("condor_status", "-constraint", "PartitionableSlot", "-af", "TotalCpus") == "4\n"
    assert tool("condor_status", "-constraint", "TotalCpus > 4", "-af", "Name") == ""
    assert tool("condor_status", "-schedd", "-af", "MyType") == "Scheduler\n"


def test_a_job_is_submitted_awaited_and_found_in_the_history(tool, pool):
    (pool.folder / "words").write_text("b\na\n")
    (pool.folder / "sort.sub").write_text("""
        executable = /usr/bin/sort
        arguments = "words -o 'in order'"
        should_transfer_files = YES
        transfer_input_files = words
        log = sort.log
        queue
    """)
    cluster = tool("condor_submit", "sort.sub").split("submitted to cluster ")[1].strip(".\n")
    assert "All jobs done" in tool("condor_wait", "-wait", 60, "sort.log")
    assert (pool.folder / "in order").read_text() == "a\nb\n"
    assert tool("condor_history", cluster, "-af", "JobStatus", "ExitCode") == "4 0\n"
    assert tool("condor_history", "-limit", 1).splitlines()[1].split()[0] == f"{cluster}.0"


def test_running_jobs_are_listed_edited_held_released_and_removed(tool, pool):
    cluster = submit(tool, SLEEPERS)
    first, second, third = jobs = [JobId(cluster, proc) for proc in range(3)]
    for job in jobs:
        pool.wait_for(job, JobStatus.RUNNING)

    assert tool("condor_hold", first, "-reason", "lunch") == f"Job {first} held\n"
    assert "lunch (by user " in tool("condor_q", "-hold")
    totals = "3 jobs; 0 completed, 0 removed, 0 idle, 2 running, 1 held, 0 suspended"
    assert f"Total for query: {totals}" in tool("condor_q")
    assert f"Total for all users: {totals}" in tool("condor_q", "-totals", "-global")
    assert "Total for query: 1 jobs" in tool("condor_q", "-nobatch", second)

    assert "for 3 matching jobs" in tool("condor_qedit", cluster, "Colour", '"red"')
    assert "for 1 matching jobs" in tool("condor_qedit", third, "Colour", '"blue"')
    tool("condor_qedit", "-dry-run", cluster, "Colour", '"green"')
    tool("condor_prio", "+5", second)
    listed = json.loads(tool("condor_q", "-json", "-attributes", "Colour,JobPrio"))
    assert [(ad["Colour"], ad["JobPrio"]) for ad in listed] == [("red", 0), ("red", 5), ("blue", 0)]

    assert tool("condor_release", first) == f"Job {first} released\n"
    pool.wait_for(first, JobStatus.RUNNING)
    assert "not held" in tool("condor_release", first, fails=True)
    assert "not found" in tool("condor_rm", "99999.0", fails=True)
    assert f"job_{cluster}_2 = 1" in tool("condor_rm", "-long", "-constraint", 'Colour == "blue"')
    assert "marked for removal" in tool("condor_rm", cluster)
    pool.wait_for_empty_queue()
    assert tool("condor_history", cluster, "-af", "JobStatus") == "3\n" * 3


def test_a_dag_fails_is_rescued_and_is_forced_to_run_again(tool, pool, two_nodes):
    def exit_code(*flags):
        printed = tool("condor_submit_dag", *flags, two_nodes)
        job = JobId(int(re.search(r"submitted to cluster (\d+)", printed)[1]), 0)
        return pool.wait_for(job, JobStatus.COMPLETED)["ExitCode"]

    two_nodes.with_name("broken").touch()
    assert exit_code() == 1
    two_nodes.with_name("broken").unlink()
    assert exit_code("-maxidle", 2) == 0
    assert exit_code("-force", "-usedagdir", "-priority", 3, "-import_env") == 0
    assert two_nodes.with_name("steps").read_text().split() == ["A", "B", "A", "B"]
    assert "has no -Dump" in tool("condor_submit_dag", "-f", "-DumpRescue", two_nodes, fails=True)


def test_a_job_is_spooled_and_its_output_is_transferred(tool, pool):
    cluster = submit(tool, "executable = /bin/echo\narguments = hi\noutput = hi\nqueue\n", "-spool")
    pool.wait_until(lambda: pool.schedd.query("JobStatus == 4"))
    tool("condor_transfer_data", cluster)
    assert (pool.folder / "hi").read_text() == "hi\n"


def test_daemons_are_asked_for_knobs_accounts_and_states(tool, pool):
    host = pool.run("mc_config_val", "FULL_HOSTNAME").stdout.strip()
    assert tool("condor_config_val", "-schedd", "DENY_READ") == "bin@*\n"
    assert "Not defined" in tool("condor_config_val", "-schedd", "NO_SUCH_KNOB")
    assert tool("condor_status", "-startd", "-af", "Machine") == f"{host}\n"
    tool("condor_userprio", "-setfactor", "a@b", 12)
    assert re.search(r"a@b +6\.00 +12\.00 ", tool("condor_userprio", "-allusers"))
    for who in ("condor_who", "mc_who"):
        assert f"SCHEDD_PID = {pool.pids('schedd')[0]}\n" in tool(who, "-quick")


def test_the_htcondor_command_shows_the_health_of_daemons(tool):
    assert "Good" in tool("htcondor", "ap", "status")
    assert "Good" in tool("htcondor", "cm", "status")
    assert re.search(r"SCHEDD .* Alive .*Good", tool("htcondor", "server", "status"))


def test_the_htcondor_command_submits_a_job_and_reads_what_it_left(tool, pool):
    text = "executable = /bin/echo\narguments = said\noutput = said.out\nlog = said.log\nqueue\n"
    (pool.folder / "said.sub").write_text(text)
    job = JobId(int(tool("htcondor", "job", "submit", "said.sub").split()[1]), 0)
    pool.wait_for(job, JobStatus.COMPLETED)
    pool.wait_for_empty_queue()
    assert f"Job {job} has completed" in tool("htcondor", "job", "status", job)
    assert "said" in tool("htcondor", "job", "out", job).splitlines()
    assert re.search(rf"(?m)^{job} +slot1_", tool("htcondor", "eventlog", "read", "said.log"))


def test_the_htcondor_command_shows_halts_and_resumes_a_dag(tool, pool):
    (pool.folder / "nap.sub").write_text("executable = /bin/sleep\narguments = 600\nqueue\n")
    (pool.folder / "nap.dag").write_text("JOB A nap.sub\nJOB B nap.sub\nPARENT A CHILD B\n")
    dag = int(tool("htcondor", "dag", "submit", "nap.dag").split()[1])

    def status_once(condition):
        pool.wait_until(lambda: pool.schedd.query(f"ClusterId == {dag} && {condition}"))
        return tool("htcondor", "dag", "status", dag)

    status = status_once("DAG_JobsRunning == 1")
    assert "contains 2 node(s)" in status and "running normally" in status
    tool("htcondor", "dag", "halt", dag)
    assert "halted" in status_once("DAG_Status != 0")
    tool("htcondor", "dag", "resume", dag)
    assert "running normally" in status_once("DAG_Status == 0")


def test_the_htcondor_command_submits_lists_and_removes_a_job_set(tool, pool, monkeypatch):
    monkeypatch.setenv("_CONDOR_USE_JOBSETS", "true")
    job = "job {\nexecutable = /bin/sleep\narguments = $(n)\nhold = true\n}\n"
    (pool.folder / "naps.set").write_text("name = Naps\niterator = table n {\n1\n2\n}\n" + job)
    tool("htcondor", "jobset", "submit", "naps.set")
    assert "Naps" in tool("htcondor", "jobset", "list")
    assert "2 jobs held" in tool("htcondor", "jobset", "status", "Naps")
    assert "Removed 2 jobs" in tool("htcondor", "jobset", "remove", "Naps")


def test_a_throttle_is_kept(tool):
    cluster = submit(tool, SLEEPERS, "max_materialize=2")
    assert tool("condor_q", cluster, "-af", "ProcId") == "0\n1\n"


@pytest.mark.parametrize(
    ("command", "message"),
    [
        (["condor_qusers"], "does not offer command"),
        (["condor_token_fetch"], "does not offer command"),
        (["condor_q", "-factory"], "does not list the ads of clusters"),
        (["condor_history", "-scanlimit", "1"], "use -limit or -since"),
    ],
)
def test_what_is_not_offered_is_an_error(tool, command, message):
    assert message in tool(*command, input=SLEEPERS, fails=True)


def test_a_snakemake_workflow_completes(pool, installed, monkeypatch):
    monkeypatch.setattr(pool, "timeout", 90)
    (pool.folder / "Snakefile").write_text("""
rule total:
    input: expand("square.{n}", n=[2, 3])
    output: "total"
    shell: "cat {input} > {output}"

rule square:
    output: "square.{n}"
    shell: "echo $(({wildcards.n} * {wildcards.n})) > {output}"
""")
    pool.run(
        *(installed / "24/bin/snakemake", "--executor", "htcondor", "--jobs", 2),
        *("--default-resources", "getenv=True", "--seconds-between-status-checks", 1),
    )
    assert (pool.folder / "total").read_text() == "4\n9\n"
    ran = pool.schedd.history('regexp("snakemake", Args)', ["ExitCode"])
    assert [ad["ExitCode"] for ad in ran] == [0, 0, 0]
