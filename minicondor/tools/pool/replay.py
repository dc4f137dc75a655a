"""minicondor replay: the steps of a replay file or a scenario, as text."""

from minicondor.tools.cli import Arguments, Command, Flag, UsageError
from minicondor.tools.pool.delegation import run_with_daemons

COMMAND = Command(
    "minicondor replay",
    usage="[FLAG ...] REPLAY | SCENARIO",
    summary="Print the steps of a simulated run, each with the function that handled it.",
    flags=[
        Flag("s|tep", "stop after this step, and print each daemon's state", "N"),
        Flag("v|erbose", "print every step, not only faults, log lines and jobs' messages"),
        Flag("p|olicy", "the scheduling policy, if the run used one of your own", "FILE"),
    ],
)


@COMMAND.main
def main(args: Arguments) -> int:
    if len(args.words) != 1:
        raise UsageError("name one replay file or scenario")
    run_with_daemons("simulation.commands", args, "replay")
