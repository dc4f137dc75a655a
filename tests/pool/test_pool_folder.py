"""The pool's folder on NFS, and among other local users."""

import contextlib
import fcntl
import os
import socket
import sqlite3
import stat
import subprocess
import sys

import pytest

from minicondor.config import PoolFolder, load_config
from minicondor.config.pool_folder import short_socket_path
from minicondor.errors import MinicondorError
from minicondor.tools.admin import config_val
from minicondor.tools.lifecycle.shutdown import stop_pool
from minicondor.tools.lifecycle.startup import start_pool

# See "NFS details" in flock(2).
NFS_FLOCK = """
import errno, fcntl, os

def flock(file, how, real=fcntl.flock):
    refused = {fcntl.LOCK_EX: os.O_RDONLY, fcntl.LOCK_SH: os.O_WRONLY}.get(how & ~fcntl.LOCK_NB)
    if fcntl.fcntl(file, fcntl.F_GETFL) & os.O_ACCMODE == refused:
        raise OSError(errno.EBADF, os.strerror(errno.EBADF))
    real(file, how)

fcntl.flock = flock
"""


def readable_by_others(path):
    found = [path] if path.stat().st_mode & stat.S_IROTH else []
    if path.is_dir() and path.stat().st_mode & stat.S_IXOTH:
        children = (child for child in path.iterdir() if child.is_dir() or child.is_file())
        found += [each for child in children for each in readable_by_others(child)]
    return found


@pytest.mark.slow
def test_a_pool_works_with_the_locks_of_nfs(pool, tmp_path):
    (tmp_path / "sitecustomize.py").write_text(NFS_FLOCK)
    (pool.folder / "a.sub").write_text("executable = /bin/true\nqueue")
    (pool.folder / "a.dag").write_text("JOB A a.sub")
    pool.down()
    script = """minicondor up --set MAX_TRACE_LOG=2000; minicondor revoke --identity x@y
        mc_submit_dag a.dag; mc_wait a.dag.dagman.log; grep "value 0" a.dag.nodes.log
        minicondor doctor; minicondor down"""
    assert pool.run("env", f"PYTHONPATH={tmp_path}", "sh", "-ec", script).stderr == ""
    assert "BUG" not in pool.logs()


def test_a_database_needs_no_shared_memory_and_has_one_user(pool):
    pool.wait_for(pool.submit(executable="/bin/true"))
    assert not list(pool.directory.rglob("*-shm"))
    queue = sqlite3.connect(pool.directory / "spool/job_queue.sqlite", timeout=0)
    with contextlib.closing(queue), pytest.raises(sqlite3.OperationalError, match="locked"):
        queue.execute("SELECT * FROM jobs")


def test_a_pool_that_runs_on_another_host_is_named_and_left_alone(pool, monkeypatch):
    folder, master = PoolFolder(pool.directory), pool.pids("master")
    (folder.run / "host").write_text("login2")
    folder.refuse_if_elsewhere()  # this host has only changed its name
    with monkeypatch.context() as nfs:
        nfs.setattr("minicondor.config.pool_folder.write_lock_holder", lambda file: 0)
        for command in (stop_pool, lambda folder: start_pool(folder, {}, print, restart=True)):
            with pytest.raises(MinicondorError, match="is running on login2"):
                command(folder)
    assert pool.pids("master") == master


@pytest.mark.timeout(30)
def test_no_lock_that_another_user_could_take_keeps_the_pool_down(pool):
    pool.down()
    pool.directory.chmod(0o755)
    (pool.directory / "run").chmod(0o755)
    with contextlib.ExitStack() as opened:
        for path in readable_by_others(pool.directory):
            opened.callback(os.close, file := os.open(path, os.O_RDONLY))
            if path.parent.name != "bin":
                fcntl.flock(file, fcntl.LOCK_EX)
                fcntl.lockf(file, fcntl.LOCK_SH)
        pool.run("timeout", "20", "minicondor", "up")
    pool.wait_for(pool.submit(executable="/bin/true"))


def test_a_live_process_keeps_its_name(pool):
    program = "from minicondor.config.process_records import *\n"
    program += "ProcessRecord(PoolFolder.locate(), 'schedd')"
    assert "BlockingIOError" in pool.run(sys.executable, "-c", program, check=False).stderr


def test_others_read_neither_logs_nor_settings_but_what_tools_need(pool, monkeypatch, capsys):
    folder = PoolFolder(pool.directory)
    for path in (folder.path, folder.path / "log", folder.settings):  # as 0.1.0 left them for root
        path.chmod(0o755)
    pool.up(MAIL="/opt/hunter2/mail", SUBMIT_ATTRS="Lab", Lab="$(ROOM)", ROOM=7)
    readable = [path for path in readable_by_others(folder.path) if path.is_file()]
    assert not [path for path in readable if b"hunter2" in path.read_bytes()]
    assert not [path for path in readable if path.parent.name == "log"]

    monkeypatch.setattr(os, "access", lambda path, mode: path in readable)
    monkeypatch.setenv("MINICONDOR_POOL", str(folder.path))
    assert load_config().get("Lab") == "7"
    assert config_val.main(["MAIL"]) == 1
    assert "only the pool's owner" in capsys.readouterr().err


@pytest.mark.parametrize("platform", ["linux", "darwin"])
def test_a_socket_lies_in_a_folder_of_any_depth(tmp_path, monkeypatch, platform):
    monkeypatch.setattr(sys, "platform", platform)
    path = tmp_path / ("deep" * 30) / "master"
    path.parent.mkdir()
    with socket.socket(socket.AF_UNIX) as listener, short_socket_path(path) as short:
        assert platform == "linux" or not short.startswith("/proc")
        listener.bind(short)
    assert path.is_socket()


@pytest.mark.parametrize(("platform", "titled"), [("linux", True), ("darwin", False)])
def test_macos_is_spared_the_title_that_crashes_a_forked_process(platform, titled):
    code = f"""if True:
        import pathlib, sys
        from minicondor.config import PoolFolder
        from minicondor.daemons.linux.processes import set_title
        sys.platform = {platform!r}
        set_title("schedd", PoolFolder(pathlib.Path("/pool")))
        print("setproctitle" in sys.modules)
    """
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == f"{titled}\n"
