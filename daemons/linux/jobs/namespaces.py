"""A family's mount namespace, which gives it private folders and a passwd entry.

Most of this runs in a forked child, which has one thread as these calls require.
"""

import contextlib
import ctypes
import errno
import os
import socket
import stat
import sys
from pathlib import Path

from minicondor.model.accounts import Account

from ...host.process_families import CannotPrepare, PrivateFolders
from ..accounts import file_rights_of, has_entry, libc
from .child_process import PreExecStep

CLONE_NEWNS, _CLONE_NEWUSER = 0x20000, 0x10000000
MS_BIND, MS_REC, MS_SLAVE = 0x1000, 0x4000, 0x80000
_PASSWD = Path("/etc/passwd")


class MountNamespace:
    """The namespaces that give a family its own /tmp. We hold them open for attached processes."""

    def __init__(self, folders: PrivateFolders, user: Account) -> None:
        self._folders = folders
        self._user = user
        self._sockets: tuple[socket.socket, ...] = ()
        self._handles: list[int] = []

    def adopt(self, pid: int) -> None:
        """Take the namespaces that this process is in, if it is still there."""
        with contextlib.suppress(OSError), file_rights_of(self._user):
            for kind in ("user", "mnt") if os.getuid() else ("mnt",):
                self._handles.append(os.open(f"/proc/{pid}/ns/{kind}", os.O_RDONLY))

    def create_step(self) -> PreExecStep:
        self._sockets = socket.socketpair()
        return PreExecStep(f"give the job its own {', '.join(self._folders.hidden)}", self._make)

    def join_step(self) -> PreExecStep:
        if self._sockets and not self._handles:
            self._sockets[1].close()
            self._handles = socket.recv_fds(self._sockets[0], 1, 2)[1]
        if not self._handles:
            raise CannotPrepare(errno.ESRCH, "its private folders cannot be found")
        return PreExecStep(
            "enter the job's private folders", lambda: enter_namespaces(self._handles)
        )

    def close(self) -> None:
        for end in self._sockets:
            end.close()
        while self._handles:
            os.close(self._handles.pop())

    def _make(self) -> None:
        uid, gid = os.geteuid(), os.getegid()
        system_call("unshare", CLONE_NEWNS | (_CLONE_NEWUSER if uid else 0))
        if uid:
            maps = {"setgroups": "deny", "uid_map": f"{uid} {uid} 1", "gid_map": f"{gid} {gid} 1"}
            for name, text in maps.items():
                Path("/proc/self", name).write_text(text)
        system_call("mount", None, b"/", None, ctypes.c_ulong(MS_REC | MS_SLAVE), None)
        with file_rights_of(self._user):
            sources = _sources(self._folders)
        for path, source in sources.items():
            with file_rights_of(self._user):
                target = _open_nofollow(path, is_folder=stat.S_ISDIR(os.fstat(source).st_mode))
            names = (b"/proc/self/fd/%d" % handle for handle in (source, target))
            system_call("mount", *names, None, ctypes.c_ulong(MS_BIND), None)
        kinds = ("user", "mnt") if uid else ("mnt",)
        handles = [os.open(f"/proc/self/ns/{kind}", os.O_RDONLY) for kind in kinds]
        socket.send_fds(self._sockets[1], [b"+"], handles)


def _sources(folders: PrivateFolders) -> dict[str, int]:
    """The user can alter these paths, so each is opened link by link and mounted by its handle."""
    store = os.path.realpath(folders.store)
    hidden = {os.path.realpath(path): path for path in folders.hidden if os.path.isdir(path)}
    sources = {real: _open_nofollow(store + path) for real, path in sorted(hidden.items())}
    for path in sorted({os.path.realpath(path) for path in folders.visible}):
        below = any(path.startswith(f"{folder}/") for folder in hidden)
        covered = any(path.startswith(f"{each}/") for each in sources.keys() - hidden.keys())
        if below and not covered and os.path.exists(path):
            sources[path] = os.open(path, os.O_PATH)
    return sources


def _open_nofollow(path: str, *, is_folder: bool = True) -> int:
    """Open a path, making what is missing of it, and following no symbolic link."""
    here, names = os.open("/", os.O_PATH), path.strip("/").split("/")
    for name in names if is_folder else names[:-1]:
        with contextlib.suppress(OSError):
            os.mkdir(name, 0o700, dir_fd=here)
        here = os.open(name, os.O_PATH | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=here)
    if is_folder:
        return here
    return os.open(names[-1], os.O_CREAT | os.O_NOFOLLOW | os.O_NONBLOCK, 0o600, dir_fd=here)


def enter_namespaces(handles: list[int]) -> None:
    for handle in handles:
        system_call("setns", handle, 0)


def system_call(function: str, *arguments: object) -> None:
    if sys.platform != "linux":
        raise OSError(errno.ENOSYS, function)
    if getattr(libc, function)(*arguments):
        raise OSError(ctypes.get_errno(), function)


def passwd_entry_steps(user: Account, folder: Path) -> list[PreExecStep]:
    """Give a uid with no account an entry in the job's own /etc/passwd, if root may mount.

    Many programs, Apptainer among them, refuse to run without one.
    """
    if user.uid == os.geteuid() or has_entry(user.uid):
        return []
    longer = folder / f"passwd.{user.uid}"
    with contextlib.suppress(OSError):
        entry = f"{user.name}:x:{user.uid}:{user.gid}::/nonexistent:/bin/sh\n"
        text = _PASSWD.read_bytes() + entry.encode()
        if not longer.exists() or longer.read_bytes() != text:
            longer.write_bytes(text)

    def mount() -> None:
        with contextlib.suppress(OSError):
            system_call("unshare", CLONE_NEWNS)
            system_call("mount", None, b"/", None, ctypes.c_ulong(MS_REC | MS_SLAVE), None)
            system_call("mount", bytes(longer), bytes(_PASSWD), None, ctypes.c_ulong(MS_BIND), None)

    return [PreExecStep("name the job's user", mount)]
