"""Weighted fair share."""

from ..attempt import Attempt, PolicyPool, expect


def _blocked(attempt: Attempt, cores: int) -> PolicyPool:
    """A pool whose cores all come free at once, at about 20 s."""
    pool = attempt.start_policy_pool((cores, 4096))
    pool.submit(18, cpus=cores, user="erin")
    return pool


def wastes_nothing(attempt: Attempt) -> None:
    """A user who is alone gets the whole pool."""
    pool = attempt.start_policy_pool((4, 4096))
    running = pool.running(pool.submit(60, user="bob", count=5))
    expect(running == 4, f"Only bob has jobs, and yet he has {running} of the 4 cores.")


def follows_the_shares(attempt: Attempt) -> None:
    """alice, with 3 shares, gets three times what bob gets with 1."""
    pool = _blocked(attempt, 8)
    bobs, alices = pool.submit(60, user="bob", count=8), pool.submit(60, count=8)
    pool.run_to(30)
    got = pool.running(alices), pool.running(bobs)
    expect(got == (6, 2), f"Of 8 cores, alice is due 6 and bob 2. They have {got[0]} and {got[1]}.")


def counts_cores(attempt: Attempt) -> None:
    """Shares are of cores, not of jobs."""
    pool = _blocked(attempt, 8)
    bobs = pool.submit(60, cpus=2, user="bob", count=4)
    carols = pool.submit(60, user="carol", count=8)
    pool.run_to(30)
    got = 2 * pool.running(bobs), pool.running(carols)
    expect(
        got == (4, 4),
        "bob's jobs take two cores each and carol's one. Each is due 4 cores, but they have "
        f"{got[0]} and {got[1]}.",
    )


def counts_running_jobs(attempt: Attempt) -> None:
    """Jobs that run already count against their user's share."""
    pool = attempt.start_policy_pool((4, 4096))
    pool.submit(90, user="bob", count=2)
    pool.submit(14, cpus=2, user="erin")
    bobs, carols = pool.submit(60, user="bob", count=2), pool.submit(60, user="carol", count=2)
    pool.run_to(30)
    expect(
        pool.running(carols) == 2,
        "bob held 2 of 4 cores when the other 2 came free, so both were carol's due. She got "
        f"{pool.running(carols)}, and bob {pool.running(bobs)}.",
    )


def passes_on_what_cannot_be_used(attempt: Attempt) -> None:
    """Cores that the user in front cannot use go to the next."""
    pool = attempt.start_policy_pool((4, 4096))
    pool.submit(60, user="bob")
    pool.submit(60, cpus=4)
    running = pool.running(pool.submit(60, user="bob", count=3))
    expect(running == 3, f"alice's job is too wide for the 3 free cores, yet bob got {running}.")


def remembers(attempt: Attempt) -> None:
    """Of two users who hold equally much, the one who has used less so far goes first."""
    for heavy, light in (("bob", "carol"), ("carol", "bob")):
        pool = attempt.start_policy_pool((1, 4096))
        pool.submit(20, user=heavy)
        (first,), (second,) = pool.submit(60, user=heavy), pool.submit(60, user=light)
        pool.run_to(30)
        expect(
            pool.start_of(second),
            f"{heavy} has just had the only core for 20 s, so it is {light}'s turn. But {heavy}'s "
            f"{pool.describe(first)}, and {light}'s {pool.describe(second)}.",
        )


CHECKS = (
    *(wastes_nothing, follows_the_shares, counts_cores, counts_running_jobs),
    *(passes_on_what_cannot_be_used, remembers),
)
