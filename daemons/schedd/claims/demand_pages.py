"""Which of a submitter's autoclusters go into a negotiation cycle, if it has more than a page.

A cycle gets the first page of those that some slot could run, and any that have just appeared. The
others take turns, a page at a time: that finds a job that fits a gap which the first page leaves,
and one that a changed pool can now run. So a cycle's cost does not grow with the queue.
"""

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass

from ..state.autoclusters import AutoCluster, Position, SubmitterIndex

SWEEP_PAGE = 100
SWEEP_INTERVAL = 1.0
"""Seconds between the pages of a sweep that finds nothing."""


@dataclass
class _Sweep:
    after: Position | None = None
    due: float = -math.inf
    is_urgent: bool = False
    """It goes on without pauses, to the last autocluster."""
    newest_seen: int = 0


class DemandPages:
    """For one pool."""

    def __init__(self) -> None:
        self._sweeps: dict[str, _Sweep] = {}
        self._slots = -1

    @property
    def is_paging(self) -> bool:
        return bool(self._sweeps)

    @property
    def is_urgent(self) -> bool:
        return any(sweep.is_urgent for sweep in self._sweeps.values())

    def begin_cycle(self, submitters: dict[str, SubmitterIndex], page: int, slots: int) -> None:
        """A new slot may suit any autocluster, so all are looked at again."""
        self._sweeps = {
            name: self._sweeps.get(name) or _Sweep()
            for name, index in submitters.items()
            if len(index.members) > page
        }
        if 0 <= self._slots < slots:
            for sweep in self._sweeps.values():
                sweep.after, sweep.is_urgent = None, True
        self._slots = slots

    def is_paged(self, submitter: str) -> bool:
        return submitter in self._sweeps

    def hurry(self, submitter: str) -> None:
        """The sweep has found something, so its next page need not wait."""
        if sweep := self._sweeps.get(submitter):
            sweep.due = -math.inf

    def choose(
        self,
        submitter: str,
        index: SubmitterIndex,
        page: int,
        is_wanted: Callable[[AutoCluster], bool],
        now: float,
    ) -> list[AutoCluster]:
        """In the order in which their jobs are to start."""
        if not (sweep := self._sweeps.get(submitter)):
            return list(filter(is_wanted, index.after(None, page)))
        chosen = list(itertools.islice(filter(is_wanted, index.matchable()), page))
        newest = list(itertools.islice(reversed(index.members.values()), page))
        chosen += (each for each in newest if each.id > sweep.newest_seen)
        if not sweep.newest_seen:  # after a restart, the newest jobs are the last in order
            chosen += index.last(page)
        sweep.newest_seen = newest[0].id
        if sweep.is_urgent or now >= sweep.due:
            chosen += (swept := index.after(sweep.after, SWEEP_PAGE))
            sweep.after = swept[-1].position() if len(swept) == SWEEP_PAGE else None
            sweep.is_urgent &= bool(sweep.after)
            sweep.due = now + SWEEP_INTERVAL
        return sorted(filter(is_wanted, set(chosen)), key=AutoCluster.position)
