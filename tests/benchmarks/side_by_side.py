"""The same workloads through the `mc_` tools and, if they reach a pool, `condor_` tools on PATH.

That pool must be idle, and offer 64 cores. Only jobs submitted here are removed.
"""

import argparse
import contextlib
import os
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import psutil
from measuring import TRIVIAL, mebibytes, processes, seconds

from minicondor.testing import Pool


class Tools:
    def __init__(self, prefix, environment, daemons):
        self.prefix, self.environment, self.daemons = prefix, environment, daemons

    def __call__(self, name, *words):
        command = [self.prefix + name, *words]
        return subprocess.check_output(command, env=self.environment, text=True)

    def describe(self, count, **commands):
        Path("log").unlink(missing_ok=True)
        lines = (f"{name} = {value}\n" for name, value in (TRIVIAL | commands).items())
        Path("sub").write_text(f"{''.join(lines)}log = log\nqueue {count}\n")

    def submit(self, count, **commands):
        self.describe(count, **commands)
        return self("submit", "-terse", "sub").partition(".")[0]

    def complete(self, count=1, **commands):
        self.submit(count, **commands)
        self("wait", "log")
        assert Path("log").read_text().count("(return value 0)") == count


def jobs(tools):
    yield "one job, submit to done (s)", seconds(tools.complete, 5)
    yield "500 short jobs (s)", seconds(lambda: tools.complete(500))


def queue(tools):
    yield "q, empty queue (s)", seconds(lambda: tools("q"), 5)
    held = []
    yield "submit 10,000 jobs (s)", seconds(lambda: held.append(tools.submit(10_000, hold=True)))
    yield "q -af, 10,000 jobs (s)", seconds(lambda: tools("q", "-af", "ProcId", "Cmd"), 3)
    tools("rm", *held)


def dag(tools):
    tools.describe(1)
    nodes = "".join(f"JOB n{i} sub\n" for i in range(10))
    Path("dag").write_text(nodes + "".join(f"PARENT n{i} CHILD n{i + 1}\n" for i in range(9)))
    took = seconds(lambda: (tools("submit_dag", "dag"), tools("wait", "dag.dagman.log")))
    assert Path("log").read_text().count("(return value 0)") == 10
    yield "DAG, chain of 10 (s)", took


def transfer(tools):
    def send(name, witness):
        check = {"executable": "/usr/bin/test", "arguments": f"-s {witness}", "request_disk": "1GB"}
        return seconds(lambda: tools.complete(transfer_input_files=name, **check))

    Path("large").write_bytes(os.urandom(2**20) * 512)
    yield "512 MiB input (s)", send("large", "large")
    Path("small").mkdir()
    for number in range(10_000):
        Path("small", f"{number}").write_text(f"{number}")
    yield "10,000 input files (s)", send("small", "small/9999")


def memory(tools):
    yield "idle pool (MiB)", (idle := mebibytes(tools.daemons()))
    cluster = tools.submit(32, executable="/bin/sleep", arguments=600)
    while Path("log").read_text().count("Job executing") < 32:
        time.sleep(0.1)
    yield "per running job (MiB)", (mebibytes(tools.daemons()) - idle) / 32
    tools("rm", cluster)


WORKLOADS = {each.__name__: each for each in (memory, jobs, dag, transfer, queue)}


@contextlib.contextmanager
def ours():
    with Pool(NUM_CPUS=64, MEMORY=16384) as pool:
        yield Tools("mc_", os.environ | pool.environment, lambda: processes(pool))


def peer():
    def daemons():
        own = (each for each in psutil.process_iter(["name", "uids"]) if each.info["uids"])
        return [
            each
            for each in own
            if each.info["name"].startswith("condor_") and os.getuid() in (0, each.info["uids"][0])
        ]

    return contextlib.nullcontext(Tools("condor_", os.environ, daemons))


def has_peer():
    """A pool's own `bin` folder has the `condor_` names too, as links to the `mc_` tools."""
    tool = shutil.which("condor_q")
    if not tool or os.path.basename(os.path.realpath(tool)).startswith("mc_"):
        return False
    return subprocess.run([tool, "-totals"], capture_output=True).returncode == 0


def measure(system, workload):
    with system() as tools, tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        os.chmod(folder, 0o777)  # the peer's jobs may run as another user
        return dict(workload(tools))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--alone", action="store_true", help="leave HTCondor out")
    parser.add_argument("--only", choices=WORKLOADS, action="append")
    options = parser.parse_args()
    options.peer = not options.alone and has_peer()
    print(f"{'':32}{'minicondor':>12}" + f"{'HTCondor':>12}{'times better':>14}" * options.peer)
    for name in options.only or WORKLOADS:
        theirs = measure(peer, WORKLOADS[name]) if options.peer else {}
        for label, cost in measure(ours, WORKLOADS[name]).items():
            beside = f"{theirs[label]:12.3f}{theirs[label] / cost:14.2f}" if theirs else ""
            print(f"{label:32}{cost:12.3f}{beside}", flush=True)
