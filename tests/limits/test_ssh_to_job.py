import os
import subprocess

import psutil
import pytest

from minicondor.eventlog.event_types import JobEventType as Event
from minicondor.htcondor import DaemonTypes
from minicondor.model.jobs import JobStatus
from minicondor.testing import Pool

KNOBS = {"ENABLE_SSH_TO_JOB": "TARGET.Locked =!= true"}


def ssh(pool, job, *command, input=""):
    return pool.run("mc_ssh_to_job", job, *command, input=input, check=False)


def test_a_command_has_the_jobs_folder_and_environment_and_its_own_streams(shared_pool, running):
    job = running(shared_pool, environment="COLOUR=teal", should_transfer_files="YES")
    command = 'echo $COLOUR; test "$PWD" = "$_CONDOR_SCRATCH_DIR" && echo oops >&2; exit 7'
    result = ssh(shared_pool, job, command)
    assert (result.stdout, result.stderr, result.returncode) == ("teal\n", "oops\n", 7)
    assert ssh(shared_pool, job, "ls", "-a", "--", ".job.ad").stdout == ".job.ad\n"
    assert ssh(shared_pool, "-t", job, "test -t 1").returncode == 0
    address = shared_pool.collector.locate(DaemonTypes.Schedd)["MyAddress"]
    assert ssh(shared_pool, "-addr", address, job, "cat", input="by TLS").stdout == "by TLS"
    assert ssh(shared_pool, job, input="echo $((6 * 7))").stdout == "42\n"
    assert ssh(shared_pool, job, "sleep 900 & kill -TERM $$").returncode == 128 + 15


def test_many_bytes_flow_both_ways_at_once(shared_pool, running):
    data = os.urandom(12 << 20)
    command = ["mc_ssh_to_job", str(running(shared_pool)), "cat"]
    environment = os.environ | shared_pool.environment
    assert subprocess.run(command, input=data, env=environment, capture_output=True).stdout == data


def test_a_terminal_has_a_size_and_job_control_and_is_put_back(shared_pool, running, terminal):
    screen = terminal(shared_pool, "mc_ssh_to_job", running(shared_pool))
    screen.expect("You are in job")
    screen.type("echo $TERM $(stty size)\n")
    screen.expect("vt100 31 97")
    screen.resize(40, 120)
    screen.type("until stty size | grep 40; do sleep 0.05; done\n")
    screen.expect("40 120")
    screen.type("sh -c 'echo $((5 * 5)); exec sleep 900'\n")
    screen.expect("25\r")
    screen.type("\x03")
    screen.expect("^C")
    screen.type("exit 9\n")
    assert screen.status() == 9
    assert screen.echoes()


def test_it_ends_with_the_job_and_is_hung_up_on_with_the_tool(shared_pool, running, terminal):
    job = running(shared_pool)
    command = "echo $$ >guest.pid; echo in; exec sleep 900"
    leaver = terminal(shared_pool, "mc_ssh_to_job", job, command)
    leaver.expect("in")
    leaver.process.kill()
    guest = int((shared_pool.folder / "guest.pid").read_text())
    shared_pool.wait_until(lambda: not psutil.pid_exists(guest))

    stayer = terminal(shared_pool, "mc_ssh_to_job", job, command)
    stayer.expect("in")
    shared_pool.remove(job)
    stayer.expect(f"job {job} has ended")
    assert stayer.status() == 1


def test_refusals_give_their_reason(shared_pool, running):
    idle = shared_pool.submit(executable="/bin/true", hold=True)
    assert "is not running; it is held" in ssh(shared_pool, idle, "true").stderr
    assert "is held" in ssh(shared_pool, "-auto-retry", idle, "true").stderr
    locked = running(shared_pool, **{"MY.Locked": "true"})
    assert "ENABLE_SSH_TO_JOB" in ssh(shared_pool, locked, "true").stderr
    shared_pool.run("mc_suspend", job := running(shared_pool))
    shared_pool.wait_for(job, Event.JOB_SUSPENDED)
    assert "it is suspended" in ssh(shared_pool, job, "true").stderr


@pytest.mark.pool(BASE_CGROUP="", INTERACTIVE_JOB_TIMEOUT=0.1)
def test_an_interactive_job_that_nobody_enters_ends(pool):
    job = pool.submit({"MY.InteractiveJob": "true"}, executable="/bin/false")
    assert pool.wait_for(job)["ExitCode"] == 0


@pytest.mark.pool(BASE_CGROUP="")
def test_a_guest_counts_against_the_jobs_memory_even_with_no_cgroup(pool, running, hog):
    job = running(pool, request_memory=128)
    assert ssh(pool, job, "exit 3").returncode == 3
    assert "has ended" in ssh(pool, job, hog(200)).stderr
    assert pool.wait_for(job, JobStatus.HELD)["HoldReasonCode"] == 34


def test_in_roots_pool_a_guest_is_the_jobs_user_and_strangers_stay_out(unprivileged, running):
    with Pool(MOUNT_UNDER_SCRATCH=True) as pool:
        roots = running(pool)
        result = unprivileged.run(f"""
            export MINICONDOR_POOL={pool.directory}
            job=$(mc_submit -terse executable=/bin/sleep arguments=900 -queue 1 | cut -d' ' -f1)
            mc_ssh_to_job -auto-retry $job 'id -u; echo 1 >/tmp/mine; cat $TMP/tmp/mine'
            mc_ssh_to_job {roots} true
        """)
        assert result.stdout == "1\n1\n"
        assert "belongs to root" in result.stderr
        assert ssh(pool, "2.0", "id -u").stdout == "1\n"


def test_an_interactive_job_lasts_as_long_as_its_shell(shared_pool, terminal):
    (shared_pool.folder / "data").write_text("brought along\n")
    (shared_pool.folder / "i.sub").write_text(
        "executable = /bin/false\ntransfer_input_files = data\nshould_transfer_files = YES\nqueue 5"
    )
    screen = terminal(shared_pool, "mc_submit", "-i", "i.sub")
    screen.expect("1 job(s) submitted")
    screen.expect("You are in job")
    screen.type("tr a-z A-Z <data | tee made; exit 4\n")
    screen.expect("BROUGHT ALONG")
    assert screen.status() == 4
    ads = shared_pool.wait_until(lambda: shared_pool.schedd.history("InteractiveJob"))
    assert [ad["ExitCode"] for ad in ads] == [0]
    assert (shared_pool.folder / "made").read_text() == "BROUGHT ALONG\n"


def test_an_interactive_jobs_home_is_not_the_submit_folder(shared_pool):
    said = shared_pool.run("mc_submit", "-interactive", input='echo; echo "$HOME"; pwd').stdout
    home, folder = said.splitlines()[-2:]
    assert folder == str(shared_pool.folder)
    assert home.startswith(str(shared_pool.directory / "execute"))


def test_an_interactive_job_needs_no_file_and_goes_if_its_user_gives_up(shared_pool, terminal):
    assert shared_pool.run("mc_submit", "-interactive", input="echo hi").stdout.endswith("\nhi\n")
    screen = terminal(shared_pool, "mc_submit", "-interactive", "request_cpus=99")
    screen.expect("Waiting for job to start")
    screen.type("\x03")
    assert screen.status() != 0
    shared_pool.wait_until(lambda: not shared_pool.schedd.query("RequestCpus == 99"))
