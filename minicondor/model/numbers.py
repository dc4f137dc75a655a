"""Numbers that come from a job's ad, where a user may have put anything."""

MAX_NUMBER = 2.0**53


def clamp(number: float) -> float:
    """JSON has no infinity, and the difference of two is no number at all."""
    return max(-MAX_NUMBER, min(number, MAX_NUMBER))
