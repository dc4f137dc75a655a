"""A real Slurm of one node, on the loopback interface. It needs root."""

import contextlib
import os
import shutil
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import psutil
import pytest

SLURM_CONF = """
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
AuthInfo=socket={top}/munge.socket
SlurmUser=root
StateSaveLocation={top}/state
SlurmdSpoolDir={top}/spool
SlurmctldPidFile={top}/slurmctld.pid
SlurmdPidFile={top}/slurmd.pid
SlurmctldLogFile={top}/slurmctld.log
SlurmdLogFile={top}/slurmd.log
JobCompType=jobcomp/filetxt
JobCompLoc={top}/completed.log
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
JobAcctGatherType=jobacct_gather/linux
JobAcctGatherFrequency=1
JobAcctGatherParams=OverMemoryKill
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
DefMemPerCPU=512
SchedulerParameters=batch_sched_delay=0,sched_interval=1,sched_min_interval=0
SlurmdParameters=config_overrides
ReturnToService=2
KillWait=5
MinJobAge=2
NodeName=localhost NodeAddr=127.0.0.1 CPUs=8 RealMemory=16384
PartitionName=main Nodes=localhost Default=YES MaxTime=INFINITE State=UP
"""


class Slurm:
    def __init__(self, top):
        self.top, self.conf = top, top / "slurm.conf"

    def sh(self, script):
        environment = {**os.environ, "SLURM_CONF": str(self.conf)}
        return subprocess.check_output(script, shell=True, text=True, env=environment).strip()

    def until(self, script, wanted):
        deadline = time.monotonic() + 120
        while (found := self.sh(script)) != wanted:
            assert time.monotonic() < deadline, f"{script} gives {found!r}"
            time.sleep(0.2)

    def start(self, daemon):
        """Slurm binds to the address of its host's name."""
        self.sh(f"unshare --uts sh -c 'hostname localhost && exec {daemon}' </dev/null >/dev/null")

    def stop(self, daemon):
        with contextlib.suppress(FileNotFoundError, psutil.NoSuchProcess):
            process = psutil.Process(int((self.top / f"{daemon}.pid").read_text()))
            process.terminate()
            self.until(f"readlink /proc/{process.pid}/exe || true", "")


@pytest.fixture(scope="module")
def slurm():
    top = Path(tempfile.mkdtemp(prefix="minicondor-slurm-"))
    top.chmod(0o755)
    slurm = Slurm(top)
    with socket.create_server(("127.0.0.1", 0)) as a, socket.create_server(("127.0.0.1", 0)) as b:
        ports = a.getsockname()[1], b.getsockname()[1]
    slurm.conf.write_text(SLURM_CONF.format(top=top, ports=ports))
    # slurmd loads a cgroup plugin even if nothing uses it. Keep it off the real tree.
    (top / "cgroup.conf").write_text(f"CgroupPlugin=cgroup/v1\nCgroupMountpoint={top}/none\n")
    files = " ".join(f"--{name}-file={top}/munged.{name}" for name in ("key", "pid", "log", "seed"))
    try:
        slurm.sh(
            f"cd {top}; mkdir state spool; (umask 077; head -c 128 /dev/urandom >munged.key); "
            f"munged {files} --socket={top}/munge.socket >/dev/null"
        )
        slurm.start("slurmctld -c")
        slurm.start("slurmd -c")
        slurm.until("sinfo -ho %t || true", "idle")
        yield slurm
        slurm.sh("scancel --partition=main")
        slurm.until("squeue -h", "")
    finally:
        for daemon in ("slurmd", "slurmctld", "munged"):
            slurm.stop(daemon)
        shutil.rmtree(top)
