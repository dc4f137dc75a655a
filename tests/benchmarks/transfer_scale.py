"""Time and memory for large transfers: python tests/benchmarks/transfer_scale.py [GIB [FILES]]

Each job takes its input to the sandbox and brings it back. It needs twice GIB of free disk.
"""

import contextlib
import os
import sys
import time

import psutil

from minicondor.model.jobs import JobStatus
from minicondor.testing import Pool


def round_trip(pool, name):
    began, peak = time.perf_counter(), 0
    job = pool.submit(
        executable="/bin/mv",
        arguments=f"{name} {name}.back",
        should_transfer_files="YES",
        transfer_input_files=name,
        transfer_output_files=f"{name}.back",
    )

    def has_ended():
        nonlocal peak
        for pid in pool.pids("shadow") + pool.pids("starter"):
            with contextlib.suppress(psutil.Error):
                peak = max(peak, psutil.Process(pid).memory_info().rss)
        return pool.status(job) in (JobStatus.COMPLETED, JobStatus.HELD)

    pool.wait_until(has_ended)
    pool.wait_for(job)
    return f"{time.perf_counter() - began:.1f} s; no shadow or starter above {peak >> 20} MiB"


def main(gib=10, files=100_000):
    with Pool(timeout=3600) as pool:
        (pool.folder / "large").touch()
        os.truncate(pool.folder / "large", gib << 30)
        print(f"{gib} GiB:", round_trip(pool, "large"), flush=True)
        assert (pool.folder / "large.back").stat().st_size == gib << 30
        (pool.folder / "large.back").unlink()
        (pool.folder / "many").mkdir()
        for number in range(files):
            (pool.folder / f"many/{number}").write_text(str(number))
        print(f"{files} files:", round_trip(pool, "many"))
        assert len(os.listdir(pool.folder / "many.back")) == files


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
