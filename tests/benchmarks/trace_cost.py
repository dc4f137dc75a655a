"""What the trace costs: the daemons' CPU time for each trivial job, with it and without.

Both pools run at the same time, so that whatever else the machine does burdens both alike.
"""

import statistics
import sys
import time
from concurrent.futures import ThreadPoolExecutor

from measuring import TRIVIAL, cpu_seconds, processes, seconds, show
from msgspec.structs import astuple

from minicondor.testing import Pool
from minicondor.trace.line_format import Lines, line_of
from minicondor.trace.ring_buffer import RingBuffer
from minicondor.wire.queue import QueryJobs, Selection
from minicondor.wire.trace import Step

JOBS = 2500
NOTHING = QueryJobs(Selection(), limit=0)
ROUNDS = int(sys.argv[1]) if sys.argv[1:] else 5


def milliseconds_for_each_job(pool):
    """Measured in mid-flight, while every shadow and starter is there to be asked."""

    def sample_at(left):
        while (queued := pool.schedd.peer.ads(NOTHING)[1].everyone.get(1, 0)) > left:
            time.sleep(0.25)
        return queued, cpu_seconds(processes(pool))

    pool.submit_many(JOBS, **TRIVIAL)
    before, spent_before = sample_at(JOBS - 100)
    after, spent_after = sample_at(400)
    pool.wait_for_empty_queue()
    return 1000 * (spent_after - spent_before) / (before - after)


with Pool(timeout=600) as traced, Pool(timeout=600, MAX_TRACE_LOG=0) as plain:
    with ThreadPoolExecutor() as threads:
        rounds = [
            list(threads.map(milliseconds_for_each_job, (traced, plain))) for _ in range(ROUNDS)
        ]
    show("CPU for each job, with the trace", statistics.median(on for on, _ in rounds), "ms")
    show("CPU for each job, without", statistics.median(off for _, off in rounds), "ms")
    extra = [100 * (on / off - 1) for on, off in rounds]
    show("extra, in the median round", statistics.median(extra), "%")
    show("extra, in the best round", min(extra), "%")
    show("extra, in the worst round", max(extra), "%")
    size = sum(path.stat().st_size for path in (traced.directory / "log").glob("Trace.*"))
    show("size of the trace", size / 1e6, "MB")
    job = traced.submit(**TRIVIAL)
    traced.wait_for(job)
    show("gathering one story from it", seconds(lambda: traced.trace(job), 3), "s")

    # The difference above is small against its noise, so also time the recording alone.
    ring = RingBuffer(traced.directory / "log", 64_000_000)
    lines = Lines(ring.read({}).lines)
    own = [
        (step, lines.body(at).encode()) for at, step in lines.holding(f",[{ROUNDS},2000],").items()
    ]
    began = time.process_time()
    for _ in range(1000):
        for step, body in own:
            ring.append(line_of(Step(*astuple(step)), body))
    show(f"recording one job's {len(own)} steps, in a loop", time.process_time() - began, "ms")
    show("bytes for each job", sum(len(line_of(*each)) for each in own))
