"""Backfill on one machine."""

from minicondor.model.jobs import JobId

from ..attempt import Attempt, PolicyPool, expect


def _with_a_waiting_job(attempt: Attempt, cpus: int) -> tuple[PolicyPool, JobId]:
    """Of 8 cores, 5 are taken until about 62 s."""
    pool = attempt.start_policy_pool((8, 4096))
    pool.submit(60, cpus=5)
    return pool, pool.submit(30, cpus=cpus)[0]


def _expect_on_time(pool: PolicyPool, first: JobId, others: list[JobId], hint: str = "") -> None:
    pool.run_to(72)
    expect(
        pool.start_of(first),
        f"Job {first} was first in line, and would have had its cores at 62 s. But "
        f"{', '.join(map(pool.describe, [first, *others]))}. {hint}".rstrip(),
    )


def keeps_the_order(attempt: Attempt) -> None:
    """Jobs of one size start in the order in which they came."""
    pool = attempt.start_policy_pool((8, 4096))
    (first,), (long,), (short,) = (pool.submit(seconds, cpus=8) for seconds in (15, 90, 10))
    pool.run_to(30)
    expect(pool.start_of(long), f"{', '.join(map(pool.describe, (first, long, short)))}.")


def fills_a_gap(attempt: Attempt) -> None:
    """A job that will end before the first in line can start runs at once."""
    pool, first = _with_a_waiting_job(attempt, 8)
    (short,) = pool.submit(20, cpus=3)
    expect(
        pool.start_of(short),
        f"Three cores are idle until 62 s, and job {short} needs them for at most 25 s. "
        f"But {pool.describe(short)}.",
    )
    _expect_on_time(pool, first, [short])


def delays_nobody(attempt: Attempt) -> None:
    """A job that would delay the first in line waits."""
    pool, first = _with_a_waiting_job(attempt, 8)
    hint = "It needs all 8 cores, and the later job holds 2 for 200 s."
    _expect_on_time(pool, first, pool.submit(200, cpus=2), hint)


def uses_spare_cores(attempt: Attempt) -> None:
    """A long job may have cores that the first in line will not need."""
    pool, first = _with_a_waiting_job(attempt, 6)
    (long,) = pool.submit(200, cpus=2)
    expect(
        pool.start_of(long),
        f"Job {first} will need only 6 of the 8 cores, so 2 are spare however long they are "
        f"taken. But {pool.describe(long)}.",
    )
    _expect_on_time(pool, first, [long])


def spends_spare_cores_once(attempt: Attempt) -> None:
    """Spare cores are given out only once."""
    pool, first = _with_a_waiting_job(attempt, 6)
    hint = "It needs 6 of the 8 cores, so 2 are spare, and each later job holds 1 for 200 s."
    _expect_on_time(pool, first, pool.submit(200, count=3), hint)


def finds_the_earliest_start(attempt: Attempt) -> None:
    """The first in line is promised the earliest time at which enough cores are free."""
    pool = attempt.start_policy_pool((8, 4096))
    pool.submit(400, cpus=2)
    pool.submit(56, cpus=4)
    (first,) = pool.submit(30, cpus=6)
    hint = (
        "It needs 6 of the 8 cores. Job 1.0 holds 2 for 400 s, job 2.0 holds 4 for 56 s, and the "
        "last job 2 for 150 s. In what order did you go through the claims?"
    )
    _expect_on_time(pool, first, pool.submit(150, cpus=2), hint)


CHECKS = (
    *(keeps_the_order, fills_a_gap, delays_nobody, uses_spare_cores, spends_spare_cores_once),
    finds_the_earliest_start,
)
