"""mc_tail, and with it the relay from a tool to a starter."""

import os
import subprocess

import pytest

from minicondor.model.jobs import JobStatus
from minicondor.wire.job_access import Excerpt, Tail, VisitJob
from minicondor.wire.message import Refused


def visit(pool, job, request):
    def talk(connection):
        exchange = connection.open(VisitJob(job))
        exchange.send(request)
        data = b"".join(excerpt.data for excerpt in exchange.stream(Excerpt))
        exchange.reply()
        return data

    return pool.schedd.peer.with_connection(talk)


def test_the_ends_of_files_come_through_however_long(site):
    job = site.job("seq 1000000; echo oops >&2; echo 7 >score; touch $HOME/ready; await go")
    site.wait_until((site.folder / "ready").exists)
    assert (
        site.run("mc_tail", "-maxbytes", 8, "-stderr", job, "score").stdout == "1000000\noops\n7\n"
    )
    whole = "".join(f"{n}\n" for n in range(1, 1000001)).encode()
    assert visit(site, job, Tail(1 << 30, stdout=True)) == whole
    for name, why in ("../x", "not inside"), ("scor", "did you mean score"), ("/etc", "not inside"):
        with pytest.raises(Refused, match=why):
            visit(site, job, Tail(10, files=[name]))


def test_follow_waits_for_the_job_and_misses_nothing_of_its_end(site):
    job = site.job("echo first; await go; echo last", hold=True)
    with pytest.raises(Refused, match="not running; it is held"):
        visit(site, job, Tail(10, stdout=True))
    command = ["mc_tail", "-follow", "-auto-retry", str(job)]
    with subprocess.Popen(command, env=os.environ | site.environment, stdout=-1, text=True) as tail:
        site.release(job)
        assert tail.stdout.readline() == "first\n"
        (site.folder / "go").touch()
        assert tail.stdout.read() == "last\n"
    assert tail.returncode == 0
    assert site.wait_for(job)["JobStatus"] == JobStatus.COMPLETED
