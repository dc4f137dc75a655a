"""One lost or late message."""

from ...simulation.pool import SimulatedPool
from ...simulation.scenarios import SCENARIOS
from ..attempt import ANSWER_FILE, Attempt, expect


def _after(attempt: Attempt, function: str, fault: str) -> SimulatedPool:
    """The `lease` scenario, to its end, with the student's one fault in it."""
    scenario = SCENARIOS["lease"]
    scenario.submit(pool := attempt.start_pool(**scenario.settings))
    attempt.call(ANSWER_FILE, function, pool)
    faults = pool.faults()
    expect(
        len(faults) == 1 and faults[0].startswith(fault),
        f"{function} should {fault} one message, and do no other harm. "
        f"Its faults were: {'; '.join(faults) or 'none'}.",
    )
    scenario.finish(pool)
    return pool


def _count(pool: SimulatedPool, type: str, sender: str) -> int:
    return sum(sent.type == type and sent.sender.startswith(sender) for sent in pool.messages())


def activates_twice(attempt: Attempt) -> None:
    """The startd gets ActivateClaim twice for one claim, and the job runs once."""
    pool = _after(attempt, "activate_twice", "lose")
    arrived = sum(bool(s.message and s.message.type == "ActivateClaim") for s in pool.steps)
    expect(
        arrived == 2,
        f"The startd got ActivateClaim {arrived} time(s). A request that is lost never arrives. "
        "What else makes its sender ask again?",
    )
    expect(pool.starts("1.0") == 1, f"The job ran {pool.starts('1.0')} times.")


def reports_twice(attempt: Attempt) -> None:
    """The starter sends RunEnded twice, and the job runs once."""
    pool = _after(attempt, "report_twice", "lose")
    sent = _count(pool, "RunEnded", "starter")
    expect(sent == 2, f"The starter sent RunEnded {sent} time(s). Did the schedd get the first?")
    expect(pool.starts("1.0") == 1, f"The job ran {pool.starts('1.0')} times.")


def runs_again(attempt: Attempt) -> None:
    """One late message makes the job start a second time."""
    pool = _after(attempt, "run_again", "delay")
    expect(
        pool.starts("1.0") == 2,
        f"The job started {pool.starts('1.0')} time(s). The message must be late while the job "
        "runs, and for long enough. What does a starter wait for, and how long?",
    )


CHECKS = activates_twice, reports_twice, runs_again
