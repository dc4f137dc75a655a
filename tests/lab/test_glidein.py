"""Pilots in a real Slurm, which runs inside the test's own network."""

import contextlib
import signal

import psutil
import pytest

pytestmark = [pytest.mark.lab, pytest.mark.timeout(600)]
SLURM_CONF = """
ClusterName=test
SlurmctldHost=server({ip})
AuthInfo=socket={top}/munge.socket
SlurmUser=root
StateSaveLocation={top}/state
SlurmdSpoolDir={top}/spool
SlurmctldPidFile={top}/slurmctld.pid
SlurmdPidFile={top}/slurmd.pid
SlurmctldLogFile={top}/slurmctld.log
SlurmdLogFile={top}/slurmd.log
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
JobAcctGatherType=jobacct_gather/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
SchedulerParameters=batch_sched_delay=0,sched_interval=1,sched_min_interval=0
SlurmdParameters=config_overrides
NodeName=server NodeAddr={ip} CPUs=4 RealMemory=16384
PartitionName=main Nodes=server Default=YES MaxTime=INFINITE State=UP
"""
PILOTS = "mc_status -constraint PartitionableSlot -af"


@pytest.fixture(scope="module")
def host(server):
    top = server.disk / "slurm"
    server.environment["SLURM_CONF"] = f"{top}/slurm.conf"
    files = " ".join(f"--{name}-file={top}/munge.{name}" for name in ("key", "pid", "log", "seed"))
    server.sh(
        f"""mkdir -p {top}/{{state,spool}}; cd {top}; cat >slurm.conf
        # slurmd loads a cgroup plugin even if nothing uses it. Keep it off the real tree.
        printf 'CgroupPlugin=cgroup/v1\\nCgroupMountpoint={top}/none\\n' >cgroup.conf
        (umask 077; head -c 128 /dev/urandom >munge.key)
        cp /etc/hosts hosts; echo {server.ip} server >>hosts; mount --bind hosts /etc/hosts
        exec >/dev/null; munged {files} --socket={top}/munge.socket; slurmctld -c; slurmd -c""",
        input=SLURM_CONF.format(top=top, ip=server.ip),
    )
    try:
        server.until("sinfo -ho %t", "idle")
        daemons = "MASTER COLLECTOR NEGOTIATOR SCHEDD"
        server.sh(
            f"minicondor up --set 'DAEMON_LIST={daemons}' --set NETWORK_INTERFACE={server.ip}"
        )
        yield server
    finally:
        server.sh("scancel --partition=main || true")
        server.until("squeue -h", "")
        pids = server.sh(f"cat {top}/*.pid").split()
        server.sh(f"kill {' '.join(pids)}")
        server.until(f"readlink {' '.join(f'/proc/{pid}/exe' for pid in pids)}", "")


@pytest.fixture
def glidein(host, ada):
    started = []

    def start(flags):
        started.append(host.start(f"exec minicondor glidein {flags} --interval 1", ada))
        return started[-1]

    yield start
    for factory in started:
        factory.terminate()
        print(*factory.communicate())
    host.sh("mc_rm -all || true; scancel --partition=main")
    print(host.sh("cat .local/state/minicondor/pilots/*.out || true", ada))
    host.until("squeue -h", "")


