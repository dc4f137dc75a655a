"""minicondor simulate: the real daemons under random faults, in virtual time."""

import os

from minicondor.config.process_records import daemons_command
from minicondor.tools.cli import Arguments, Command, Flag, UsageError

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
    for flag in ("seeds", "first", "jobs"):
        args.one_of("seed", flag)
    if (seed := args.integer("seed", minimum=0)) is not None:
        command = daemons_command("replay", seed, "verbose" if "verbose" in args else "plain")
    elif "verbose" in args:
        raise UsageError("--verbose goes with --seed")
    else:
        first, count = args.integer("first", minimum=0) or 0, args.integer("seeds", minimum=1) or 20
        workers = args.integer("jobs", minimum=1) or os.cpu_count() or 1
        command = daemons_command("hunt", first, first + count, workers)
    os.execv(command[0], command)
