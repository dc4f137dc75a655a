"""Short jobs, 8 at once: python tests/benchmarks/short_jobs.py [COUNT]

It gives their rate, where their CPU time goes and, if its Python package is installed, the rate of
HyperQueue. That listens on every interface, so it runs in a network namespace with only loopback.
"""

import importlib.util
import os
import subprocess
import sys
import tempfile

from measuring import DAEMONS, cpu_seconds, processes, seconds, short_jobs_a_second, show

from minicondor.testing import Pool

WIDTH = 8


def minicondor(count):
    with Pool(timeout=600, NUM_CPUS=WIDTH, CLAIM_LINGER=60) as pool:
        before = {name: cpu_seconds(processes(pool, name)) for name in DAEMONS}
        show(f"{count:,} short jobs", rate := short_jobs_a_second(pool, count), "a second")
        spent = {name: cpu_seconds(processes(pool, name)) - before[name] for name in DAEMONS}
    for name, total in (spent | {"daemons together": sum(spent.values())}).items():
        if total > 0.01 * sum(spent.values()):
            show(f"CPU time for each job: the {name}", 1000 * total / count, "ms")
    return rate


def hyperqueue(count):
    from hyperqueue import Job, LocalCluster
    from hyperqueue.cluster import WorkerConfig

    def submit_and_wait():
        job = Job()
        for _ in range(count):
            job.program(["/bin/true"], stdout=None, stderr=None, task_dir=True)
        assert client.wait_for_jobs([client.submit(job)])

    with (
        tempfile.TemporaryDirectory() as folder,
        LocalCluster(folder, WorkerConfig(cores=WIDTH)) as cluster,
    ):
        client = cluster.client()
        return count / seconds(submit_and_wait)


def main(count="2000", only=""):
    if only == "hyperqueue":
        print(hyperqueue(int(count)))
        return
    ours = minicondor(int(count))
    if not importlib.util.find_spec("hyperqueue"):
        print("HyperQueue is left out; `pip install hyperqueue` adds it")
        return
    isolated = ["unshare", "-rn", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
    command = [*isolated, sys.executable, os.path.abspath(__file__), count, "hyperqueue"]
    quiet = os.environ | {"TQDM_DISABLE": "1", "RUST_LOG": "error"}
    with tempfile.TemporaryDirectory() as folder:
        theirs = float(subprocess.check_output(command, env=quiet, cwd=folder).split()[-1])
    show("the same under HyperQueue", theirs, "a second")
    show("times HyperQueue's rate", ours / theirs)


if __name__ == "__main__":
    main(*sys.argv[1:])
