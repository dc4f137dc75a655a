"""Many jobs running at once from one schedd: python tests/benchmarks/running_jobs.py [COUNT]

It grows tenfold from 100 to COUNT, and stops if memory runs low or the pool starts no more jobs.
"""

import time
from collections import Counter

import psutil
from measuring import (
    DAEMONS,
    MEMORY_RESERVE_MIB,
    TRIVIAL,
    cpu_seconds,
    has_memory_for,
    mebibytes,
    processes,
    seconds,
    show,
    steps,
)

from minicondor.testing import Pool

SLEEPER = TRIVIAL | {"executable": "/bin/sleep", "arguments": 3600, "log": "log"}
EXECUTE, RECONNECTED = b"001", b"023"
STALL_TIMEOUT = 60


class EventCounter:
    """Counts the events of a growing log by their codes, with little work of its own."""

    def __init__(self, log):
        self.counts, self._log = Counter(), log

    def wait_for(self, code, count):
        progress = time.monotonic()
        while self.counts[code] < count:
            time.sleep(0.02 if count < 1000 else 0.1)
            if lines := self._log.readlines():
                progress = time.monotonic()
            self.counts.update(line[:3] for line in lines if line[3:5] == b" (")
            if psutil.virtual_memory().available < MEMORY_RESERVE_MIB << 20:
                raise SystemExit(f"stopping at {self.counts[code]:,} jobs: memory is low")
            if time.monotonic() - progress > STALL_TIMEOUT:
                raise SystemExit(f"stopping at {self.counts[code]:,} jobs: no more are coming")


def measure(count):
    """Gives the seconds until all have started, and the machine's memory that they took."""
    available = psutil.virtual_memory().available
    with Pool(timeout=600, NUM_CPUS=count, MEMORY=128 * count, DISK=2048 * count) as pool:
        (pool.folder / "log").touch()
        with (pool.folder / "log").open("rb") as log:
            events = EventCounter(log)
            took = seconds(
                lambda: (pool.submit_many(count, SLEEPER), events.wait_for(EXECUTE, count))
            )
            show(f"{count:,} running jobs: all have started after", took, "s")
            for name in DAEMONS:
                if (spent := cpu_seconds(processes(pool, name))) > 0.05 * took:
                    show(f"  CPU time for each: the {name}", 1000 * spent / count, "ms")
            show("  the daemons' memory", mebibytes(processes(pool)), "MiB")
            used = (available - psutil.virtual_memory().available) / 2**20
            show("  the machine's, with the jobs' and the kernel's", used, "MiB")
            show("  mc_q -totals", seconds(lambda: pool.run("mc_q", "-totals"), 3), "s")
            events.counts.clear()
            back = seconds(lambda: (pool.kill("schedd"), events.wait_for(RECONNECTED, count)))
            show("  the schedd killed: all have reconnected after", back, "s")
            starts = pool.run("mc_q", "-af", "NumShadowStarts").stdout.split()
            show("  jobs that were started more than once", count - starts.count("1"))
    return took, used


if __name__ == "__main__":
    earlier = used = 0
    for size in steps(100, 10_000):
        if not has_memory_for(10 * used):
            break
        took, used = measure(size)
        if earlier:
            show("  ten times the claims", took / earlier, "times the time")
        earlier = took
