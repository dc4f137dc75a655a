"""Counters for the `Recent` attributes of a daemon's ad."""

from collections import Counter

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
