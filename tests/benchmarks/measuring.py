"""What the benchmarks share: a stopwatch, a pool's size, and one way to print a figure."""

import statistics
import sys
import time

import psutil

DAEMONS = (
    *("master", "spawner", "collector", "negotiator", "schedd", "shadow"),
    *("startd", "starter", "watchdog"),
)
MEMORY_RESERVE_MIB = 1024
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


def has_memory_for(mebibytes):
    """Whether a step that needs this much leaves the machine a reserve. It says so if not."""
    available = psutil.virtual_memory().available / 2**20
    if not (fits := available - mebibytes > MEMORY_RESERVE_MIB):
        print(f"stopping: this needs {mebibytes:.0f} MiB, and {available:.0f} MiB are available")
    return fits


def steps(first, default_last):
    """Sizes that grow tenfold up to the one on the command line."""
    sizes = [int(sys.argv[1]) if sys.argv[1:] else default_last]
    while sizes[0] >= 10 * first:
        sizes.insert(0, sizes[0] // 10)
    return sizes


def short_jobs_a_second(pool, count):
    """From the start of the submission to the end of `mc_wait`."""
    (log := pool.folder / "short.log").unlink(missing_ok=True)
    took = seconds(
        lambda: (pool.submit_many(count, TRIVIAL, log=log), pool.run("mc_wait", str(log)))
    )
    assert log.read_text().count("(return value 0)") == count
    return count / took
