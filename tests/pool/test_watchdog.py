"""A job does not outlive its lease, whatever has become of its starter and its startd."""

import psutil
import pytest

from minicondor.config import PoolFolder
from minicondor.config.process_records import live_processes
from minicondor.htcondor import JobEventType as Event


def is_running(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def start_escaper(pool):
    script = "(setsid env -i sleep 900 >/dev/null & echo $!); exec sleep 900"
    job = pool.submit(executable=pool.script("escaping", script))
    pool.wait_for(job, Event.EXECUTE)
    return int(pool.wait_until(lambda: pool.stdout(job)))


@pytest.mark.pool(workers=2)
@pytest.mark.parametrize("startd", ["kill", "freeze"])
@pytest.mark.parametrize("starter", ["kill", "freeze"])
def test_runs_do_not_overlap_when_starter_and_startd_both_fail(simulated_pool, starter, startd):
    pool = simulated_pool
    job = pool.submit(executable="/bin/sleep", arguments=500, job_lease_duration=60)
    pool.wait_for(job, Event.EXECUTE)
    host = pool.ad(job)["RemoteHost"].partition("@")[2]
    pool.freeze("master", host)
    getattr(pool, startd)("startd", host)
    getattr(pool, starter)("starter", host)
    assert not pool.wait_for(job)["LastRemoteHost"].endswith(host)
    pool.check()
    pool.reboot(host)


@pytest.mark.parametrize("fault, cgroup", [("freeze", "minicondor"), ("kill", "")])
def test_the_watchdog_kills_real_processes_at_the_deadline(pool, fault, cgroup):
    pool.up(BASE_CGROUP=cgroup)
    escaper, folder = start_escaper(pool), PoolFolder(pool.directory)
    (watchdog,) = (each for each in live_processes(folder) if each.daemon == "watchdog")
    pool.freeze("startd")
    getattr(pool, fault)("starter")
    with next(folder.run.glob("*.claims/*")).open("r+b") as journal:
        journal.write(bytes(8))  # in place of waiting out a lease
    pool.wait_until(lambda: not is_running(watchdog.pid))
    assert not is_running(escaper) and not pool.pids("starter")
    assert "its watchdog killed the job" in pool.logs()
    pool.thaw("startd")
