"""Real MPI programs, on two hosts that have networks of their own."""

import json
import os
import re
import sys
from pathlib import Path

import pytest

pytestmark = [pytest.mark.mpi, pytest.mark.timeout(600)]
ROOT = Path(__file__).parents[2]
MPIS = pytest.mark.parametrize("mpi", ["openmpi", "mpich"])
KNOBS = "--set NUM_CPUS=2 --set MEMORY=4096"


@pytest.fixture(scope="module")
def hosts(shared_network):
    central, desk = shared_network.host("central"), shared_network.host("desk")
    central.sh(f"minicondor up --set 'NETWORK_INTERFACE=*' {KNOBS}")
    desk.sh(f"minicondor join {KNOBS}", input=central.sh("minicondor invite"))
    central.until("mc_status -af Machine | sort -u | xargs", "central desk")
    return central, desk


def build(host, user, mpi):
    for name in ("allreduce.c", "allreduce.sub"):
        host.sh(f"cat >{name}", user, (ROOT / "examples/mpi" / name).read_text())
    host.sh(f"rm -f allreduce.log; mpicc.{mpi} -o allreduce allreduce.c", user)


def submit(host, user, script, **more):
    commands = {"universe": "parallel", "machine_count": 4, "request_memory": 512}
    commands |= {"should_transfer_files": "YES", "transfer_input_files": "allreduce"}
    return host.submit(user, script, **commands | more)


def result(host, user, cluster):
    host.outputs(user, cluster)
    print(host.sh(f"tail -n 30 {cluster}.*err*", user))
    return host.sh(f"cat {cluster}.0.out", user)


@MPIS
def test_the_example_sums_over_four_slots_on_two_hosts(hosts, ada, mpi):
    central, _ = hosts
    page = (ROOT / "docs/parallel.md").read_text()
    assert (ROOT / "examples/mpi/allreduce.sub").read_text() in page
    build(central, ada, mpi)
    central.sh("mc_submit allreduce.sub; mc_wait -wait 200 allreduce.log || true", ada)
    print(central.sh("tail -n 30 allreduce.err* allreduce.log", ada))
    assert central.sh("cat allreduce.out", ada) == "4 ranks, sum 10"
    assert "\n4 ranks, sum 10\n" in page
    slots = re.findall(r"SlotName: \S+@(\w+)", central.sh("cat allreduce.log", ada))
    assert sorted(slots) == ["central", "central", "desk", "desk"]
    assert not central.sh("ls -A | grep mpirun || true", ada)


@MPIS
def test_ranks_run_in_their_slots_and_outlast_the_daemons(hosts, ada, mpi):
    central, desk = hosts
    build(central, ada, mpi)
    rank = """cat /proc/self/cgroup | cmp - own.$_CONDOR_PROCNO || exit 9
        mc_chirp ulog waiting; until [ -e go ]; do sleep 0.2; done; exec ./allreduce"""
    script = f"""cat /proc/self/cgroup >own.$_CONDOR_PROCNO
        mc_mpirun -launcher mpiexec.{mpi} sh -c '{rank}'"""
    job = submit(central, ada, script, machine_count=2, request_cpus=2)
    central.until(f"grep -c waiting {job}.log", "4", ada)
    for host, daemons in ((central, ("schedd", "shadow", "starter")), (desk, ("starter",))):
        processes = json.loads(host.sh("minicondor ps --json"))
        pids = [str(each["pid"]) for each in processes if each["daemon"] in daemons]
        host.sh(f"kill -9 {' '.join(pids)}")
    central.until(f"grep ^023 {job}.log", user=ada)
    for host in hosts:
        host.sh(f"find {host.pool}/execute -name 'own.*' -printf '%h/go\\n' | xargs touch")
    assert result(central, ada, job) == "4 ranks, sum 10"
    assert central.sh(f"grep -c ^001 {job}.log", ada) == "1"


WITH_WRONG_SECRET = """
import subprocess, time
from minicondor.tools.mpi import nodes
def ask(name): return subprocess.getoutput("mc_chirp get_job_attr " + name).strip(chr(34))
while ":" not in ask("MpiPort"): time.sleep(0.2)
nodes.join((ask("FirstNodeHost"), int(ask("MpiPort").split(":")[1])), b"wrong", 1, 1)
"""


def test_a_node_needs_the_secret_of_its_own_run(hosts, ada):
    central, _ = hosts
    build(central, ada, "mpich")
    script = f"""[ $_CONDOR_PROCNO = 0 ] || exec {sys.executable} -c '{WITH_WRONG_SECRET}'
        mc_mpirun allreduce"""
    job = submit(central, ada, script, machine_count=2)
    assert result(central, ada, job) == ""
    assert "digest sent was rejected" in central.sh(f"cat {job}.0.err.1", ada)
    assert "another node ended before MPI began" in central.sh(f"cat {job}.0.err", ada)


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="it needs two cores")
@pytest.mark.parametrize("assigned", [False, True])
def test_two_jobs_on_a_host_are_not_bound_to_the_same_core(shared_network, ada, assigned):
    host = shared_network.host(f"alone{assigned:d}")
    host.sh(f"minicondor up {KNOBS} --set ASSIGN_CPU_AFFINITY={assigned}")
    script = """mpiexec.openmpi -n 1 grep Cpus_allowed_list /proc/self/status
        mc_chirp ulog ran; until [ -e go ]; do sleep 0.2; done"""
    job = host.submit(ada, script, 2, getenv="PATH", want_io_proxy=True, request_memory=512)
    host.until(f"grep -c ' ran$' {job}.log", "2", ada)
    host.sh("touch go", ada)
    cores = [line.split()[1] for line in host.outputs(ada, job)]
    if assigned:
        assert sorted(map(int, cores)) == sorted(os.sched_getaffinity(0))[:2]
    else:
        assert cores == [host.sh("grep Cpus_allowed_list /proc/self/status").split()[1]] * 2
