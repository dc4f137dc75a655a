"""The `minicondor` command, as a person at a terminal meets it."""

import json
import shutil
import signal
import socket
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from minicondor.htcondor import JobEventType, JobStatus
from minicondor.testing import Pool
from minicondor.tools.lifecycle.readiness import Readiness
from minicondor.tools.pool import restart as restart_command
from minicondor.tools.pool import up as up_command

MINICONDOR = str(Path(sys.executable).with_name("minicondor"))


def minicondor(*words):
    return subprocess.run([MINICONDOR, *map(str, words)], capture_output=True, text=True)


def processes(folder):
    return json.loads(minicondor("ps", "--json", "--dir", folder).stdout)


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.fixture
def folder(tmp_path):
    yield tmp_path / "pool"
    assert minicondor("down", "--dir", tmp_path / "pool").returncode == 0


def test_up_starts_separate_daemons_remembers_settings_and_down_ends_them(folder, monkeypatch):
    started = minicondor("up", "--dir", folder, "--set", "NUM_CPUS=7", "--set=MEMORY=700")
    assert (started.returncode, started.stderr) == (0, "")
    assert f"export MINICONDOR_POOL={folder}" in started.stdout
    first = processes(folder)
    daemons = {"master", "spawner", "collector", "negotiator", "schedd", "startd"}
    assert {each["daemon"] for each in first} == daemons
    assert len({each["pid"] for each in first}) == len(daemons)

    assert minicondor("up", "--dir", folder).returncode == 0
    assert [each["pid"] for each in processes(folder)] == [each["pid"] for each in first]
    assert "schedd: started" in minicondor("logs", "--dir", folder, "schedd").stdout

    assert minicondor("down", "--dir", folder).returncode == 0
    assert all(is_gone(each["pid"]) for each in first)

    assert minicondor("up", "--dir", folder, "--set", "MEMORY=900").returncode == 0
    monkeypatch.setenv("MINICONDOR_POOL", str(folder))
    status = [Path(MINICONDOR).with_name("mc_status"), "-af", "Cpus", "Memory"]
    assert subprocess.check_output(status, text=True) == "7 900\n"


def test_a_configuration_with_a_relative_name_can_be_read_again(folder, tmp_path, monkeypatch):
    (tmp_path / "lab.conf").write_text("NUM_CPUS = 3")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MINICONDOR_POOL", str(folder))
    monkeypatch.setenv("MINICONDOR_CONFIG", "lab.conf")
    assert minicondor("up").returncode == 0
    assert subprocess.run([Path(MINICONDOR).with_name("mc_reconfig")]).returncode == 0


def test_a_wrong_setting_is_refused_and_not_kept(folder):
    refused = minicondor("up", "--dir", folder, "--set", "NUM_CPUS=many")
    assert refused.returncode == 1
    assert "NUM_CPUS is 'many'" in refused.stderr
    assert "many" not in (folder / "settings.conf").read_text()
    assert processes(folder) == []


def test_a_daemon_that_cannot_start_fails_up_with_the_cause(folder):
    with socket.create_server(("127.0.0.1", 0)) as squatter:
        taken = f"COLLECTOR_HOST=127.0.0.1:{squatter.getsockname()[1]}"
        failed = minicondor("up", "--dir", folder, "--set", taken)
    assert failed.returncode == 1
    assert "Address already in use" in failed.stderr
    assert processes(folder) == []


def test_a_damaged_store_fails_up_with_its_name(folder):
    (folder / "spool").mkdir(parents=True)
    (folder / "spool" / "collector.sqlite").write_text("no database" * 100)
    failed = minicondor("up", "--dir", folder)
    assert failed.returncode == 1
    assert "collector.sqlite: file is not a database" in failed.stderr


