"""`minicondor report` on 100,000 ended jobs, of which one in fifty failed.

Fifty jobs really run. Their rows in the history are then copied, while the pool is down.
"""

import contextlib
import json
import sqlite3

from measuring import seconds, show

from minicondor.testing import Pool

JOBS, REAL = 100_000, 50


def report(pool):
    found = json.loads(pool.run("minicondor", "report", "--json", check=False).stdout)
    assert (found["total"], found["failed"]) == (JOBS, JOBS // REAL)


with Pool() as pool:
    pool.script("job.sh", 'echo "row $1" >&2; [ "$1" != 7 ]')
    rows = "".join(f"{n},Town {n},0.{n}\n" for n in range(REAL))
    (pool.folder / "rows.csv").write_text(rows)
    (pool.folder / "job.sub").write_text(
        "executable = job.sh\narguments = $(n) $(city) $(rate)\nerror = err.$(Process)\n"
        "should_transfer_files = yes\nqueue n, city, rate from rows.csv\n"
    )
    pool.run("mc_submit", "job.sub")
    pool.wait_for_empty_queue()
    pool.down()
    path = pool.directory / "spool" / "job_queue.sqlite"
    with contextlib.closing(sqlite3.connect(path)) as db, db:
        real = db.execute("SELECT ad FROM history ORDER BY proc").fetchall()
        copies = ((proc + 1, proc, real[proc % REAL][0]) for proc in range(REAL, JOBS))
        db.executemany("INSERT INTO history VALUES (?, 1, ?, ?)", copies)
    show("report on 100,000 jobs, the pool down", seconds(lambda: report(pool), 3), "s")
    pool.up()
    show("report on 100,000 jobs, the pool up", seconds(lambda: report(pool), 3), "s")
