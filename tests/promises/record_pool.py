"""Keep a pool folder written by this version, for every later one to open. Run it as root."""

import contextlib
import json
import shutil
import sqlite3
from pathlib import Path

from minicondor import __version__
from minicondor.testing import Pool

KEPT = Path(__file__).parent / "pools" / __version__
JOB = {"executable": "/bin/echo", "initialdir": "/", "log": "/dev/null"}
JOB |= {"output": "/dev/null", "error": "/dev/null", "+Label": '"größe"'}

with Pool(FULL_HOSTNAME="lab.example", NUM_CPUS=3, START="TARGET.Stay =!= true") as pool:
    pool.wait_for(pool.submit(JOB, accounting_group="physics", accounting_group_user="ann"))
    pool.remove(pool.submit(JOB, hold=True))
    pool.submit_many([{"n": 1}, {"n": 2}], JOB, arguments="$(n)", hold=True)
    pool.submit_many(5, JOB | {"+Stay": True}, max_materialize=2)
    pool.run("mc_userprio", "-setfactor", "ann@lab.example", 250)
    window = "--from", "2090-01-01T08:00", "--for", "2h"
    pool.run("minicondor", "reserve", "lab.example", *window, "--reason", "new roof")
    for name in ("ann", "bob"):
        pool.run("mc_token_create", "-identity", f"{name}@lab.example", "-token", name)
    pool.run("minicondor", "revoke", "--identity", "bob@lab.example")
    pool.run("mc_store_cred", "add-oauth", "-P", "-s", "lab", "-i", "-", input="not a secret")
    expected = {
        "credentials": pool.run("mc_store_cred", "query-oauth").stdout,
        "queue": json.loads(pool.run("mc_q", "-allusers", "-json").stdout),
        "history": json.loads(pool.run("mc_history", "-json").stdout),
    }
    pool.down()
    for database in pool.directory.rglob("*.sqlite"):
        with contextlib.closing(sqlite3.connect(database)) as connection:
            connection.execute("VACUUM")
    shutil.rmtree(KEPT, ignore_errors=True)
    passing = shutil.ignore_patterns(
        "run", "log", "execute", "tls", "bin", "*-wal", "*-shm", "*.tar", ".lock"
    )
    shutil.copytree(pool.directory, KEPT, ignore=passing)
    (KEPT / "expected.json").write_text(json.dumps(expected, indent=1) + "\n")
