"""minicondor restart: replace every daemon, and leave the jobs running."""

from minicondor.tools.cli import Arguments, Command, warn
from minicondor.tools.lifecycle.startup import start_pool
from minicondor.tools.pool.flags import DIR, existing_pool, expect_no_words

COMMAND = Command(
    "minicondor restart",
    summary="Restart the daemons with today's configuration and code. Running jobs carry on.",
    flags=[DIR],
)


@COMMAND.main
def main(args: Arguments) -> None:
    expect_no_words(args)
    pool = existing_pool(args)
    try:
        start_pool(pool, {}, warn, restart=True)
    except KeyboardInterrupt:
        warn("the daemons may be down, under running jobs; `minicondor up` brings them back")
        raise
    print(f"The pool in {pool.path} is up again.")
