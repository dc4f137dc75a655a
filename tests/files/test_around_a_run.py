"""Checkpoints, failure files, dataflow jobs, proxies, hooks, Java and Python, on a real pool."""

import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from minicondor.daemons.transfer.plugins import PluginInfo
from minicondor.htcondor import JobEventType
from minicondor.model.jobs import JobStatus
from minicondor.testing import Pool
from tests.files.proxies import write_proxy

STEPS = """
    n=$(cat state/n 2>/dev/null || echo 0); echo step $n
    [ $n = 3 ] && { touch $HOME/waiting; await go; ./state/tool >result; exit; }
    mkdir -p state/empty; echo $((n + 1)) >state/n; echo 'ls state' >state/tool; chmod +x state/tool
    exit 85
"""
CHECKPOINTING = {"checkpoint_exit_code": 85, "transfer_checkpoint_files": "state"}


def log_of(site, job):
    with open(site.ad(job)["UserLog"]) as file:
        return file.read()


def held_at_step_three(site, **commands):
    job = site.job(STEPS, **CHECKPOINTING, **commands)
    site.wait_until((site.folder / "waiting").exists)
    site.hold(job)
    site.wait_for(job, JobEventType.JOB_HELD)
    (site.folder / "go").touch()
    return job


def test_a_checkpoint_is_logged_and_can_be_fetched(site):
    job = held_at_step_three(site)
    assert "Checkpoint 2 is saved in the spool" in log_of(site, job)
    folder = site.folder / f"checkpoint.{job}.2"
    assert str(folder) in site.run("mc_transfer_data", job).stdout
    assert (folder / "state/n").read_text() == "3\n"


def test_a_job_that_only_checkpoints_is_held(site):
    ad = site.wait_for(site.job("exit 85", checkpoint_exit_code=85), JobStatus.HELD)
    assert ad["HoldReasonCode"] == 36 and "nothing but checkpoint" in ad["HoldReason"]


def test_checkpoint_destination(site):
    job = held_at_step_three(site, checkpoint_destination=f"file://{site.folder}/store")
    saved = sorted(site.folder.glob("store/*/*/state/n"))
    assert [path.read_text() for path in saved] == ["3\n", "2\n"]
    saved[0].write_text("4\n")
    site.release(job)
    assert "SHA-256 differs" in site.wait_for(job, JobStatus.HELD)["HoldReason"]
    saved[0].write_text("3\n")
    site.release(job)
    site.wait_for(job)
    assert site.stdout(job) == "step 0\nstep 1\nstep 2\nstep 3\n"
    assert (site.folder / "result").read_text().split() == ["empty", "n", "tool"]


@pytest.fixture
def mapfile(site):
    yield (path := site.directory / "checkpoint-destination-mapfile")
    path.unlink()


def checkpoint_thrice(site):
    """Each checkpoint has a file that the others lack."""
    return site.job(
        "n=$(cat state/n || echo 0); [ $n = 3 ] && exit; rm -rf state; mkdir state\n"
        "echo $((n + 1)) >state/n; touch state/only$n; exit 85",
        checkpoint_destination=f"file://{site.folder}/store",
        **CHECKPOINTING,
    )


def test_checkpoints_on_a_mounted_destination_are_deleted(site, mapfile):
    (other := site.folder / "store/other").mkdir(parents=True)
    built_in = f"cleanup_locally_mounted_checkpoint,-prefix,\\0,-path,{site.folder}"
    mapfile.write_text(f"# ours\n\n* file:/// /bin/false\n* file://{site.folder}/ {built_in}\n")
    assert site.wait_for(checkpoint_thrice(site))["CheckpointNumber"] == 2
    site.wait_until(lambda: list(other.parent.iterdir()) == [other])


def test_a_failed_deletion_of_checkpoints_goes_on_after_a_restart(site, mapfile):
    program = site.script(
        "delete",
        f'cd {site.folder}; [ "$1 $2 $4 $6" = "-q -from -delete -jobad" ] || exit 9\n'
        'grep -q ^GlobalJobId "$7" || exit 9; [ "$5" = state/only1 -a ! -e mended ] && exit 3\n'
        'rm "${3#file://}/$5"',
    )
    mapfile.write_text(f"* file:// {site.folder / program},-q\n")
    site.wait_for(job := checkpoint_thrice(site))
    site.wait_until(lambda: "delete ended with status 3" in site.logs())
    assert [path.name for path in site.folder.glob("store/*/*/state/*")] == ["only1"]
    (site.folder / "mended").touch()
    site.run("mc_restart", "-schedd")
    site.wait_until(lambda: not list(site.directory.glob(f"spool/jobs.1/*/{job}")))
    assert not list(site.folder.glob("store/*/*/state/*"))


def test_output_goes_on_after_an_eviction_if_it_is_not_erased(site):
    job = site.job(
        "echo run; [ -e once ] && exit; touch once $HOME/waiting; exec sleep 100",
        when_to_transfer_output="ON_EXIT_OR_EVICT",
        erase_output_and_error_on_restart=False,
    )
    site.wait_until((site.folder / "waiting").exists)
    site.evict(job)
    site.wait_for(job)
    assert site.stdout(job) == "run\nrun\n"


