"""Real daemons killed and frozen under real jobs. The simulation tries many more orders."""

import subprocess

import pytest

from minicondor.errors import MinicondorError
from minicondor.htcondor import JobEventType as Event


class Gated:
    """A running job that counts its starts, and ends when told to."""

    def __init__(self, pool, name="job"):
        self.pool, self.stem = pool, pool.folder / name
        text = f"echo >> {self.stem}.runs; until [ -e {self.stem}.go ]; do sleep 0.02; done"
        script = pool.script(f"{name}.sh", f"{text}; echo done; touch {self.stem}.ended")
        self.id = pool.submit(executable=script, should_transfer_files="YES")
        pool.wait_for(self.id, Event.EXECUTE)

    def end(self):
        self.stem.with_suffix(".go").touch()
        self.pool.wait_until(self.stem.with_suffix(".ended").exists)

    def check_ran(self, times=1):
        self.pool.wait_for(self.id)
        assert self.stem.with_suffix(".runs").read_text() == "\n" * times
        assert self.pool.stdout(self.id) == "done\n"
        return [event.type for event in self.pool.events(self.id)]


def test_a_job_that_ends_while_a_daemon_is_dead_is_not_run_again(pool):
    for daemon in ("collector", "negotiator", "schedd", "shadow", "startd", "spawner", "master"):
        job = Gated(pool, daemon)
        pool.freeze(daemon)
        job.end()
        pool.kill(daemon)
        events = job.check_ran()
        assert (Event.JOB_RECONNECTED in events) == (daemon in ("schedd", "shadow"))
    pool.up()
    pool.kill("negotiator")
    pool.wait_for(pool.submit(executable="/bin/true", request_cpus=4))
    assert "BUG" not in pool.logs()


@pytest.mark.pool(NOT_RESPONDING_TIMEOUT=2)
def test_hung_daemons_are_replaced(pool):
    job = Gated(pool)
    hung = {daemon: pool.pids(daemon) for daemon in ("collector", "negotiator", "shadow", "startd")}
    for daemon in hung:
        pool.freeze(daemon)
    pool.wait_until(lambda: all(pool.pids(name) not in ([], old) for name, old in hung.items()))
    job.end()
    assert Event.JOB_RECONNECTED in job.check_ran()


def test_restart_replaces_every_daemon_under_a_running_job(pool):
    job = Gated(pool)
    daemons = ("master", "spawner", "collector", "negotiator", "schedd", "shadow", "startd")
    old, starter = {pid for name in daemons for pid in pool.pids(name)}, pool.pids("starter")
    (watchdog,) = pool.pids("watchdog")
    pool.run("minicondor", "restart")
    pool.wait_for(job.id, Event.JOB_RECONNECTED)
    assert pool.pids("watchdog") == [watchdog]
    assert not old & {pid for name in daemons for pid in pool.pids(name)}
    assert pool.pids("starter") == starter
    job.end()
    job.check_ran()


@pytest.fixture
def small_disk(tmp_path):
    (folder := tmp_path / "small").mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=4m", "tmpfs", folder]
    if subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("a disk that can be filled needs the right to mount")
    yield folder
    subprocess.run(["umount", "--lazy", folder], check=True)


def test_a_full_disk_is_reported_and_corrupts_nothing(small_disk, pool):
    pool.down()
    pool.up(SPOOL=small_disk)
    job = Gated(pool)
    with pytest.raises(OSError, match="No space"):
        (small_disk / "filler").write_bytes(bytes(5 << 20))
    with pytest.raises(MinicondorError, match=r"job_queue\.sqlite: .* full; nothing was changed"):
        pool.submit(executable="/bin/true")
    job.end()
    pool.wait_until(lambda: any(sent.type == "RunEnded" for sent in pool.messages(job.id)))
    with pytest.raises(MinicondorError, match="full; jobs that have ended since"):
        pool.wait_for(job.id)
    assert "Job terminated" not in (pool.folder / "jobs.log").read_text()
    pool.kill("schedd")
    (small_disk / "filler").unlink()
    assert job.check_ran().count(Event.JOB_TERMINATED) == 1
    pool.wait_for(pool.submit(executable="/bin/true"))


@pytest.mark.pool(MAX_DEFAULT_LOG=3000, MAX_HISTORY_JOBS=5, NUM_CPUS=1)
def test_logs_rotate_and_the_history_is_bounded(pool):
    pool.submit_many(110, executable="/bin/true", output="/dev/null", error="/dev/null")
    pool.wait_for_empty_queue()
    assert [ad["ProcId"] for ad in pool.schedd.history()] == [109, 108, 107, 106, 105]
    sizes = {path.name: path.stat().st_size for path in (pool.directory / "log").iterdir()}
    assert "StarterLog.old" in sizes
    assert sizes["StarterLog"] + sizes["StarterLog.old"] < 7000
