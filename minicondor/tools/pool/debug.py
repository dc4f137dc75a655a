"""minicondor debug: a simulated pool in a browser, a step at a time."""

from minicondor.tools.cli import Arguments, Command, Flag, UsageError
from minicondor.tools.pool.delegation import run_with_daemons
from minicondor.tools.pool.flags import PORT, port_of

COMMAND = Command(
    "minicondor debug",
    usage="[FLAG ...] [SCENARIO | REPLAY]",
    summary="Step through a simulated pool in a browser. It needs no pool and no network.",
    flags=[
        Flag("step", "open a replay at this step, not at its end", "N"),
        Flag("seed", "start a scenario from this seed (by default 0)", "S"),
        Flag("b|ug", "plant this bug in a scenario's daemons", "NAME"),
        Flag("policy", "a scheduling policy of your own", "FILE"),
        PORT,
    ],
    epilogue="The default scenario is one-job, and the page has a menu of the others.",
)


@COMMAND.main
def main(args: Arguments) -> int:
    if len(args.words) > 1:
        raise UsageError("name one scenario or replay file")
    port_of(args)
    run_with_daemons("debugger.command", args)
