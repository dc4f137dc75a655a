"""The operating system's users, and acting as one of them."""

import contextlib
import ctypes
import grp
import os
import platform
import pwd
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from minicondor.model.accounts import Account

libc = ctypes.CDLL(None, use_errno=True)


class _SystemCalls(NamedTuple):
    """The C library's functions change every thread; the bare system calls only the caller."""

    setgroups: int
    setresuid: int
    setresgid: int


_SYSTEM_CALLS = {
    "x86_64": _SystemCalls(116, 117, 119),
    "aarch64": _SystemCalls(159, 147, 149),
    "riscv64": _SystemCalls(159, 147, 149),
    "ppc64le": _SystemCalls(81, 164, 169),
    "s390x": _SystemCalls(206, 208, 210),
}


def user_name(uid: int) -> str:
    try:
        return pwd.getpwuid(uid).pw_name
    except KeyError:
        return f"uid{uid}"  # common in containers


def has_entry(uid: int) -> bool:
    with contextlib.suppress(KeyError):
        return bool(pwd.getpwuid(uid))
    return False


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

    def is_taken(self, id: int) -> bool:
        with contextlib.suppress(KeyError):
            return bool(grp.getgrgid(id))
        return has_entry(id)


def become(user: Account) -> None:
    """For the whole process, permanently."""
    if user.uid != os.geteuid():
        os.setgroups(user.groups)
        os.setgid(user.gid)
        os.setuid(user.uid)


@contextlib.contextmanager
def file_rights_of(user: Account) -> Iterator[None]:
    """In this thread alone, act with exactly the user's rights and none of root's.

    It is the effective uid that changes. With only `setfsuid`, the thread would keep root's other
    privileges, and /proc/sys would still take it for root. The real uid stays, so that the user can
    send the process no signal.
    """
    if user.uid == os.geteuid():
        yield
        return
    calls, own = _SYSTEM_CALLS.get(platform.machine()), (os.getgroups(), os.getegid())
    if not calls or os.geteuid() != 0:
        raise PermissionError(1, f"cannot act as {user.name}; only a pool started by root can")
    try:
        _set_groups(calls, user.groups, user.gid)
        _call(calls.setresuid, -1, user.uid, -1)
        yield
    finally:
        _call(calls.setresuid, -1, 0, -1)
        _set_groups(calls, *own)


def _set_groups(calls: _SystemCalls, groups: Sequence[int], gid: int) -> None:
    _call(calls.setgroups, len(groups), (ctypes.c_uint32 * len(groups))(*groups))
    _call(calls.setresgid, -1, gid, -1)


def _call(number: int, *arguments: object) -> None:
    if libc.syscall(number, *arguments) != 0:
        raise OSError(ctypes.get_errno(), f"cannot change user: {os.strerror(ctypes.get_errno())}")
