"""Submissions that no tool would send, and job logs that cannot be written."""

import errno

import pytest

from minicondor.classad import ClassAd
from minicondor.daemons.schedd.store import job_logs
from minicondor.htcondor import JobEventType as Event
from minicondor.wire.message import Refused
from minicondor.wire.queue import ClusterAd, Commit, NewCluster, ProcAds, Submit

JOB = {"JobStatus": 1, "JobUniverse": 5, "Cmd": "/bin/true"}


def cluster(number, **changes):
    return ClusterAd(number, ClassAd(JOB | changes))


@pytest.mark.pool(MAX_JOBS_PER_SUBMISSION=3)
def test_a_malformed_submission_queues_nothing_and_is_told_why(simulated_pool):
    pool, one = simulated_pool, ProcAds([ClassAd()])
    mine = pool.schedd.peer.call(NewCluster()).cluster
    pool.user = "bob"
    bobs = pool.schedd.peer.call(NewCluster()).cluster
    pool.user = "root"
    for parts, told in [
        ([one], "before their cluster"),
        ([cluster(mine)], "has no jobs"),
        ([cluster(99), one], "was not reserved"),
        ([cluster(mine), one, cluster(mine), one], "was not reserved"),
        ([cluster(bobs), one], "not reserved for you"),
        ([cluster(mine), one, one, one, one], "MAX_JOBS_PER_SUBMISSION"),
        ([cluster(mine, JobStatus=2), one], "must start with JobStatus"),
        ([cluster(mine, JobUniverse=13), one], "must be in universe"),
        ([cluster(mine, **{"no name": 1}), one], "not an attribute name"),
    ]:

        def send(connection, parts=parts):
            exchange = connection.open(Submit())
            for part in (*parts, Commit()):
                exchange.send(part)
            return exchange.reply()

        with pytest.raises(Refused, match=told):
            pool.schedd.peer.with_connection(send)
    assert pool.schedd.query() == []
    pool.wait_for(pool.submit(executable="/bin/true"))


@pytest.mark.parametrize("number", [errno.ENOSPC, errno.EACCES, errno.ENOENT, errno.EROFS])
def test_events_wait_until_their_log_can_be_written(simulated_pool, monkeypatch, number):
    def failing(*_, **__):
        raise OSError(number, "it says no")

    pool = simulated_pool
    monkeypatch.setattr(job_logs, "append", failing)
    with pytest.warns(UserWarning, match="cannot write the job log .*it says no"):
        job = pool.submit(executable="/bin/true", log="own.log")
    pool.wait_for(job)
    pool.advance(100)
    pool.kill("schedd")
    pool.advance(100)
    monkeypatch.undo()
    pool.advance(60)
    assert [e.type for e in pool.events(job) if e.type is not Event.FILE_TRANSFER] == [0, 1, 5]


def test_a_log_that_was_mended_draws_no_warning_at_the_next_submission(simulated_pool, recwarn):
    pool, folder = simulated_pool, simulated_pool.folder / "logs"
    folder.mkdir()
    first = pool.submit(executable="/bin/sleep", arguments=5, log="logs/own.log")
    folder.rename(folder.with_name("away"))
    pool.wait_for(first)
    pool.advance(3600)
    folder.with_name("away").rename(folder)
    pool.submit(executable="/bin/true", log="logs/own.log")
    assert not recwarn.list
    assert pool.events(first)[-1].type is Event.JOB_TERMINATED


def test_the_schedd_takes_orders_again_once_its_disk_has_room(simulated_pool):
    pool = simulated_pool
    job = pool.submit(executable="/bin/true", hold=True)
    pool.advance(30)
    pool.fill_disk("submit")
    with pytest.raises(Refused, match="No space left"):
        pool.submit(executable="/bin/true")
    pool.repair_disk("submit")
    pool.advance(2)
    pool.release(job)
    pool.wait_for(job)
