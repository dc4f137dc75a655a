"""The operating system's users, and acting as one of them."""

import contextlib
import ctypes
import os
import platform
import pwd
from collections.abc import Iterator

from minicondor.model.accounts import Account

libc = ctypes.CDLL(None, use_errno=True)
# The C library's setgroups changes every thread; the bare system call only the caller.
_SETGROUPS = {"x86_64": 116, "aarch64": 159, "riscv64": 159, "ppc64le": 81, "s390x": 206}


def user_name(uid: int) -> str:
    try:
        return pwd.getpwuid(uid).pw_name
    except KeyError:
        return f"uid{uid}"  # common in containers


class RealAccounts:
    @property
    def own(self) -> Account:
        return Account(user_name(os.geteuid()), os.geteuid(), os.getegid())

    def find(self, name: str) -> Account | None:
        if name == (own := self.own).name:
            return own
        try:
            entry = pwd.getpwnam(name)
        except (KeyError, ValueError):
            return None
        return Account(name, entry.pw_uid, entry.pw_gid, tuple(os.getgrouplist(name, entry.pw_gid)))


def become(user: Account) -> None:
    """For the whole process, and for good."""
    if user.uid != os.geteuid():
        os.setgroups(user.groups)
        os.setgid(user.gid)
        os.setuid(user.uid)


@contextlib.contextmanager
def file_rights_of(user: Account) -> Iterator[None]:
    """In this thread alone, touch files with exactly the user's rights and none of root's."""
    if user.uid == os.geteuid():
        yield
        return
    own = Account("", os.geteuid(), os.getegid(), tuple(os.getgroups()))
    try:
        _set_file_identity(user)
        yield
    finally:
        _set_file_identity(own)


def _set_file_identity(user: Account) -> None:
    number = _SETGROUPS.get(platform.machine())
    groups = (ctypes.c_uint32 * len(user.groups))(*user.groups)
    if number and libc.syscall(number, len(groups), groups) == 0:
        libc.setfsgid(user.gid)
        libc.setfsuid(user.uid)
        # These calls report no errors, but asking for an impossible id tells the current one.
        if (libc.setfsuid(-1) & 0xFFFFFFFF, libc.setfsgid(-1) & 0xFFFFFFFF) == (user.uid, user.gid):
            return
    raise PermissionError(1, f"cannot act as {user.name}; only a pool started by root can")