def test_ctrl_c_before_the_master_has_a_record_leaves_nothing(folder, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(Readiness, "wait", interrupt)
    assert up_command.main(["--dir", str(folder)]) == 130
    assert not [p for p in psutil.process_iter(["cmdline"]) if str(folder) in str(p.info)]


def test_ctrl_c_during_restart_says_how_to_go_on(folder, monkeypatch, capsys):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    (folder / "run").mkdir(parents=True)
    monkeypatch.setattr(restart_command, "start_pool", interrupt)
    assert restart_command.main(["--dir", str(folder)]) == 130
    assert "`minicondor up` brings them back" in capsys.readouterr().err


@pytest.mark.slow
def test_a_pool_whose_folder_is_deleted_ends_with_its_jobs():
    with Pool() as pool:
        job = pool.submit(executable=pool.script("nap.sh", "echo $$ >pid; exec sleep 600"))
        pool.wait_for(job, JobEventType.EXECUTE)
        pool.wait_until(lambda: any(path.read_text() for path in pool.folder.glob("pid")))
        pids = [each["pid"] for each in processes(pool.directory)]
        pids.append(int((pool.folder / "pid").read_text()))
        Path(pool.directory).rename(doomed := pool.folder / "doomed")
        shutil.rmtree(doomed)
        pool.wait_until(lambda: all(map(is_gone, pids)))


def test_foreground_shows_logs_and_stops_the_pool_on_a_signal(folder):
    command = [MINICONDOR, "up", "--foreground", "--dir", folder]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as up:
        assert any("startd: started" in line for line in up.stdout)
        up.send_signal(signal.SIGTERM)
        up.stdout.read()
    assert up.returncode == 0
    assert processes(folder) == []


@pytest.mark.parametrize(
    ("words", "told"),
    [
        (["stat"], "unknown command 'stat'"),
        (["start"], "did you mean minicondor up?"),
        (["submit", "job.sub"], "did you mean mc_submit?"),
        (["dwon"], "did you mean down?"),
        (["up", "NUM_CPUS=2"], "did you mean --set NUM_CPUS=2?"),
        (["up", "--set", "NUM_CPUS"], "needs KNOB=VALUE"),
        (["logs", "shedd"], "did you mean schedd?"),
        (["ps"], "Start one with `minicondor up --dir"),
        (["restart"], "there is no pool in"),
    ],
)
def test_mistakes_lead_to_the_cure(words, told, tmp_path, monkeypatch):
    monkeypatch.setenv("MINICONDOR_POOL", str(tmp_path))
    result = minicondor(*words)
    assert result.returncode == 1
    assert told in result.stderr


def test_the_queue_and_the_history_survive_down_and_up(pool):
    done = pool.submit(executable="/bin/true")
    held = pool.submit(executable="/bin/true", hold=True)
    running = pool.submit(executable=pool.script("job.sh", "[ -e again ] || sleep 1000"))
    pool.wait_for(done)
    pool.wait_for(running, JobEventType.EXECUTE)
    pool.down()
    assert " Job was evicted" in (pool.folder / "jobs.log").read_text()
    assert not list((pool.directory / "execute").iterdir())
    (pool.folder / "again").touch()
    pool.up()
    assert pool.wait_for(running)["NumJobStarts"] == 2
    assert (pool.status(done), pool.status(held)) == (JobStatus.COMPLETED, JobStatus.HELD)
    assert pool.submit(executable="/bin/true").cluster == running.cluster + 1


def test_down_ends_jobs_whose_daemons_are_all_dead(pool):
    pool.submit(executable=pool.script("job.sh", "echo $$ > pid.new; mv pid.new pid; sleep 1000"))
    pool.wait_until((pool.folder / "pid").exists)
    for daemon in ("master", "startd", "starter"):
        pool.kill(daemon)
    pool.down()
    assert is_gone(int((pool.folder / "pid").read_text()))
    assert processes(pool.directory) == []


def test_two_pools_live_side_by_side(pool):
    with Pool() as other:
        jobs = [each.submit(executable="/bin/echo", arguments=id(each)) for each in (pool, other)]
        for each, job in zip((pool, other), jobs, strict=True):
            each.wait_for(job)
            assert each.stdout(job) == f"{id(each)}\n"


def test_unset_undoes_set(pool):
    pool.run("minicondor", "up", "--set", "DEFAULT_JOB_MAX_RETRIES=9")
    pool.run("minicondor", "up", "--unset", "default_job_max_retries")
    assert "<Default>" in pool.run("mc_config_val", "-v", "DEFAULT_JOB_MAX_RETRIES").stdout
    refused = pool.run("minicondor", "up", "--unset", "NUM_CPU", check=False)
    assert refused.returncode == 1
    assert "cannot unset NUM_CPU" in refused.stderr and "NUM_CPUS" in refused.stderr


@pytest.mark.slow
def test_down_says_what_it_waits_for_and_fast_ends_the_wait(pool):
    pool.run("minicondor", "up", "--unset", "SHUTDOWN_GRACEFUL_TIMEOUT")
    script = pool.script("job.sh", "[ -e pid ] && exit; trap '' TERM; echo $$ >pid; sleep 1000")
    job = pool.submit(executable=script)
    pool.wait_until((pool.folder / "pid").exists)
    command = [MINICONDOR, "down", "--dir", pool.directory]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as down:
        said = down.stderr.readline() + down.stderr.readline()
        down.send_signal(signal.SIGINT)
        said += down.stderr.read()
    assert said.startswith("Waiting for 1 job to stop: 1.0 'job.sh'\n")
    assert "goes on stopping" in said
    assert not is_gone(pid := int((pool.folder / "pid").read_text()))

    command = [MINICONDOR, "up", "--dir", pool.directory]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as up:
        said = up.stderr.readline()
        up.send_signal(signal.SIGINT)
    assert said.startswith("Waiting for 1 job")

    pool.run("minicondor", "down", "--fast")
    assert is_gone(pid) and processes(pool.directory) == []
    pool.up()
    assert pool.wait_for(job)["NumJobStarts"] == 2
