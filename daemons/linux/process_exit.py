"""Waiting for a process to end."""

import os
from collections.abc import Callable

import trio

POLL_INTERVAL = 0.05


async def wait_for_exit(pid: int, has_ended: Callable[[], bool]) -> None:
    """`has_ended` decides, since the pid may have been reused."""
    try:
        handle = os.pidfd_open(pid)
    except (AttributeError, OSError):  # gone already, or a system without pidfds
        while not has_ended():
            await trio.sleep(POLL_INTERVAL)
        return
    try:
        while not has_ended():
            await trio.lowlevel.wait_readable(handle)
    finally:
        trio.lowlevel.notify_closing(handle)
        os.close(handle)
