import os
import pty
import select
import shlex
import shutil
import signal
import subprocess
import sys
import sysconfig
import tempfile
import termios
from pathlib import Path

import pytest

from minicondor.eventlog.event_types import JobEventType
from minicondor.testing import Pool

ORDINARY_USER = 1
"""`daemon`, which every Debian and Ubuntu has. Apptainer needs an entry in /etc/passwd."""


@pytest.fixture
def running():
    """Starts a job that waits to be removed, after `prelude`, and gives its id."""
    jobs = []

    def start(pool, prelude=":", **commands):
        name = f"wait{len(jobs)}.{os.urandom(4).hex()}.sh"
        script = pool.script(name, f"{prelude}\nexec sleep 900")
        jobs.append((pool, job := pool.submit(executable=script, **commands)))
        pool.wait_for(job, JobEventType.EXECUTE)
        return job

    yield start
    for pool, job in jobs:
        if pool.directory.exists():
            pool.run("mc_rm", job, check=False)


@pytest.fixture
def hog():
    """A shell command that takes this many MiB, and keeps them."""
    keeping = "{ head -c %dM /dev/zero; sleep 900; } | tail -c 1G"
    return lambda mebibytes: keeping % mebibytes


class Terminal:
    """A command on a terminal of its own, as a person would run it."""

    def __init__(self, pool, *command):
        self._timeout, self.seen = pool.timeout, b""
        self.master, self.slave = pty.openpty()
        self.resize(31, 97)
        self.process = subprocess.Popen(
            ["setsid", "--ctty", *map(str, command)],
            **dict.fromkeys(("stdin", "stdout", "stderr"), self.slave),
            cwd=pool.folder,
            env=os.environ | pool.environment | {"TERM": "vt100"},
            # A suite that runs in the background has inherited a deafness to Ctrl-C.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )

    def resize(self, rows, columns):
        termios.tcsetwinsize(self.master, (rows, columns))

    def type(self, keys):
        os.write(self.master, keys.encode())

    def expect(self, text):
        while text.encode() not in self.seen:
            assert select.select([self.master], [], [], self._timeout)[0], (text, self.seen)
            self.seen += os.read(self.master, 4096)
        self.seen = self.seen.partition(text.encode())[2]

    def status(self):
        return self.process.wait(self._timeout)

    def echoes(self):
        return bool(termios.tcgetattr(self.slave)[3] & termios.ECHO)

    def close(self):
        self.process.kill()
        self.process.wait()
        os.close(self.master)
        os.close(self.slave)


@pytest.fixture
def terminal():
    opened = []
    yield lambda *command: opened.append(Terminal(*command)) or opened[-1]
    for each in opened:
        each.close()


class Unprivileged:
    """Runs shell scripts as an ordinary user, who has the tools and a pool folder."""

    def __init__(self, top):
        self.folder = top / "work"
        self.folder.mkdir()
        for path in (top, self.folder):
            os.chown(path, ORDINARY_USER, ORDINARY_USER)
        # The tests' own interpreter may lie in root's home.
        venv = ["/usr/bin/python3", "-m", "venv", "--without-pip", top / "venv"]
        subprocess.run(venv, check=True)
        packages = next((top / "venv/lib").glob("python*/site-packages"))
        ours = sysconfig.get_path("purelib")
        (packages / "ours.pth").write_text(f"import site; site.addsitedir({ours!r})\n")
        for tool in Path(sysconfig.get_path("scripts")).glob("m[ci][_n]*"):
            body = tool.read_text().partition("\n")[2]
            (top / "venv/bin" / tool.name).write_text(f"#!{top}/venv/bin/python\n{body}")
            (top / "venv/bin" / tool.name).chmod(0o755)
        path = f"{top}/venv/bin:{os.environ['PATH']}"
        self._environment = {"PATH": path, "HOME": str(top), "MINICONDOR_POOL": f"{top}/pool"}

    def run(self, script, cgroup=None):
        ids = f"--reuid={ORDINARY_USER} --regid={ORDINARY_USER} --clear-groups"
        enter = f"echo 0 >{cgroup}/cgroup.procs &&" if cgroup else ""
        command = f"{enter} exec setpriv {ids} bash -ec {shlex.quote(script)}"
        return subprocess.run(
            command,
            shell=True,
            cwd=self.folder,
            env=self._environment,
            capture_output=True,
            text=True,
        )


@pytest.fixture
def unprivileged():
    if os.geteuid() or not os.path.exists("/usr/bin/python3"):
        pytest.skip("needs root and the system's Python")
    top = Path(tempfile.mkdtemp(prefix="minicondor-"))
    try:
        user = Unprivileged(top)
        same = f"import sys; assert sys.version_info[:2] == {sys.version_info[:2]}"
        if user.run(f"python -c '{same}; import minicondor'").returncode:
            pytest.skip("an ordinary user cannot use this checkout and its packages")
        yield user
        user.run("minicondor down")
    finally:
        shutil.rmtree(top)


@pytest.fixture(scope="module")
def shared_pool(request):
    with Pool(**getattr(request.module, "KNOBS", {})) as pool:
        yield pool
        assert "BUG" not in pool.logs()
