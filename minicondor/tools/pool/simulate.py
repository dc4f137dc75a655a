"""minicondor simulate: the real daemons under random faults, in virtual time."""

from minicondor.tools.cli import Arguments, Command, Flag, UsageError
from minicondor.tools.pool.delegation import run_with_daemons

COMMAND = Command(
    "minicondor simulate",
    summary="Run whole pools in simulation, break them at random, and check the invariants.",
    flags=[
        Flag("seeds", "search this many seeds (by default 20)", "N"),
        Flag("first", "the seed at which the search begins (by default 0)", "S"),
        Flag("j|obs", "how many seeds to run at once (by default one for each core)", "N"),
        Flag("seed", "replay one seed and print its trace", "S"),
        Flag("v|erbose", "with --seed, show every message"),
    ],
    epilogue="The last line is a summary. The exit status is 0 if every invariant held.",
)


@COMMAND.main
def main(args: Arguments) -> int:
    args.expect_no_words("use --seeds N or --seed S")
    args.excludes("seed", "seeds", "first", "jobs")
    if "verbose" in args and "seed" not in args:
        raise UsageError("--verbose goes with --seed")
    run_with_daemons("simulation.commands", args, "simulate")
