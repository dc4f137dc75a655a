"""A name for a uid with no account: many programs, Apptainer among them, insist on one."""

import contextlib
import ctypes
import os
from pathlib import Path

from minicondor.model.accounts import Account

from ..accounts import has_entry, libc
from .child_process import Step
from .namespaces import CLONE_NEWNS, MS_BIND, MS_REC, MS_SLAVE

_PASSWD = Path("/etc/passwd")


def passwd_entry_steps(user: Account, folder: Path) -> list[Step]:
    """Show the job alone a longer /etc/passwd. Where root may not mount, it runs with no name."""
    if user.uid == os.geteuid() or has_entry(user.uid):
        return []
    longer = folder / f"passwd.{user.uid}"
    with contextlib.suppress(OSError):
        entry = f"{user.name}:x:{user.uid}:{user.gid}::/nonexistent:/bin/sh\n"
        if (text := _PASSWD.read_bytes() + entry.encode()) != _content(longer):
            longer.write_bytes(text)

    def mount() -> None:
        private = ctypes.c_ulong(MS_REC | MS_SLAVE)
        if libc.unshare(CLONE_NEWNS) == 0 and libc.mount(None, b"/", None, private, None) == 0:
            libc.mount(bytes(longer), bytes(_PASSWD), None, ctypes.c_ulong(MS_BIND), None)

    return [Step("name the job's user", mount)]


def _content(path: Path) -> bytes:
    return path.read_bytes() if path.exists() else b""
