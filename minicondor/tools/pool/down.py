"""minicondor down: stop every process of a pool."""

import signal

from minicondor.tools.cli import Arguments, Command, Flag, warn
from minicondor.tools.lifecycle.shutdown import stop_pool
from minicondor.tools.lifecycle.stop_progress import StopProgress
from minicondor.tools.pool.flags import DIR, chosen_pool, expect_no_words

COMMAND = Command(
    "minicondor down",
    summary="Stop a pool. Running jobs are evicted, and run again after the next `minicondor up`.",
    flags=[DIR, Flag("f|ast", "kill the jobs at once")],
    epilogue="Without --fast, each job gets its soft kill signal and then its vacate time.",
)


@COMMAND.main
def main(args: Arguments) -> int:
    expect_no_words(args)
    pool = chosen_pool(args)
    try:
        if "fast" in args:
            was_up = stop_pool(pool, fast=True)
        else:
            was_up = stop_pool(pool, report=StopProgress(pool))
    except KeyboardInterrupt:
        warn("the pool goes on stopping; `minicondor down --fast` kills its jobs now")
        return 128 + signal.SIGINT
    print(f"The pool in {pool.path} is down." if was_up else f"No pool is running in {pool.path}.")
    return 0
