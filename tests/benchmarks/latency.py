"""How long a pool takes to start and to turn one job around, and what it costs while idle."""

import statistics
import time

from measuring import TRIVIAL, cpu_seconds, processes, seconds, show

from minicondor.htcondor import JobEventLog, JobEventType, Submit
from minicondor.testing import Pool

IDLE_SECONDS = 5

with Pool() as pool:
    starts = []
    for _ in range(3):
        pool.down()
        starts.append(seconds(lambda: pool.run("minicondor", "up")))
    show("minicondor up", statistics.median(starts), "s")

    (log := pool.folder / "log").touch()
    job, events = Submit(TRIVIAL | {"log": log}), JobEventLog(log).events()

    def one_job():
        pool.schedd.submit(job)
        assert any(event.type is JobEventType.JOB_TERMINATED for event in events)

    def on_a_new_claim():
        pool.wait_until(lambda: not pool.collector.query(constraint='SlotType == "Dynamic"'))
        time.sleep(0.1)
        return seconds(one_job)

    show("the pool's first job, through the API", 1000 * seconds(one_job), "ms")
    show("one job on a kept claim", 1000 * (kept := seconds(one_job, 21)), "ms")
    new = statistics.median(on_a_new_claim() for _ in range(7))
    show("one job that needs a new claim", 1000 * new, "ms")
    show("a new claim, against a kept one", new / kept, "times as long")

    pool.wait_until(lambda: not pool.pids("starter") + pool.pids("watchdog") + pool.pids("shadow"))
    before = cpu_seconds(everyone := processes(pool))
    time.sleep(IDLE_SECONDS)
    show("an idle pool", 100 * (cpu_seconds(everyone) - before) / IDLE_SECONDS, "% of a core")
