"""How long a pool takes to start and to turn one job around, and what it costs while idle."""

import statistics
import time

from measuring import TRIVIAL, cpu_seconds, processes, seconds, show

from minicondor.htcondor import JobEventLog, JobEventType, Submit
from minicondor.testing import Pool

IDLE_SECONDS = 20

with Pool() as pool:
    starts = []
    for _ in range(5):
        pool.down()
        starts.append(seconds(lambda: pool.run("minicondor", "up")))
    show("minicondor up", statistics.median(starts), "s")

    (log := pool.folder / "log").touch()
    job, events = Submit(TRIVIAL | {"log": log}), JobEventLog(log).events()

    def one_job():
        pool.schedd.submit(job)
        assert any(event.type is JobEventType.JOB_TERMINATED for event in events)

    def after_a_rest():
        pool.wait_until(lambda: not pool.pids("starter"))
        time.sleep(0.1)
        return seconds(one_job)

    one_job()
    show("one job through the API, following another", 1000 * seconds(one_job, 21), "ms")
    rested = statistics.median(after_a_rest() for _ in range(9))
    show("one job through the API, with a claim to make", 1000 * rested, "ms")

    pool.wait_until(lambda: not pool.pids("starter"))
    before = cpu_seconds(everyone := processes(pool))
    time.sleep(IDLE_SECONDS)
    show("an idle pool", 100 * (cpu_seconds(everyone) - before) / IDLE_SECONDS, "% of a core")
