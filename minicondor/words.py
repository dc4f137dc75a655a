"""Splitting lists of words, suggesting a spelling, and numbers and times for people to read."""

import time
from collections.abc import Iterable, Mapping


def split_list(text: str) -> list[str]:
    """Split at commas and blanks, as HTCondor does."""
    return text.replace(",", " ").split()


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def rough_duration(seconds: float) -> str:
    for name, size in (("d", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:.1f} {name}"
    return f"{max(0, seconds):.0f} s"


def date_and_time(moment: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M", time.localtime(min(max(moment, 0), 2**37)))


def did_you_mean(word: str, choices: Mapping[str, str] | list[str], cutoff: float = 0.8) -> str:
    """A clause that offers the nearest choice, or "". A mapping gives each one's spelling."""
    import difflib

    if isinstance(choices, list):
        choices = {choice.lower(): choice for choice in choices}
    near = difflib.get_close_matches(word.lower()[:100], choices, 1, cutoff)
    return f"; did you mean {choices[near[0]]}?" if near else ""


def guess_or_list(word: str, choices: Iterable[str]) -> str:
    """As `did_you_mean`, for choices that are few enough to list."""
    known = list(choices)
    return did_you_mean(word, known) or f"; there are {', '.join(known)}"
