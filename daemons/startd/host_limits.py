"""Granting no more claims than the host has processes, open files, ports and memory for."""

import math
from collections.abc import Callable
from typing import NamedTuple

import trio

from minicondor.config import Config

from ..execute.starter_supervisor import claims_per_starter
from ..host.interface import Host, Resource

MEASURE_INTERVAL = 0.5
MIN_CLAIMS = 1
"""These are granted whatever is short, so that no pool stands still."""


class Need(NamedTuple):
    reserve: int
    """What is left for everything else."""
    per_claim: float
    per_starter: float
    """With its watchdog and, since it may be on this host too, a shadow."""


NEEDS = {
    Resource.PROCESSES: Need(100, 4, 3),
    Resource.FILES: Need(100, 0, 3),
    Resource.PORTS: Need(1000, 1, 5),
    Resource.MEMORY: Need(128, 2, 25),
}
"""Memory is in MiB. A claim's need includes a shell script and its commands."""


class HostLimits:
    def __init__(
        self, host: Host, config: Config, claims: Callable[[], int], starting: Callable[[], int]
    ) -> None:
        """`starting` counts the claims whose job has yet to take what it needs."""
        self.reason = ""
        """While there is one, no claim is granted."""
        self._host = host
        self._claims = claims
        self._starting = starting
        self._sharing = claims_per_starter(host, config)
        self._room = math.inf
        self._tightest = ""
        self._measured = -math.inf

    def count_grant(self) -> None:
        self._room -= 1
        self.update()

    def update(self) -> bool:
        """Gives whether `reason` has changed."""
        if trio.current_time() >= self._measured + MEASURE_INTERVAL:
            self._measure()
        reason = self._tightest if self._room < 1 and self._claims() >= MIN_CLAIMS else ""
        if reason and not self.reason:
            self._host.log.info(f"taking no more than {self._claims()} claims: {reason}")
        before, self.reason = self.reason, reason
        return reason != before

    def _measure(self) -> None:
        self._measured, self._room, starting = trio.current_time(), math.inf, self._starting()
        for resource, free, remedy in self._host.processes.headroom():
            need = NEEDS[resource]
            each = need.per_claim + need.per_starter / self._sharing
            if (room := (free - need.reserve) / each - starting) < self._room:
                self._room, self._tightest = room, f"it is short of {resource.value}; {remedy}"
