"""Concurrency limits, as a job names them: `licence, database:3`."""

import functools
import math

from minicondor.words import split_list


@functools.lru_cache(1024)
def parse_limits(text: str) -> tuple[tuple[str, float], ...]:
    """Each limit's name, and how much of it is taken. An amount that makes no sense counts as 1."""
    amounts: dict[str, float] = {}
    for word in split_list(text.lower()):
        name, _, typed = word.partition(":")
        try:
            amount = float(typed)
        except ValueError:
            amount = 1
        amounts[name] = amounts.get(name, 0) + (amount if 0 < amount < math.inf else 1)
    return tuple(amounts.items())
