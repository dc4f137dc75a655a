"""Turning a request to stop into one exception, so that a second signal cannot cut the cleanup."""

import contextlib
import signal
from collections.abc import Iterator


class Stopped(KeyboardInterrupt):
    def __init__(self, signal_number: int) -> None:
        self.exit_status = 128 + signal_number


@contextlib.contextmanager
def interruptible() -> Iterator[None]:
    """The first SIGINT, SIGTERM or SIGHUP in the block raises Stopped. Later ones are ignored.

    A shutdown, a logout or a batch system sends several. Clean up outside the block.
    """
    armed = True

    def stop(number: int, _: object) -> None:
        nonlocal armed
        if armed:
            armed = False
            raise Stopped(number)

    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, stop)
    try:
        yield
    finally:
        armed = False
