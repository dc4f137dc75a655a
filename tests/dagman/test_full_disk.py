"""DAGMan's own files on a disk that fills up."""

import contextlib
import errno
import itertools
import os
import subprocess

import pytest

from minicondor.dag import State
from minicondor.dag.journal import Began, Journal, Record, read_journal
from minicondor.model.jobs import JobStatus


class SmallDisk:
    def __init__(self, path):
        self.path = path

    def fill(self):
        """No block and no inode is left."""
        for number in itertools.count():
            with contextlib.suppress(OSError):
                (self.path / f"filler{number}").write_bytes(bytes(1 << 20))
            if not (self.path / f"filler{number}").exists():
                return

    def free(self):
        for filler in self.path.glob("filler*"):
            filler.unlink()


@pytest.fixture
def disk(tmp_path):
    (folder := tmp_path / "small").mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=1m,nr_inodes=40", "tmpfs", folder]
    if subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("a disk that can be filled needs the right to mount")
    yield SmallDisk(folder)
    subprocess.run(["umount", "--lazy", folder], check=True)


def await_wait(desk, job, name):
    def has_stopped():
        ad = desk.pool.ad(job)
        return ad["JobStatus"] == JobStatus.COMPLETED or name in ad.text("DAG_WaitReason", "")

    desk.pool.wait_until(has_stopped)
    assert desk.pool.status(job) == JobStatus.RUNNING


def fill_during_a_script(desk, disk, text, *flags):
    desk.write({"stay.pre": "", "inner.dag": "JOB I step.sub\n", "fail.bad": ""})
    job = desk.start(f"JOB A step.sub NOOP\nSCRIPT PRE A step.sh pre\n{text}", *flags)
    desk.await_step("pre")
    disk.fill()
    desk.unlink("stay.pre")
    return job


MANY = [f"n{number}" for number in range(100)]


@pytest.mark.parametrize(
    ("text", "name", "code"),
    [
        ("".join(f"JOB {n} step.sub NOOP\nPARENT A CHILD {n}\n" for n in MANY), "journal", 0),
        ("SCRIPT POST A step.sh bad", "rescue001", 1),
        ("SCRIPT DEBUG small/said ALL POST A step.sh post", "said", 0),
        ("SUBDAG EXTERNAL B inner.dag\nPARENT A CHILD B", "inner.dag.condor.sub", 0),
        ("NODE_STATUS_FILE small/status", "status", 0),
    ],
    ids=["journal", "rescue", "script", "subdag", "status"],
)
def test_it_waits_for_space_and_loses_nothing(desk, disk, text, name, code):
    job = fill_during_a_script(desk, disk, text, "-state_dir", "small")
    await_wait(desk, job, name)
    disk.free()
    ad = desk.end(job)
    assert (ad["ExitCode"], ad.text("DAG_WaitReason")) == (code, None)
    assert read_journal(f"{disk.path}/work.dag.journal").ended.exit_code == code
    assert desk.read("small/work.dag.dagman.out").count("; waiting for space") == 1


@pytest.mark.parametrize(
    ("text", "flags", "name"),
    [("", ["-outfile_dir", "small"], "dagman.out"), ("JOBSTATE_LOG small/states", [], "states")],
)
def test_it_waits_at_its_start(desk, disk, text, flags, name):
    disk.fill()
    job = desk.start(f"JOB A step.sub NOOP\n{text}", *flags)
    await_wait(desk, job, name)
    disk.free()
    assert desk.end(job)["ExitCode"] == 0
    assert "START" in next(disk.path.iterdir()).read_text()


def test_removal_ends_the_wait(desk, disk):
    job = fill_during_a_script(desk, disk, "SCRIPT POST A step.sh bad", "-state_dir", "small")
    await_wait(desk, job, "rescue001")
    desk.pool.remove(job)
    desk.pool.wait_until(lambda: "EXITING" in desk.read("small/work.dag.dagman.out"))


def test_the_journal_writes_again_what_a_failed_sync_lost(tmp_path, monkeypatch):
    journal = Journal(path := str(tmp_path / "journal"), [Began("job", 1)])
    size = os.path.getsize(path)

    def lose(_):
        os.truncate(path, size)
        raise OSError(errno.EDQUOT, "Disk quota exceeded")

    journal.add([Record("A", State.DONE)])
    journal.flush()
    journal.add([Record("B", State.DONE)])
    with monkeypatch.context() as patch, pytest.raises(OSError, match="quota"):
        patch.setattr(os, "fsync", lose)
        journal.flush(sync=True)
    journal.flush(sync=True)
    assert list(read_journal(path).records) == ["A", "B"]


def test_a_lock_that_cannot_be_deleted_does_not_fail_the_dag(desk):
    desk.pool.script("jam.sh", "rm work.dag.lock; mkdir work.dag.lock")
    assert desk.run("JOB A step.sub NOOP\nSCRIPT PRE A jam.sh") == 0
