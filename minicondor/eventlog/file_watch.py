"""Sleeping until a file may have grown."""

import contextlib
import os
import select
import sys

_IN_MODIFY, _IN_ATTRIB, _IN_MOVE_SELF = 0x2, 0x4, 0x800
_POLL_BESIDE_INOTIFY = 1.0  # inotify does not hear another host's writes over NFS
_POLL_WITHOUT_INOTIFY = 0.1


class FileWatch:
    """Wakes on any write made after its creation, so create it first and then look at the file."""

    def __init__(self, path: str) -> None:
        self._inotify = _watch(path)

    def wait(self, seconds: float, *others: int) -> None:
        """Return on a write, after `seconds`, or earlier for no reason.

        Bytes on any of the `others`, which are descriptors that do not block, also end the wait.
        """
        poller = select.poll()
        for other in others:
            poller.register(other, select.POLLIN)
        interval = _POLL_WITHOUT_INOTIFY
        if self._inotify is not None:
            poller.register(self._inotify, select.POLLIN)
            interval = _POLL_BESIDE_INOTIFY
        for readable, _ in poller.poll(1000 * min(seconds, interval)):
            with contextlib.suppress(BlockingIOError):
                os.read(readable, 65536)

    def close(self) -> None:
        if self._inotify is not None:
            os.close(self._inotify)
            self._inotify = None

    __del__ = close


def _watch(path: str) -> int | None:
    """An inotify descriptor; None on other systems, or when the user has run out of them."""
    if sys.platform != "linux":
        return None
    import ctypes

    libc = ctypes.CDLL(None)
    inotify: int = libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)
    if inotify < 0:
        return None
    mask = _IN_MODIFY | _IN_ATTRIB | _IN_MOVE_SELF
    if libc.inotify_add_watch(inotify, os.fsencode(path), mask) < 0:
        os.close(inotify)
        return None
    return inotify
