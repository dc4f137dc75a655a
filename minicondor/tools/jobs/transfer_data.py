"""mc_transfer_data: fetch the outputs of spooled jobs, and the checkpoints of held ones."""

from minicondor.htcondor import spool_transfer
from minicondor.htcondor.selection import from_words
from minicondor.tools.cli import Arguments, Command, Flag, UsageError, warn
from minicondor.tools.sources import SCHEDD_FLAGS, chosen_schedd

COMMAND = Command(
    "mc_transfer_data",
    usage="[FLAG ...] [CLUSTER | CLUSTER.PROC | OWNER ...]",
    summary="Put the outputs of spooled jobs where their submit files asked for them.",
    flags=[
        Flag("c|onstraint", "only jobs for which EXPR is true", takes="EXPR"),
        Flag("al|l", "all your jobs"),
        *SCHEDD_FLAGS,
    ],
    unsupported="debug",
    epilogue="A fetched job stays in the queue for ten days, or until mc_rm removes it. "
    "A held job's checkpoint is fetched into a folder named checkpoint.JOB.NUMBER.",
)


@COMMAND.main
def main(args: Arguments) -> None:
    if bool(args.words or "constraint" in args) == ("all" in args):
        raise UsageError("either name the jobs or give -all")
    schedd, selection = chosen_schedd(args), from_words(args.words, args.values("constraint"))
    print("Fetching data files...", flush=True)
    spool_transfer.retrieve(schedd.peer, selection, warn, print)
