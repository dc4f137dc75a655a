"""What the benchmarks share: a stopwatch, a pool's size, and one way to print a figure."""

import statistics
import time

import psutil

DAEMONS = ("master", "spawner", "collector", "negotiator", "schedd", "shadow", "startd", "starter")
TRIVIAL = {
    "executable": "/bin/true",
    "transfer_executable": False,
    "should_transfer_files": "YES",
    "request_memory": 32,
    "request_disk": 1024,
    "output": "/dev/null",
    "error": "/dev/null",
}


def seconds(action, repeats=1):
    """The median."""
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        action()
        times.append(time.perf_counter() - began)
    return statistics.median(times)


def processes(pool, *daemons):
    return [psutil.Process(pid) for name in daemons or DAEMONS for pid in pool.pids(name)]


def mebibytes(some, kind="pss"):
    return sum(getattr(process.memory_full_info(), kind) for process in some) / 2**20


def cpu_seconds(some):
    return sum(sum(process.cpu_times()[:2]) for process in some)


def show(label, value, unit=""):
    print(f"{label:58}{value:10.3f} {unit}", flush=True)
