"""ASSIGN_CPU_AFFINITY: giving each claim cores that no other claim has."""

import itertools
from collections.abc import Iterable

from .state.records import Claim


def free_cores(count: int, claims: Iterable[Claim]) -> list[int]:
    """Cores are numbered from 0 among those that the startd may use."""
    taken = {core for claim in claims for core in claim.record.cores}
    return list(itertools.islice((n for n in itertools.count() if n not in taken), count))