def test_a_pool_with_no_slots_finishes_a_sweep_on_pilots(host, glidein, ada, bob):
    assert not host.sh("mc_status -af Name")
    others = host.submit(bob, "true")
    gate = host.home(ada) / "go"
    sweep = host.submit(ada, f"until [ -e {gate} ]; do sleep 0.2; done; echo $1 $(id -un)", 10)
    factory = glidein("slurm --cpus 2 --memory 600 --idle 8 --max-pending 2 --until-done")
    host.until(f"{PILOTS} TotalCpus TotalMemory | sed 's/\\.0//' | xargs", "2 600 2 600")
    host.until("squeue -ho %t | sort | xargs", "PD PD R R")
    secrets = host.sh("find /tmp/minicondor-pilot-*/pool/{tokens,passwords}.d -type f || true", ada)
    assert {path.rpartition("/")[2] for path in secrets.split()} == {"pilot"}
    token = host.sh(f"mc_token_list -dir {secrets.split()[0].rpartition('/')[0]}", ada)
    assert (
        '"scope":"condor:/ADVERTISE_STARTD condor:/ADVERTISE_MASTER"' in token and '"exp"' in token
    )
    assert host.sh("squeue -ht PD | wc -l") == "2"

    host.sh("scontrol hold $(squeue -ht PD -o %i | paste -sd,); touch ~/go", ada)
    assert host.outputs(ada, sweep) == [f"{proc} {ada}" for proc in range(10)]
    assert factory.wait(60) == 0
    assert not host.sh("squeue -ht PD")
    host.until("squeue -h", "")
    assert host.sh(f"mc_q {others} -af NumJobStarts JobStatus") == "0 1"
    assert not host.sh("find /tmp -maxdepth 1 -name 'minicondor-pilot-*' -user $(id -u)", ada)


@pytest.mark.parametrize("how", ["scancel", "SIGKILL"])
def test_a_killed_pilots_job_runs_elsewhere(host, glidein, ada, how):
    job = host.submit(
        ada, "test -e $HOME/ran && exit; touch $HOME/ran; exec sleep 600", getenv="HOME"
    )
    glidein(
        f"slurm --set MaxJobLeaseDuration=20 --command 'TMPDIR={host.home(ada)} exec minicondor'"
    )
    host.until("ls ran", user=ada)
    if how == "scancel":
        host.sh("scancel $(squeue -ht R -o %i)")
    else:
        (pilot,) = (
            process
            for process in psutil.process_iter(["username", "cmdline"])
            if process.info["username"] == ada and (process.info["cmdline"] or [])[-1:] == ["pilot"]
        )
        victims = [pilot, *pilot.children(recursive=True)]
        for number in (signal.SIGSTOP, signal.SIGKILL):
            for process in victims:
                with contextlib.suppress(psutil.NoSuchProcess):
                    process.send_signal(number)
    host.outputs(ada, job)
    assert host.sh(f"rm ran; mc_history {job} -af NumJobStarts", ada) == "2"


def test_a_spare_pilot_leaves_before_its_time_is_up(host, glidein, ada):
    factory = glidein("slurm --spare 1 --minutes 1 --max 1 --idle 600")
    log = host.until(f"{PILOTS} Machine").removeprefix("pilot-") + ".out"
    factory.terminate()
    host.until("squeue -h", "")
    assert "Leaving: the time is nearly up" in host.sh(
        f"cat .local/state/minicondor/pilots/{log}", ada
    )


def test_pilots_that_cannot_start_are_not_sent_for_ever(host, ada):
    said = host.refused("minicondor glidein slurm --spare 1 --interval 1 --command absent", ada)
    assert "3 pilots in a row" in said and "absent: command not found" in said
    assert "invalid partition" in host.refused(
        "minicondor glidein slurm --spare 1 --with='-p no'", ada
    )


def test_pilots_go_through_condor_submit_too(host, ada):
    """A second minicondor pool, under HTCondor's names, stands for the cluster."""
    host.sh("minicondor up --dir cluster --set NUM_CPUS=1; mkdir -p bin", ada)
    try:
        wrapper = '#!/bin/sh\nMINICONDOR_POOL=$HOME/cluster exec mc_${0##*condor_} "$@"\n'
        host.sh("tee bin/condor_{submit,q,rm}; chmod +x bin/*", ada, wrapper)
        sweep = host.submit(ada, "echo $1", 3)
        host.sh(
            "PATH=~/bin:$PATH minicondor glidein htcondor --disk 50 --memory 500 "
            "--interval 1 --until-done",
            ada,
        )
        assert host.outputs(ada, sweep) == ["0", "1", "2"]
        assert not host.sh("bin/condor_q -idle -af ClusterId", ada)
    finally:
        host.sh("minicondor down --dir cluster", ada)
