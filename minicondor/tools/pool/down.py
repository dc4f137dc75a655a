"""minicondor down: stop every process of a pool."""

from minicondor.tools.cli import Arguments, Command
from minicondor.tools.pool.choosing import DIR, chosen_pool, expect_no_words
from minicondor.tools.pool.stopping import stop_pool

COMMAND = Command(
    "minicondor down",
    usage="[FLAG ...]",
    summary="Stop a pool. Running jobs are evicted, and run again after the next `minicondor up`.",
    flags=[DIR],
)


@COMMAND.main
def main(args: Arguments) -> int:
    expect_no_words(args)
    pool = chosen_pool(args)
    was_up = stop_pool(pool)
    print(f"The pool in {pool.path} is down." if was_up else f"No pool is running in {pool.path}.")
    return 0
