"""Numbers that come from a job's ad, where a user may have put anything."""

LARGEST = 2.0**53


def tamed(number: float) -> float:
    """JSON has no infinity, and the difference of two is no number at all."""
    return max(-LARGEST, min(number, LARGEST))
