"""A schedd with 100,000 idle jobs that no slot will take."""

import subprocess
import time

from measuring import TRIVIAL, mebibytes, processes, seconds, show

from minicondor.testing import Pool
from minicondor.wire.queue import QueryJobs, Selection

QUEUED, FLOWING = 100_000, 2000


def flow(pool):
    (pool.folder / "flow").unlink(missing_ok=True)
    took = seconds(
        lambda: (pool.submit_many(FLOWING, TRIVIAL, log="flow"), pool.run("mc_wait", "flow"))
    )
    return FLOWING / took


def slowest_query_during(pool, job, *command):
    slowest = 0
    with subprocess.Popen(
        command, cwd=pool.folder, env=pool.environment, stdout=subprocess.DEVNULL
    ) as large:
        while large.poll() is None:
            asking = QueryJobs(Selection([job]), ["JobStatus"])
            slowest = max(slowest, seconds(lambda: pool.schedd.peer.ads(asking)))  # noqa: B023
            time.sleep(0.02)
    assert large.returncode == 0
    return 1000 * slowest


with Pool(timeout=600) as pool:
    show("short jobs, on an empty queue", empty := flow(pool), "a second")
    job = pool.submit(TRIVIAL, hold=True)
    (pool.folder / "many").write_text(
        "executable = /bin/true\narguments = $(Process)\nrequirements = Memory > 1000000\n"
        f"log = many.log\nqueue {QUEUED}\n"
    )
    submitting = slowest_query_during(pool, job, "mc_submit", "many")
    show(f"slowest small query while {QUEUED:,} are submitted", submitting, "ms")
    listing = slowest_query_during(pool, job, "mc_q", "-af", "ProcId", "Args")
    show("slowest small query while they are listed", listing, "ms")
    show("short jobs, behind them", 100 * flow(pool) / empty, "% of that rate")
    show("the schedd's resident memory", mebibytes(processes(pool, "schedd"), "rss"), "MiB")
    show(
        "from killing it to its next answer",
        seconds(lambda: (pool.kill("schedd"), pool.ad(job))),
        "s",
    )