def test_failure_files(site):
    commands = {"when_to_transfer_output": "ON_SUCCESS", "+FailureFiles": '"trace, absent"'}
    site.wait_for(
        site.job("touch trace result; exit 1", transfer_output_files="result", **commands)
    )
    assert (site.folder / "trace").exists() and not (site.folder / "result").exists()


def test_removal_with_transfer(site):
    job = site.job("touch half $HOME/waiting; exec sleep 100", transfer_output_files="whole, half")
    site.wait_until((site.folder / "waiting").exists)
    assert "after file transfer" in site.run("mc_rm", "-transfer", job).stdout
    site.wait_for(job, JobEventType.JOB_ABORTED)
    assert (site.folder / "half").exists()


def test_output_directory_and_the_scratch_folder(site):
    job = site.job(
        '[ "$1 $HERE" = "$PWD $PWD/x" ] && touch result',
        arguments="$$(CondorScratchDir)",
        environment="HERE=$$(CondorScratchDir)/x",
        output_directory="new/results",
    )
    assert site.wait_for(job)["ExitCode"] == 0
    assert (site.folder / "new/results/result").exists()


def test_manifest(site):
    site.wait_for(site.job("touch made", manifest_dir="a/b", environment="COLOUR=red"))
    before, after, variables = (site.folder / "a/b" / n for n in ("in", "out", "environment"))
    assert "./made\n" in after.read_text() and "./made\n" not in before.read_text()
    assert "COLOUR=red\n" in variables.read_text()


def test_remote_initialdir(site):
    (site.folder / "there").mkdir()
    site.wait_for(job := site.job("pwd", remote_initialdir=site.folder / "there"))
    assert site.stdout(job) == f"{site.folder}/there\n"


@pytest.mark.parametrize("age, is_skipped", [(-100, True), (100, False)])
def test_dataflow(site, age, is_skipped):
    for name in ("in", "out"):
        (site.folder / name).write_text("old")
    os.utime(site.folder / "out", (0, site.now() - age))
    files = {"transfer_input_files": "in", "transfer_output_files": "out"}
    ad = site.wait_for(job := site.job("echo new >out", skip_if_dataflow=True, **files))
    assert ad["DataflowJobSkipped"] is is_skipped is ("was skipped" in log_of(site, job))
    assert (site.folder / "out").read_text() == ("old" if is_skipped else "new\n")
    assert is_skipped or dict(ad["TransferInputFileCounts"]) == {"CEDAR": 1}


def test_a_virtual_environments_python_keeps_its_packages(site):
    (site.folder / "venv/bin").mkdir(parents=True)
    real = os.path.realpath(sys.executable)
    (site.folder / "venv/bin/python3").symlink_to(real)
    (site.folder / "venv/pyvenv.cfg").write_text(f"home = {os.path.dirname(real)}\n")
    job = site.submit(
        executable="venv/bin/python3",
        arguments="\"-c 'import sys; print(sys.prefix)'\"",
        should_transfer_files="YES",
    )
    site.wait_for(job)
    assert site.stdout(job) == f"{site.folder}/venv\n"


def test_a_warning_that_other_hosts_may_lack_the_python(site):
    (site.folder / "env/conda-meta").mkdir(parents=True)
    (site.folder / "env/bin").mkdir()
    site.script("env/bin/python", "true")
    lines = "executable = env/bin/python\nhold = true\n{}\nqueue"
    assert not site.run("mc_submit", "-", input=lines.format("")).stderr
    elsewhere = lines.format('+FileSystemDomain = "elsewhere"')
    assert "a bare copy of Python" in site.run("mc_submit", "-", input=elsewhere).stderr


def test_a_plugin_on_our_library_needs_no_python_on_the_path():
    command = PluginInfo.at(f"{Path(__file__).parents[2]}/examples/plugin/zip_plugin.py").command
    assert b'"zip"' in subprocess.check_output([*command, "-classad"], env={"PATH": "/absent"})


def test_scheduler_jobs_start_by_priority(site):
    jobs = site.submit_many(
        4, executable="/bin/true", universe="scheduler", priority="$(Process) % 2", log="all.log"
    )
    for job in jobs:
        site.wait_for(job)
    starts = [line[5:].split(".")[1] for line in log_of(site, job).split("\n") if line[:3] == "001"]
    assert starts == ["001", "003", "000", "002"]


@pytest.mark.skipif(not shutil.which("javac"), reason="needs a JDK")
@pytest.mark.parametrize("mode", ["YES", "NO"])
def test_java(site, java_files, mode):
    job = site.submit(
        universe="java",
        executable=java_files / "Main.class",
        jar_files=java_files / "words.jar",
        java_vm_args="\"'-Dwho=Ada L'\"",
        arguments="Main !",
        should_transfer_files=mode,
    )
    site.wait_for(job)
    assert site.stdout(job) == "Hello Ada L!\n"


