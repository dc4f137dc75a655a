"""Copies of public inputs are never stale. tests/services/test_squid.py serves them."""

import fcntl
import hashlib
import os
import time

import pytest

from minicondor.files import public
from minicondor.files.public import NotPublished, open_copy, publish, remove_stale


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "copies").mkdir()
    return tmp_path / "copies"


@pytest.fixture
def data(tmp_path):
    (path := tmp_path / "data").write_text("old")
    path.chmod(0o755)
    return path


def published(data, folder):
    name = publish(str(data), folder).sha256
    assert hashlib.sha256((folder / name).read_bytes()).hexdigest() == name
    return (folder / name).read_text()


def test_a_settled_file_is_read_once(data, folder, monkeypatch):
    monkeypatch.setattr(public, "SETTLE_TIME", -1)
    first = publish(str(data), folder)
    monkeypatch.setattr(public, "_copy", None)
    assert publish(str(data), folder) == first
    assert first.mode == 0o755


def test_a_change_that_keeps_size_and_mtime_is_seen(data, folder, monkeypatch):
    monkeypatch.setattr(public, "SETTLE_TIME", -1)
    before = data.stat()
    assert published(data, folder) == "old"
    while data.stat().st_ctime_ns == before.st_ctime_ns:
        data.write_text("new")
        os.utime(data, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert published(data, folder) == "new"
    assert len(list(folder.glob("[!.]*"))) == 1


def test_a_change_within_one_tick_of_the_clock_is_seen(data, folder, monkeypatch):
    monkeypatch.setattr(public, "_stamp", lambda status: "the same")
    monkeypatch.setattr(public, "SETTLE_TIME", 1000)
    assert published(data, folder) == "old"
    data.write_text("new")
    assert published(data, folder) == "new"


def test_a_file_that_changes_while_it_is_copied_is_not_published(data, folder, monkeypatch):
    monkeypatch.setattr(public, "_stamp", lambda status: str(time.perf_counter_ns()))
    with pytest.raises(NotPublished, match="being changed"):
        publish(str(data), folder)
    assert [each.stat().st_size for each in folder.iterdir()] == [0]


def test_one_job_copies_at_a_time(data, folder):
    publish(str(data), folder)
    with next(folder.glob(".*")).open() as note:
        fcntl.flock(note, fcntl.LOCK_EX)
        with pytest.raises(BlockingIOError):
            publish(str(data), folder)


def test_private_files_folders_and_links_are_not_served(data, folder):
    (folder / "link").symlink_to(data)
    os.mkfifo(folder / "pipe")
    for name in ("link", "pipe", "."):
        with pytest.raises(OSError):
            open_copy(folder / name)
    data.chmod(0o640)
    for path, words in ((data, "chmod a"), (folder, "not a plain file")):
        with pytest.raises(NotPublished, match=words):
            publish(str(path), folder)


def test_only_our_unused_files_are_removed(data, folder, monkeypatch):
    monkeypatch.setattr(public, "SETTLE_TIME", -1)
    (folder / "index.html").touch()
    publish(str(data), folder)
    remove_stale(folder, time.time() - 1000)
    assert len(os.listdir(folder)) == 3
    remove_stale(folder, time.time() + 1000)
    assert os.listdir(folder) == ["index.html"]
    assert published(data, folder) == "old"


def test_without_a_web_server_they_are_ordinary_inputs(site, data):
    job = site.job("cat data", public_input_files="data")
    site.wait_for(job)
    assert site.stdout(job) == "old"
    assert not site.pids("public_files")
