"""Best fit, with no job holding up another."""

from ..attempt import Attempt, expect

_MOST_CORES_FIRST = {"NEGOTIATOR_PRE_JOB_RANK": "Cpus"}


def fills_the_pool(attempt: Attempt) -> None:
    """Every job that has room starts."""
    pool = attempt.start_policy_pool((2, 4096), (1, 4096))
    running = pool.running(pool.submit(60, count=4))
    expect(running == 3, f"Four jobs of one core want three free cores, but {running} run.")


def oldest_first(attempt: Attempt) -> None:
    """When a core comes free, the oldest job that fits gets it."""
    pool = attempt.start_policy_pool((1, 4096))
    pool.submit(15)
    (older,), (newer,) = pool.submit(60, user="zoe"), pool.submit(30, user="bob")
    pool.run_to(30)
    expect(pool.start_of(older), f"The older {pool.describe(older)}; {pool.describe(newer)}.")


def passes_over(attempt: Attempt) -> None:
    """A job with no room does not hold up the ones behind it."""
    pool = attempt.start_policy_pool((4, 4096))
    pool.submit(60, cpus=2)
    (wide,), (narrow,) = pool.submit(60, cpus=4), pool.submit(60)
    expect(
        pool.start_of(narrow),
        f"Job {wide} needs four cores and has to wait. The one-core {pool.describe(narrow)}, "
        "though two cores are free.",
    )


def packs_cores(attempt: Attempt) -> None:
    """Small jobs are packed together, which leaves a whole host for a wide job."""
    pool = attempt.start_policy_pool((4, 4096), (4, 4096), **_MOST_CORES_FIRST)
    small = [*pool.submit(60), *pool.submit(60, count=2)]
    (wide,) = pool.submit(60, cpus=4)
    expect(
        pool.start_of(wide),
        f"Two hosts have four cores each. The four-core {pool.describe(wide)}, after "
        f"{', '.join(map(pool.describe, small))}.",
    )


def saves_memory(attempt: Attempt) -> None:
    """Of hosts with equally many free cores, a job takes the one with the least free memory."""
    for rank in ("Memory", "-Memory"):
        pool = attempt.start_policy_pool((1, 65536), (1, 2048), NEGOTIATOR_PRE_JOB_RANK=rank)
        (small,), (large,) = pool.submit(60), pool.submit(60, memory=32768)
        expect(
            pool.start_of(large),
            f"Only worker1 has 32 GB for job {large}. The small {pool.describe(small)}, and "
            f"{pool.describe(large)}.",
        )


CHECKS = fills_the_pool, oldest_first, passes_over, packs_cores, saves_memory
