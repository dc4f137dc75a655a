"""Limits on the callers who have yet to prove who they are."""

import contextlib
from collections.abc import Iterator

import trio

HANDSHAKE_TIMEOUT = 20.0
MAX_PENDING_HANDSHAKES = 256


class HandshakeLimiter:
    def __init__(self) -> None:
        self._waiting: list[trio.CancelScope] = []

    @contextlib.contextmanager
    def one_more(self) -> Iterator[None]:
        """For a handshake. The block is cut short, without an error, if it takes too long."""
        # The longest wait gives way, so idle sockets cannot lock honest callers out.
        if len(self._waiting) >= MAX_PENDING_HANDSHAKES:
            self._waiting.pop(0).cancel()
        with trio.move_on_after(HANDSHAKE_TIMEOUT) as scope:
            self._waiting.append(scope)
            try:
                yield
            finally:
                if scope in self._waiting:
                    self._waiting.remove(scope)
