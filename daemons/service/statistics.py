"""Counters for the `Recent` attributes of a daemon's ad."""

from collections import Counter

from ..host.interface import Host

WINDOW_MINUTES = 20
"""HTCondor's window, by which `mc_status` divides to give a rate."""


class RecentCount:
    """How often something happened in the window. It keeps one number for each minute."""

    def __init__(self) -> None:
        self._by_minute: Counter[int] = Counter()

    def add(self, now: float, count: int = 1) -> None:
        self._expire(now)
        self._by_minute[int(now // 60)] += count

    def total(self, now: float) -> int:
        self._expire(now)
        return self._by_minute.total()

    def _expire(self, now: float) -> None:
        for minute in [each for each in self._by_minute if each <= now // 60 - WINDOW_MINUTES]:
            del self._by_minute[minute]


class DutyCycle:
    """The share of time for which a daemon was busy, by its CPU time."""

    def __init__(self, host: Host) -> None:
        self._host = host
        self._first = self._last = host.now(), host.cpu_time()
        self.attributes = {"DaemonCoreDutyCycle": 0.0, "RecentDaemonCoreDutyCycle": 0.0}

    def measure(self) -> None:
        """Since the daemon started, and since the last measurement."""
        now, used = self._host.now(), self._host.cpu_time()
        for name, (then, before) in zip(self.attributes, (self._first, self._last), strict=True):
            self.attributes[name] = round(min(1.0, (used - before) / max(now - then, 1e-3)), 4)
        self._last = now, used
