"""minicondor search: every fault at every message of a small simulated pool."""

from minicondor.tools.cli import Arguments, Command, Flag
from minicondor.tools.pool.delegation import run_with_daemons

COMMAND = Command(
    "minicondor search",
    usage="[FLAG ...] [SCENARIO ...]",
    summary="Try every single fault at every message of a scenario, and then pairs of faults.",
    flags=[
        Flag("singles", "try only the N most promising single faults of each scenario", "N"),
        Flag("pairs", "how many pairs to try in each scenario (by default 100)", "N"),
        Flag("seconds", "give each scenario at most this much CPU time", "N"),
        Flag("seed", "the pools' seed (by default 0)", "S"),
        Flag("set", "set a knob; it may be repeated", "KNOB=VALUE"),
        Flag("bug", "plant this bug in the daemons first", "NAME"),
        Flag("o|utput", "save a failure here (by default SCENARIO.replay.json)", "FILE"),
    ],
    epilogue="Without a name it searches every scenario. It stops at the first failure, shrinks it "
    "to the fewest faults, and exits with 1.",
)


@COMMAND.main
def main(args: Arguments) -> int:
    run_with_daemons("simulation.commands", args, "search")
