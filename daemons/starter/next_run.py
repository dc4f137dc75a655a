"""The run that a schedd has sent ahead, and whether it may still begin."""

import math

import trio

from minicondor.classad import ClassAd
from minicondor.wire.runs import NEXT_RUN_WINDOW, Orders, RunId, RunJob


class SentAhead:
    def __init__(self) -> None:
        self._cluster = ClassAd()
        self._last_report = -math.inf
        self._withdrawn_after: RunId | None = None

    def receive(self, request: RunJob) -> None:
        if request.next and request.next.cluster:
            self._cluster = request.next.cluster

    def withdraw(self, current: RunId) -> None:
        """It also holds against a RunJob that is still on its way from an earlier shadow."""
        self._withdrawn_after = current

    def take(self, request: RunJob) -> RunJob | None:
        """Call this as the report of `request` is sent. Gives the run that may follow it."""
        window_end, self._last_report = self._last_report + NEXT_RUN_WINDOW, trio.current_time()
        ahead = request.next
        if not ahead or self._withdrawn_after == request.run or self._last_report >= window_end:
            return None
        return RunJob(ahead.run, ahead.ad.chained_to(self._cluster).copy(), Orders())
