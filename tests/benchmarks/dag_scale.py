"""DAGMan's time and memory for DAGs of growing size: python tests/benchmarks/dag_scale.py [N ...]

Each DAG is two layers of trivial jobs, with every node of the second below all of the first.
"""

import sys
import time

from minicondor.model.jobs import JobId
from minicondor.testing import Pool

JOB = "executable = /bin/true\nshould_transfer_files = NO\nrequest_memory = 32\nqueue\n"


def layers(size):
    names = [f"n{i}" for i in range(size)]
    link = f"PARENT {' '.join(names[::2])} CHILD {' '.join(names[1::2])}\n"
    return "".join(f"JOB {name} job.sub\n" for name in names) + link


def measure(size):
    with Pool(timeout=3600) as pool:
        (pool.folder / "job.sub").write_text(JOB)
        (pool.folder / "work.dag").write_text(layers(size))
        began = time.perf_counter()
        pool.run("mc_submit_dag", "work.dag")
        pool.run("mc_wait", "work.dag.dagman.log")
        seconds = time.perf_counter() - began
        ad = pool.ad(JobId(1, 0))
        assert (ad["ExitCode"], ad["DAG_NodesDone"]) == (0, size)
        return seconds, ad["RemoteUserCpu"] + ad["RemoteSysCpu"], ad["ResidentSetSize"] / 1024


if __name__ == "__main__":
    print(f"{'nodes':>8}{'wall (s)':>12}{'DAGMan CPU (s)':>16}{'DAGMan MiB':>12}")
    for size in map(int, sys.argv[1:] or [1000, 10000]):
        seconds, cpu, memory = measure(size)
        print(f"{size:8}{seconds:12.1f}{cpu:16.1f}{memory:12.0f}", flush=True)
