"""Finding a running container's namespaces, and entering them for mc_ssh_to_job."""

import contextlib
import os
import signal
from pathlib import Path

import psutil

from .child_process import PreExecStep
from .namespaces import enter_namespaces, system_call

_PR_SET_PDEATHSIG, _PR_SET_DUMPABLE = 1, 4
_INITS = ("appinit", "sinit")
_KINDS = ("user", "ipc", "uts", "net", "pid", "cgroup", "mnt")


def contained_member(members: list[psutil.Process]) -> psutil.Process | None:
    """The oldest program that the init of a finished container has started.

    While the runtime is still building the container, its helpers see the host's files.
    """
    depth, inside = len(_pids_of(os.getpid())), {}
    for member in members:
        with contextlib.suppress(OSError, IndexError):
            if not os.path.samefile(f"/proc/{member.pid}/root", "/"):
                inside[_pids_of(member.pid)[depth]] = member
    if not (init := inside.pop(1, None)):
        return None
    for _, member in sorted(inside.items()):
        with contextlib.suppress(OSError, psutil.Error):
            is_runtime = os.path.samefile(f"/proc/{member.pid}/exe", f"/proc/{init.pid}/exe")
            if init.name() in _INITS and not is_runtime:
                return member
    return None


def enter_container_step(pid: int, opened: contextlib.ExitStack) -> PreExecStep:
    """A step for after the child has become the user: the job chose these namespaces."""

    def handle(name: str) -> int:
        opened.callback(os.close, file := os.open(f"/proc/{pid}/{name}", os.O_RDONLY))
        return file

    def differs(kind: str) -> bool:
        return os.readlink(f"/proc/{pid}/ns/{kind}") != os.readlink(f"/proc/self/ns/{kind}")

    handles, root = [handle(f"ns/{kind}") for kind in _KINDS if differs(kind)], handle("root")

    def enter() -> None:
        enter_namespaces(handles)
        os.fchdir(root)
        os.chroot(".")
        _continue_in_child()

    return PreExecStep("enter the job's container", enter)


def _continue_in_child() -> None:
    """Entering a pid namespace moves only our children. We stay, to pass on the exit status."""
    system_call("prctl", _PR_SET_DUMPABLE, 0, 0, 0, 0)  # both are still copies of the starter
    if child := os.fork():
        signal.set_wakeup_fd(-1)
        os.closerange(0, os.sysconf("SC_OPEN_MAX"))
        code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        os._exit(code if code >= 0 else 128 - code)
    os.setsid()
    system_call("prctl", _PR_SET_PDEATHSIG, signal.SIGHUP, 0, 0, 0)


def _pids_of(pid: int) -> list[int]:
    """Its id in each namespace, from the outermost in."""
    lines = Path(f"/proc/{pid}/status").read_bytes().splitlines()
    return [int(word) for line in lines if line.startswith(b"NSpid:") for word in line.split()[1:]]