@pytest.fixture(scope="module")
def java_files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("java")
    (folder / "Main.java").write_text(
        'class Words { static String hello() { return "Hello "; } }'
        "public class Main { public static void main(String[] a) {"
        'System.out.println(Words.hello() + System.getProperty("who") + a[0]); } }'
    )
    subprocess.run(["javac", "Main.java"], cwd=folder, check=True)
    with zipfile.ZipFile(folder / "words.jar", "w") as jar:
        jar.write(folder / "Words.class", "Words.class")
    (folder / "Words.class").unlink()
    return folder


HOOKS = {
    "SHADOW_PREPARE_JOB": 'echo "Note = \\"$WORD\\""',
    "PREPARE_JOB_BEFORE_TRANSFER": "grep -q '^Note = .hello' || exit 7",
    "PREPARE_JOB": """echo 'Cmd = "/bin/echo"'; echo 'HookStatusMessage = "swapped"'""",
    "UPDATE_JOB_INFO": "grep ^JobState >>FOLDER/calls",
    "JOB_EXIT": "echo $1 $(grep ^ExitCode) >>FOLDER/calls",
}


@pytest.fixture(scope="module")
def hooked(tmp_path_factory):
    """A pool with hooks, short claims and quick copies of proxies."""
    folder = tmp_path_factory.mktemp("hooked")
    hooks = {f"ALL_HOOK_{name}": text for name, text in HOOKS.items()} | {
        "WATCH_HOOK_UPDATE_JOB_INFO": HOOKS["UPDATE_JOB_INFO"],
        "WATCH_HOOK_JOB_EXIT": HOOKS["JOB_EXIT"],
        "HOLD_HOOK_SHADOW_PREPARE_JOB": "echo no licence >&2; exit 5",
        "LATER_HOOK_PREPARE_JOB": "grep -q '^JobRunCount = 2' || echo HookStatusCode = 300",
    }
    for knob, text in hooks.items():
        (folder / knob).write_text(f"#!/bin/sh\n{text}\n".replace("FOLDER", str(folder)))
        (folder / knob).chmod(0o755)
    knobs = {knob: folder / knob for knob in hooks} | {"SCHEDD_ENVIRONMENT": "WORD=hello"}
    with Pool(folder, CLAIM_WORKLIFE=0, SHADOW_CHECKPROXY_INTERVAL=0.1, **knobs) as pool:
        yield pool
        assert "BUG" not in pool.logs()


def hooked_job(pool, keyword, script="true", **commands):
    (pool.folder / "calls").write_text("")
    commands |= {"+HookKeyword": f'"{keyword}"', "should_transfer_files": "YES"}
    return pool.submit(shell=script, **commands)


def test_hooks_change_the_job(hooked):
    ad = hooked.wait_for(job := hooked_job(hooked, "all"))
    assert hooked.stdout(job) == "-c true\n" and "swapped" in log_of(hooked, job)
    assert "Note" not in ad
    assert (hooked.folder / "calls").read_text().endswith("exit ExitCode = 0\n")


def test_hooks_follow_the_job(hooked):
    job = hooked_job(hooked, "watch", "exec sleep 100")
    hooked.wait_until(lambda: "Running" in (hooked.folder / "calls").read_text())
    hooked.remove(job)
    hooked.wait_for(job, JobEventType.JOB_ABORTED)
    assert (hooked.folder / "calls").read_text().endswith("remove\n")


def test_a_hook_holds_the_job_or_sends_it_back(hooked):
    held, later = hooked_job(hooked, "hold"), hooked_job(hooked, "later")
    ad = hooked.wait_for(held, JobStatus.HELD)
    assert (ad["HoldReasonCode"], ad["HoldReasonSubCode"]) == (48, 5)
    assert ad["HoldReason"].endswith("no licence")
    assert dict(hooked.wait_for(later)["NumVacatesByReason"]) == {"HookPrepareJobFailure": 1}


def test_a_job_leaves_a_spent_claim_after_its_checkpoint(hooked):
    script = "echo run; [ -e once ] && exit; touch once; exit 85"
    ad = hooked.wait_for(job := hooked_job(hooked, "", script, checkpoint_exit_code=85))
    assert dict(ad["NumVacatesByReason"]) == {"SuccessfulCheckpoint": 1}
    assert hooked.stdout(job) == "run\nrun\n"


def test_a_running_job_gets_its_renewed_proxy(hooked):
    write_proxy(proxy := hooked.folder / "proxy", hours=1)
    script = f"echo >{hooked.folder}/calls; "
    script += f"until [ -e {hooked.folder}/go ]; do sleep 0.05; done; cat $X509_USER_PROXY"
    job = hooked_job(hooked, "", script, x509userproxy=proxy)
    hooked.wait_until((hooked.folder / "calls").read_text)
    expiry = write_proxy(proxy, hours=2)
    hooked.wait_until(lambda: hooked.ad(job)["x509UserProxyExpiration"] == expiry)
    (hooked.folder / "go").touch()
    hooked.wait_for(job)
    assert hooked.stdout(job) == proxy.read_text()
