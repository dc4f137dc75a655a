"""Real accounts, and hosts with networks and disks of their own. All of it needs root."""

import contextlib
import os
import pwd
import shlex
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import time
from pathlib import Path

import pytest

PATH = f"{sysconfig.get_path('scripts')}:{os.environ['PATH']}"


def run(*command):
    subprocess.run([str(word) for word in command], check=True)


class Host:
    """A place to type commands. Its pool folder and its users' homes are on its `disk`."""

    def __init__(self, name, disk, holder):
        self.name, self.disk, self.holder = name, disk, holder
        self.pool = disk / "pool"
        self.environment = {"PATH": PATH, "MINICONDOR_POOL": str(self.pool)}

    def home(self, user):
        return self.disk / user

    def start(self, script, user="root", **options):
        entry, home = pwd.getpwnam(user), self.home(user)
        enter = f"nsenter -t {self.holder.pid} --net --uts --mount"
        ids = f"--reuid={entry.pw_uid} --regid={entry.pw_gid} --init-groups"
        script = (
            f"install -d -m 700 -o {user} {home}; cd {home}; "
            f"exec setpriv {ids} bash -eo pipefail -c {shlex.quote(script)}"
        )
        return subprocess.Popen(
            [*enter.split(), "bash", "-ec", script],
            env=self.environment | {"HOME": str(home)},
            text=True,
            **dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE) | options,
        )

    def sh(self, script, user="root", input=""):
        process = self.start(script, user)
        output, errors = process.communicate(input)
        assert process.returncode == 0, f"{script}\n{output}{errors}"
        return output.strip()

    def refused(self, script, user="root"):
        process = self.start(script, user)
        said = "".join(process.communicate())
        assert process.returncode != 0, f"{script}\n{said}"
        return said

    def submit(self, user, script, count=1, flags="", **commands):
        """Queue a shell script, and give its cluster."""
        name = f"job-{os.urandom(4).hex()}.sh"
        self.sh(f"cat >{name}; chmod +x {name}", user, f"#!/bin/sh\n{script}\n")
        usual = {"executable": name, "arguments": "$(ProcId)", "log": "$(ClusterId).log"}
        usual |= {"output": "$(ClusterId).$(ProcId).out", "error": "$(ClusterId).$(ProcId).err"}
        lines = [f"{key} = {value}" for key, value in (usual | commands).items()]
        said = self.sh(f"mc_submit {flags} -terse -", user, "\n".join([*lines, f"queue {count}"]))
        return int(said.partition(".")[0])

    def outputs(self, user, cluster):
        self.sh(f"mc_wait -wait 200 {cluster}.log", user)
        return self.sh(f"cat {cluster}.*.out", user).splitlines()

    def until(self, script, expected=None, user="root"):
        """Repeat a command until it prints this, or else anything."""
        deadline = time.monotonic() + 150
        while True:
            said = self.sh(f"{{ {script}; }} || true", user)
            if said if expected is None else said == expected:
                return said
            assert time.monotonic() < deadline, f"{script} prints {said!r}"
            time.sleep(0.3)


class Network:
    """A switch, and hosts that are plugged into it. No packet can leave it."""

    def __init__(self, top, cleanup):
        self._top, self._cleanup, self.hosts = top, cleanup, []
        self._switch = self._namespaces("switch")
        self._switch.sh("ip link add br0 type bridge; ip link set br0 up")

    def host(self, name):
        host = self._plugged_in(name)
        self.hosts.append(host)
        return host

    def host_behind_nat(self, name):
        router, host = self._plugged_in(f"to-{name}"), self._namespaces(name)
        router.sh(f"""
            ip link add inside type veth peer name eth0 netns {host.holder.pid}
            ip address add 192.168.0.1/24 dev inside; ip link set inside up
            echo 1 >/proc/sys/net/ipv4/ip_forward
            nft 'add table nat; add chain nat out {{ type nat hook postrouting priority 100; }}'
            nft 'add rule nat out oifname eth0 masquerade'""")
        host.sh("ip address add 192.168.0.2/24 dev eth0; ip link set eth0 up")
        host.sh("ip route add default via 192.168.0.1")
        host.ip, host.port = "192.168.0.2", router.port
        self.hosts.append(host)
        return host

    @contextlib.contextmanager
    def partition(self, host):
        """Its packets vanish without a word."""
        self._switch.sh(f"ip link set {host.port} nomaster")
        yield
        self._switch.sh(f"ip link set {host.port} master br0")

    def _plugged_in(self, name):
        host = self._namespaces(name)
        host.ip, host.port = f"10.9.0.{len(self.hosts) + 1}", f"port{len(self.hosts)}"
        self._switch.sh(f"""
            ip link add {host.port} type veth peer name eth0 netns {host.holder.pid}
            ip link set {host.port} master br0 up""")
        host.sh(f"ip address add {host.ip}/24 dev eth0; ip link set eth0 up")
        return host

    def _namespaces(self, name):
        (disk := self._top / name).mkdir()
        setup = f"hostname {name}; ip link set lo up; mount -t tmpfs -o mode=755 disk {disk}"
        command = ["unshare", "--net", "--uts", "--mount", "sh", "-ec", f"{setup}; echo; exec cat"]
        holder = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self._cleanup.enter_context(holder)
        assert holder.stdout.readline()
        self._cleanup.callback(stop, host := Host(name, disk, holder))
        return host


def stop(host):
    logs = host.sh(f"minicondor down >/dev/null; cat {host.pool}/log/*Log 2>/dev/null || true")
    print(f"--- {host.name}\n{logs}")
    assert "BUG" not in logs


@pytest.fixture(scope="session")
def accounts():
    assert os.geteuid() == 0, "these tests make accounts and namespaces, so they need root"
    names = [f"mc{name}{os.getpid()}" for name in ("ada", "bob")]
    with contextlib.ExitStack() as cleanup:
        for name in names:
            run("useradd", "--no-create-home", name)
            cleanup.callback(run, "userdel", "--force", name)
        trial = ["setpriv", f"--reuid={names[0]}", sys.executable, "-c", "import minicondor"]
        assert not subprocess.run(trial, cwd="/").returncode, "`make test-lab` installs a copy"
        yield names


@pytest.fixture
def ada(accounts):
    return accounts[0]


@pytest.fixture
def bob(accounts):
    return accounts[1]


@contextlib.contextmanager
def public_folder():
    top = Path(tempfile.mkdtemp(prefix="minicondor-lab-"))
    top.chmod(0o755)
    try:
        yield top
    finally:
        shutil.rmtree(top)


@pytest.fixture
def network(accounts):
    with public_folder() as top, contextlib.ExitStack() as cleanup:
        yield Network(top, cleanup)


@pytest.fixture(scope="module")
def shared_network(accounts):
    with public_folder() as top, contextlib.ExitStack() as cleanup:
        yield Network(top, cleanup)


@pytest.fixture(scope="module")
def server(accounts):
    """One host, with a network of its own, on which nothing runs yet."""
    with public_folder() as top, contextlib.ExitStack() as cleanup:
        yield Network(top, cleanup).host("server")
