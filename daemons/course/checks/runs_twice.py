"""A planted bug, provoked and named."""

import hashlib

from ...simulation.pool import SimulatedPool
from ...simulation.scenarios import SCENARIOS
from ..attempt import ANSWER_FILE, Attempt, expect

_DAEMONS = ("master", "collector", "negotiator", "schedd", "shadow", "startd", "starter")
_RIGHT_ANSWERS = "73872bd4ef9c", "cea127f405ad"
"""Digests of the daemon with the outer key, and with the key of the wrong value itself."""


def _provoked(attempt: Attempt, otherwise: str = "") -> SimulatedPool:
    scenario = SCENARIOS["lease"]
    scenario.submit(pool := attempt.start_pool(**scenario.settings, bugs=["mystery"]))
    attempt.call(ANSWER_FILE, "provoke", pool)
    pool.advance(120)
    try:
        pool.check()
    except AssertionError as violation:
        if "began beside" in str(violation):
            return pool
    starts = pool.starts("1.0")
    hint = " To start again after the first run has ended is no bug." if starts > 1 else ""
    happened = f"The job started {starts} time(s), but never ran on two hosts at once.{hint}"
    expect(False, otherwise or happened)
    return pool


def _digest(answer: object) -> str:
    return hashlib.sha256(f"runs-twice {answer}".strip().lower().encode()).hexdigest()[:12]


def runs_twice(attempt: Attempt) -> None:
    """provoke() makes the job run on two hosts at once."""
    _provoked(attempt)


def needs_one_fault(attempt: Attempt) -> None:
    """It takes a single fault."""
    faults = _provoked(attempt, "This counts once the first check passes.").faults()
    expect(len(faults) == 1, f"One is enough, and you used {len(faults)}: {'; '.join(faults)}.")


def names_the_bug(attempt: Attempt) -> None:
    """DAEMON and WRONG_STATE say where the bug is."""
    answer = attempt.module(ANSWER_FILE)
    daemon, key = (getattr(answer, name, "") for name in ("DAEMON", "WRONG_STATE"))
    expect(daemon in _DAEMONS, f"DAEMON should be one of {', '.join(_DAEMONS)}.")
    expect(
        _digest(f"{daemon} {key}") in _RIGHT_ANSWERS,
        f"The bug is not in the {daemon}'s {key or '...'!r}. Go to where the second run "
        "begins, with the bug and without it, and compare each daemon's state. Then go back to "
        "where they first differ.",
    )


CHECKS = runs_twice, needs_one_fault, names_the_bug
