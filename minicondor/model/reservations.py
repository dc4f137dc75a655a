"""Which jobs a host accepts before and during a reservation."""

from collections.abc import Sequence

from minicondor.classad import ClassAd, quote

_NAMES = ("Owner", "User", "AcctGroup")
_DURATIONS = ("AllowedJobDuration", "AllowedExecuteDuration")


def is_reserved_for(users: Sequence[str], job: ClassAd) -> bool:
    return any(job.text(name) in users for name in _NAMES)


def time_allowed(job: ClassAd, default: float) -> float:
    return job.real(_DURATIONS[0], job.real(_DURATIONS[1], default))


def admission_test(start: int, end: int, users: Sequence[str]) -> str:
    """A clause for a slot's Requirements. A job with no limit needs only the time to vacate."""
    duration = " ?: ".join([*(f"TARGET.{name}" for name in _DURATIONS), "MY.MachineMaxVacateTime"])
    guests = [f"TARGET.{name} =?= {quote(user)}" for user in users for name in _NAMES]
    return f"({' || '.join([*guests, f'time() >= {end}', f'time() + ({duration}) < {start}'])})"
