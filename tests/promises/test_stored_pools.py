"""A pool folder that any release wrote opens whole."""

import json
import os
import pwd
import shutil
import sqlite3
from pathlib import Path

import pytest

from minicondor import __version__
from minicondor.errors import MinicondorError

POOLS = Path(__file__).parent / "pools"


def restore(pool, kept):
    pool.down()
    shutil.rmtree(pool.directory)
    shutil.copytree(kept, pool.directory)
    for secret in pool.directory.glob("*.d/*"):
        secret.chmod(0o600)  # git keeps no such mode
    for roots in pool.directory.glob("spool/credentials.*/root"):
        roots.rename(roots.with_name(pwd.getpwuid(os.getuid()).pw_name))


def timeless(ads):
    return [{name: ad[name] for name in ad if name != "ServerTime"} for ad in ads]


def test_this_version_has_left_one():
    assert (POOLS / __version__).is_dir()


@pytest.mark.parametrize("kept", sorted(POOLS.iterdir()), ids=lambda path: path.name)
def test_it_opens_whole(pool, kept):
    restore(pool, kept)
    pool.up()
    expected = json.loads((kept / "expected.json").read_text())
    for name, command in (("queue", ["mc_q", "-allusers"]), ("history", ["mc_history"])):
        found = timeless(json.loads(pool.run(*command, "-json").stdout))
        for now, then in zip(found, timeless(expected[name]), strict=True):
            assert now.items() >= then.items()
    assert pool.run("mc_status", "-af", "Name", "Cpus").stdout == "slot1@lab.example 3\n"
    if credentials := expected.get("credentials"):  # 0.1.0 stored none
        assert pool.run("mc_store_cred", "query-oauth").stdout == credentials
    assert "new roof" in pool.run("minicondor", "reserve", "--list").stdout
    pool.wait_until(lambda: pool.collector.query("Accounting", "PriorityFactor == 250"))

    address = pool.collector.query("Scheduler")[0]["MyAddress"]
    for user, answer in (("ann", "succeeded as ann@lab.example"), ("bob", "revoked")):
        (tokens := pool.folder / user / "tokens.d").mkdir(parents=True)
        shutil.copy(pool.directory / "tokens.d" / user, tokens)
        ping = ["mc_ping", "-type", "schedd", "-address", address]
        told = pool.run("env", f"MINICONDOR_POOL={user}", *ping, check=False)
        assert answer in told.stdout + told.stderr

    pool.run("mc_rm", "4.0", "4.1")
    assert pool.run("mc_q", "4", "-af", "ProcId").stdout == "2\n3\n"
    assert pool.wait_for(pool.submit(executable="/bin/true"))["ClusterId"] == 5


def test_a_newer_format_is_refused_and_left_alone(pool):
    restore(pool, POOLS / __version__)
    queue = pool.directory / "spool" / "job_queue.sqlite"
    sqlite3.connect(queue).execute("PRAGMA user_version = 999").connection.close()
    before = queue.read_bytes()
    with pytest.raises(MinicondorError, match=r"is in format 999.*upgrade minicondor"):
        pool.up()
    assert queue.read_bytes() == before
