"""Errors met on one job or slot. That one is skipped, and matching goes on."""

import contextlib
from collections.abc import Iterator

from minicondor.errors import MinicondorError

from ..host.interface import Log


class Failures:
    def __init__(self) -> None:
        self._new: dict[str, Exception] = {}
        self._reported: set[str] = set()

    def add(self, subject: str, error: Exception) -> None:
        self._new.setdefault(subject, error)

    @contextlib.contextmanager
    def caught(self, subject: object) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self.add(str(subject), error)

    def report(self, log: Log) -> None:
        """An error that recurs in every cycle is logged once."""
        for subject, error in self._new.items():
            if subject in self._reported:
                continue
            if isinstance(error, MinicondorError):
                log.info(f"passing over {subject}: {error}")
            else:
                log.bug(f"matching {subject}", error)
        if self._new:
            self._reported, self._new = set(self._new), {}
