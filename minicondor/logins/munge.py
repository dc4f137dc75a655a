"""MUNGE, through libmunge.

Any user of the cluster could pose as a server, so a credential is made for one uid to decode: root
or the client's own. The server makes none, since other services would take it for root's.
"""

import contextlib
import ctypes
import os
import pwd
from collections.abc import Iterator

from minicondor.config import Config
from minicondor.logins.adapter import LoginFailed, SendChallenge, SendOpening, Server, Verified
from minicondor.security.capabilities import Secret

LIFETIME = 60
"""Seconds for which a credential is good, and by which the hosts' clocks may differ."""
_OPT_TTL, _OPT_SOCKET, _OPT_UID_RESTRICTION = 4, 8, 9  # from munge.h


def seal(config: Config, host_name: str, payload: Secret, send: SendOpening) -> bytes:
    if (uid := send(b"")) not in (b"0", b"%d" % os.geteuid()):
        raise LoginFailed("the server runs as neither root nor you, so Munge cannot vouch for it")
    with _context(config) as (munge, context), _allocated(munge) as credential:
        status = (
            munge.munge_ctx_set(context, _OPT_TTL, LIFETIME)
            or munge.munge_ctx_set(context, _OPT_UID_RESTRICTION, ctypes.c_uint32(int(uid)))
            or munge.munge_encode(
                ctypes.byref(credential), context, payload.value, len(payload.value)
            )
        )
        _check(munge, context, status, "this host's munged made no credential")
        return ctypes.string_at(credential)


async def unseal(server: Server, opening: bytes, send: SendChallenge) -> Verified:
    credential = await send(b"%d" % os.geteuid())
    return await server.run_blocking("MUNGE", lambda: _decode(server.config, credential))


def _decode(config: Config, credential: bytes) -> Verified:
    size, uid = ctypes.c_int(), ctypes.c_uint32()
    with _context(config) as (munge, context), _allocated(munge) as data:
        results = map(ctypes.byref, (data, size, uid))
        status = munge.munge_decode(credential, context, *results, None)
        _check(munge, context, status, "the server's munged did not accept the credential")
        payload = Secret(ctypes.string_at(data, size.value) if data else b"")
    try:
        name = pwd.getpwuid(uid.value).pw_name
    except KeyError:
        raise LoginFailed(f"the server has no account with the uid {uid.value}") from None
    return Verified(name, payload, default_identity=name)


@contextlib.contextmanager
def _context(config: Config) -> Iterator[tuple[ctypes.CDLL, ctypes.c_void_p]]:
    try:
        munge = ctypes.CDLL("libmunge.so.2")
    except OSError:
        raise LoginFailed("libmunge is missing; install it with: apt install munge") from None
    munge.munge_ctx_create.restype = ctypes.c_void_p
    munge.munge_ctx_strerror.restype = munge.munge_strerror.restype = ctypes.c_char_p
    if not (context := ctypes.c_void_p(munge.munge_ctx_create())):
        raise MemoryError
    try:
        if socket := config.text("MUNGE_SOCKET"):
            status = munge.munge_ctx_set(context, _OPT_SOCKET, os.fsencode(socket))
            _check(munge, context, status, "MUNGE_SOCKET cannot be used")
        yield munge, context
    finally:
        munge.munge_ctx_destroy(context)


@contextlib.contextmanager
def _allocated(munge: ctypes.CDLL) -> Iterator[ctypes.c_void_p]:
    """A pointer to which libmunge may assign memory, even in a call that fails."""
    pointer = ctypes.c_void_p()
    try:
        yield pointer
    finally:
        munge.free(pointer)


def _check(munge: ctypes.CDLL, context: ctypes.c_void_p, status: int, what: str) -> None:
    if status:
        reason = munge.munge_ctx_strerror(context) or munge.munge_strerror(status)
        raise LoginFailed(f"{what}: {reason.decode(errors='replace')}")
