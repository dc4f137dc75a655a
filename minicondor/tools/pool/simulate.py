"""minicondor simulate: the real daemons under random faults, in virtual time."""

import os

from minicondor.config.process_records import daemons_command
from minicondor.tools.cli import Arguments, Command, Flag, UsageError

COMMAND = Command(
    "minicondor simulate",
    usage="[FLAG ...]",
    summary="Run whole pools in simulation, break them at random, and check the invariants.",
    flags=[
        Flag("seeds", "hunt through this many seeds (by default 20)", "N"),
        Flag("first", "the seed at which the hunt begins (by default 0)", "S"),
        Flag("j|obs", "how many seeds to play at once (by default one for each core)", "N"),
        Flag("seed", "replay one seed and print its story", "S"),
        Flag("v|erbose", "with --seed, show every message"),
    ],
    epilogue="The last line is a summary. The exit status is 0 if every invariant held.",
)


@COMMAND.main
def main(args: Arguments) -> int:
    if args.words:
        raise UsageError(f"unexpected word {args.words[0]!r}; use --seeds N or --seed S")
    for hunting in ("seeds", "first", "jobs"):
        args.one_of("seed", hunting)
    if (seed := args.integer("seed", least=0)) is not None:
        command = daemons_command("replay", seed, "verbose" if "verbose" in args else "plain")
    elif "verbose" in args:
        raise UsageError("--verbose goes with --seed")
    else:
        first, count = args.integer("first", least=0) or 0, args.integer("seeds", least=1) or 20
        workers = args.integer("jobs", least=1) or os.cpu_count() or 1
        command = daemons_command("hunt", first, first + count, workers)
    os.execv(command[0], command)
