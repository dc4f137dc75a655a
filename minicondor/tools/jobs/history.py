"""mc_history: the jobs that have left the queue."""

from itertools import takewhile

from minicondor.classad import ClassAd, ExprTree
from minicondor.htcondor.selection import as_constraint, from_words, stop_at
from minicondor.tools.cli import Arguments, Command, Flag
from minicondor.tools.sources import SCHEDD_FLAGS, ads_in_file, chosen_schedd
from minicondor.tools.views.job_tables import HISTORY
from minicondor.tools.views.output import OUTPUT_FLAGS, Output
from minicondor.tools.views.table import print_lines, table
from minicondor.wire.queue import QueryHistory, Selection

COMMAND = Command(
    "mc_history",
    usage="[FLAG ...] [CLUSTER | CLUSTER.PROC | OWNER ...]",
    summary="Show the jobs that have left the queue, the latest first.",
    flags=[
        Flag("c|onstraint", "only jobs for which EXPR is true; may be repeated", takes="EXPR"),
        Flag("li|mit m|atch", "at most N jobs", takes="N"),
        Flag("since", "stop at this cluster or job, or where this is true", takes="ID|EXPR"),
        Flag("completedsince", "stop at jobs completed by this Unix time", takes="TIME"),
        Flag("scanlimit", "look at no more than N jobs", takes="N"),
        Flag("forw|ards", "the earliest first"),
        Flag("b|ackwards", "the latest first (the default)"),
        *OUTPUT_FLAGS,
        *SCHEDD_FLAGS,
        Flag("local", "this host's schedd (the default)"),
        Flag("file", "read ads from a file instead", takes="FILE"),
    ],
    unsupported="debug directory epochs print-format search startd stream-results type userlog",
)


@COMMAND.main
def main(args: Arguments) -> None:
    output = Output(args)
    request = QueryHistory(
        from_words(args.words, args.values("constraint")),
        output.projection() if output else HISTORY.attributes,
        _positive(args.integer("limit")),
        _stop(args),
        forwards=args.one_of("forwards", "backwards") == "forwards",
    )
    ads = _read(args, request)
    if output:
        output.show(ads, as_history=True)
    else:
        print_lines(table(HISTORY.columns, ads), output.width)


def _positive(limit: int | None) -> int | None:
    """As in HTCondor, 0 or less means no limit."""
    return limit if limit and limit > 0 else None


def _stop(args: Arguments) -> str | None:
    args.one_of("forwards", "since", "completedsince")
    if (time := args.integer("completedsince")) is not None:
        return f"CompletionDate > 0 && CompletionDate <= {time}"
    since = args.value("since")
    return None if since is None else stop_at(since)


def _read(args: Arguments, request: QueryHistory) -> list[ClassAd]:
    scan_limit = _positive(args.integer("scanlimit"))
    if args.one_of("file", "local", "name", "addr") == "file":
        ads = ads_in_file(args, "file")[:: 1 if request.forwards else -1][:scan_limit]
        if request.since:
            ends = ExprTree(request.since)
            ads = list(takewhile(lambda ad: not ends.holds(ad), ads))
    elif scan_limit:
        scan = QueryHistory(Selection(), None, scan_limit, request.since, request.forwards)
        ads = chosen_schedd(args).peer.ads(scan)[0]
    else:
        return chosen_schedd(args).peer.ads(request)[0]
    wanted = ExprTree(as_constraint(request.selection) or "true")
    return list(filter(wanted.holds, ads))[: request.limit]
