"""Idle jobs that no slot will take, 20 of a kind: python tests/benchmarks/big_queue.py [COUNT]

The queue grows tenfold from 10,000 to COUNT, and stops if memory runs low.
"""

import subprocess
import time

from measuring import (
    TRIVIAL,
    cpu_seconds,
    has_memory_for,
    mebibytes,
    processes,
    seconds,
    short_jobs_a_second,
    show,
    steps,
)

from minicondor.htcondor import AdTypes
from minicondor.testing import Pool
from minicondor.wire.queue import QueryJobs, Selection

SHORT_JOBS, JOBS_PER_KIND, JOBS_PER_SUBMISSION = 1000, 20, 100_000


def submit(pool, first, count, job):
    """Gives the seconds that the slowest small query took meanwhile."""
    kinds = range(first // JOBS_PER_KIND, (first + count) // JOBS_PER_KIND)
    (pool.folder / "kinds").write_text("".join(f"{1_000_000 + kind}\n" for kind in kinds))
    (pool.folder / "many").write_text(
        "executable = /bin/true\narguments = $(Process)\nrequest_memory = $(size)\n"
        f"queue {JOBS_PER_KIND} size from kinds\n"
    )
    slowest, asking = 0, QueryJobs(Selection([job]), ["JobStatus"])
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}  # it warns of each kind
    with subprocess.Popen(
        ["mc_submit", "many"], cwd=pool.folder, env=pool.environment, **quiet
    ) as tool:
        while tool.poll() is None:
            slowest = max(slowest, seconds(lambda: pool.schedd.peer.ads(asking)))
            time.sleep(0.02)
    assert tool.returncode == 0
    return slowest


def wait_until_matched(pool):
    """Until the negotiator has seen each kind once. Cycles then stop following each other."""
    asked = -10
    while (now := pool.collector.query(AdTypes.Schedd)[0]["RescheduleCount"]) - asked > 2:
        asked = now
        time.sleep(1)


def short_jobs(pool):
    """Their rate, and what they cost the daemons that the queue could burden."""
    before = cpu_seconds(daemons := processes(pool, "schedd", "negotiator"))
    rate = short_jobs_a_second(pool, SHORT_JOBS)
    return rate, (cpu_seconds(daemons) - before) / SHORT_JOBS


with Pool(timeout=900) as pool:
    short_jobs_a_second(pool, 50)
    empty, usual_cost = short_jobs(pool)
    show("short jobs, on an empty queue", empty, "a second")
    job = pool.submit(TRIVIAL, hold=True)
    queued = took = memory = slowest = 0
    for size in steps(10_000, 1_000_000):
        if not has_memory_for(10 * memory):
            break
        began, earlier = time.perf_counter(), took
        while count := min(size - queued, JOBS_PER_SUBMISSION):
            slowest = max(slowest, submit(pool, queued, count, job))
            queued += count
        wait_until_matched(pool)
        took += time.perf_counter() - began
        show(f"{size:,} jobs in {size // JOBS_PER_KIND:,} kinds: queued and negotiated", took, "s")
        if earlier:
            show("  ten times the jobs and kinds", took / earlier, "times the time")
        show("  the slowest small query meanwhile", 1000 * slowest, "ms")
        rate, cost = short_jobs(pool)
        show("  short jobs behind them", 100 * rate / empty, "% of their rate")
        show("  their CPU time in the schedd and the negotiator", cost / usual_cost, "times")
        memory = mebibytes(processes(pool, "schedd"), "rss")
        show("  the schedd's resident memory", memory, "MiB")
    restart = seconds(lambda: (pool.kill("schedd"), pool.ad(job)))
    show("  from killing the schedd to its next answer", restart, "s")
    show(
        "  and to the end of a new job",
        restart + seconds(lambda: pool.wait_for(pool.submit(TRIVIAL))),
        "s",
    )
