"""Numbers that come from a job's ad, where a user may have put anything."""

MAX_NUMBER = 2.0**53


def clamp(number: float) -> float:
    """Keep it finite: JSON has no infinity, and infinity minus infinity is NaN."""
    return max(-MAX_NUMBER, min(number, MAX_NUMBER))
