"""mc_prio: change the order in which a user's jobs start."""

import re
import sys

from minicondor.classad import ClassAd, ExprTree
from minicondor.errors import MinicondorError
from minicondor.htcondor.selection import as_constraint, from_words
from minicondor.tools.cli import Arguments, Command, Flag, UsageError
from minicondor.tools.sources import SCHEDD_FLAGS, chosen_schedd
from minicondor.wire.queue import EditJobs, Outcome

COMMAND = Command(
    "mc_prio",
    usage="{-p N | +N | -N} [FLAG ...] [CLUSTER | CLUSTER.PROC | OWNER ...]",
    summary="Set, raise or lower JobPrio. Among one user's jobs, the higher starts first.",
    flags=[
        Flag("p|riority", "set the priority to N", takes="N"),
        Flag("a|ll", "all the jobs that you may change"),
        *SCHEDD_FLAGS,
    ],
    unsupported="debug",
)


@COMMAND.main
def main(args: Arguments) -> None:
    steps = [word for word in args.words if re.fullmatch(r"[-+][0-9]+", word)]
    names = [word for word in args.words if word not in steps]
    if len(steps) + ("priority" in args) != 1:
        raise UsageError("give either a new priority, as in -p 10, or one step, as in +5 or -5")
    if bool(names) == ("all" in args):
        raise UsageError("either name the jobs or give -all")
    value = ExprTree(f"JobPrio + {int(steps[0])}") if steps else args.integer("priority")
    selection = from_words(names)
    request = EditJobs(selection, ClassAd({"JobPrio": value}), evaluate=bool(steps))
    outcomes = chosen_schedd(args).peer.call(request, repeatable=not steps)
    failures = [(job, outcome) for job, outcome in outcomes.named if outcome != Outcome.SUCCESS]
    for job, outcome in failures:
        print(f"Job {job}: {outcome}", file=sys.stderr)
    if not outcomes.totals.get(Outcome.SUCCESS):
        if outcomes.totals.get(Outcome.PERMISSION_DENIED):
            raise MinicondorError("Those jobs belong to another user.")
        if not failures:  # as in HTCondor, a job that has already left is no error
            print(
                f"No job in the queue matches {as_constraint(selection) or '-all'}", file=sys.stderr
            )
