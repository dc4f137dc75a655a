"""mc_q: the jobs in the queue."""

import time
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from minicondor.classad import ClassAd
from minicondor.errors import MinicondorError
from minicondor.htcondor.daemon_client import LOCATION
from minicondor.htcondor.schedd import Schedd
from minicondor.htcondor.selection import all_of, as_constraint, from_words, matcher
from minicondor.model.jobs import Universe, id_of
from minicondor.tools.cli import Arguments, Command, Flag, UsageError
from minicondor.tools.sources import SCHEDD_FLAGS, ads_in_file, chosen_schedd
from minicondor.tools.views import batches, job_tables
from minicondor.tools.views.output import OUTPUT_FLAGS, Output
from minicondor.tools.views.table import print_lines, table
from minicondor.wire.queue import QueryJobs, QueueTotals, Selection

COMMAND = Command(
    "mc_q",
    usage="[FLAG ...] [CLUSTER | CLUSTER.PROC | OWNER ...]",
    summary="Show the jobs in the queue: your own, unless you name others.",
    flags=[
        Flag("c|onstraint", "only jobs for which EXPR is true; may be repeated", takes="EXPR"),
        Flag("all|users", "everybody's jobs"),
        Flag("sub|mitter", "this user's jobs", takes="USER"),
        Flag("r|un", "running jobs, and where they run"),
        Flag("ho|ld held", "held jobs, and why"),
        Flag("id|le", "idle jobs, and what they ask for"),
        Flag("gr|id", "jobs of the grid universe and routed jobs, and where they are"),
        Flag("li|mit", "at most N jobs", takes="N"),
        Flag("ba|tch", "a row for each cluster, batch name or DAG (the default)"),
        Flag("nob|atch", "a row for each job"),
        Flag("da|g", "include the nodes of named DAGs; with -nobatch, show them as a tree"),
        Flag("t|otals", "only the totals"),
        Flag("cp|utime", "CPU time instead of run time"),
        Flag("cu|rrentrun", "the time of the current run only"),
        Flag("be|tter-analyze", "why each job is not running, and how each of its clauses fares"),
        Flag("an|alyze", "the same, without the clauses"),
        Flag("machine", "with these, judge the jobs against this slot or host alone", "NAME"),
        *OUTPUT_FLAGS,
        *SCHEDD_FLAGS,
        Flag("g|lobal", "ask every schedd of the pool"),
        Flag("schedd-constraint", "ask every schedd for which EXPR is true", takes="EXPR"),
        Flag("jobads", "read ads from a file instead", takes="FILE", modifiers="FORM"),
        Flag("userlog", "show the jobs of an event log instead", takes="FILE"),
    ],
    unsupported="reverse-analyze mconstraint slotads userprios "
    "nouserprios verbose unmatchable autocluster debug expert factory goodput io jobset "
    "print-format stream-results",
)
_STATUS_FILTERS = {
    "run": "JobStatus == 2 || JobStatus == 6 || JobStatus == 7",
    "hold": "JobStatus == 5",
    "grid": "JobUniverse == 9 || RoutedToResource isnt undefined",
    "idle": "JobStatus == 1",
}


class Listing(NamedTuple):
    source: str
    ads: list[ClassAd]
    totals: QueueTotals | None  # a file has none


@COMMAND.main
def main(args: Arguments) -> int:
    """With -global, a schedd that cannot be asked hides no other's jobs."""
    output, failures = Output(args), list[str]()
    show = _analyze if args.one_of("analyze", "better-analyze") else _show
    show(args, output, failures)
    if failures:
        raise MinicondorError("\n".join(failures))
    return 0


def _show(args: Arguments, output: Output, failures: list[str]) -> None:
    if "machine" in args:
        raise UsageError("-machine goes with -better-analyze")
    view = _job_view(args)
    request = _request(
        args,
        output.projection() if output else _projection(args, view),
        with_nodes="dag" in args or not (output or view or "totals" in args),
    )
    listings = list(_listings(args, request, failures))
    if output:
        output.show([ad for listing in listings for ad in listing.ads])
        return
    if _is_global(args) and not ((listings := [x for x in listings if x.ads]) or failures):
        print("All queues are empty")
    for listing in listings:
        print(f"\n\n-- {listing.source} @ {time.strftime('%m/%d/%y %H:%M:%S')}")
        if "totals" not in args:
            print_lines(_table(args, view, listing.ads), output.width)
        print_lines(_totals(args, view, request, listing))


def _analyze(args: Arguments, output: Output, failures: list[str]) -> None:
    from minicondor.htcondor.collector import Collector
    from minicondor.tools.jobs import analyze

    if output or "totals" in args:
        raise UsageError("an analysis has its own form, which no other flag changes")
    request = _request(args, None, with_nodes=True)
    ads = [ad for listing in _listings(args, request, failures) for ad in listing.ads]
    if not ads:
        print("No job in the queue matches, so there is nothing to analyze.")
    elif machine := args.value("machine"):
        print_lines(analyze.report_on_slots(ads, Collector(args.value("pool")), machine))
    else:
        detailed = "better-analyze" in args
        print_lines(analyze.report(ads, Collector(args.value("pool")), clauses=detailed))


def _job_view(args: Arguments) -> job_tables.View | None:
    """None stands for the table of batches."""
    kind = args.one_of(*_STATUS_FILTERS)
    clock = args.one_of("cputime", "currentrun")
    layouts = [use.name for use in args.uses if use.name in ("batch", "nobatch")]
    if layouts[-1:] == ["batch"] or not (layouts or kind or clock or "userlog" in args):
        return None
    if kind == "run":
        return job_tables.running(job_tables.CLOCKS[clock])
    return (
        {"hold": job_tables.HELD, "idle": job_tables.IDLE, "grid": job_tables.GRID}[kind]
        if kind
        else job_tables.every_job(job_tables.CLOCKS[clock])
    )


def _projection(args: Arguments, view: job_tables.View | None) -> list[str]:
    shown = [*view.attributes, *job_tables.DAG_ATTRIBUTES] if view else batches.ATTRIBUTES
    return ["JobStatus", "JobUniverse", *([] if "totals" in args else shown)]


def _request(args: Arguments, projection: list[str] | None, *, with_nodes: bool) -> QueryJobs:
    selection = from_words(args.words)
    if with_nodes and selection.clusters:
        nodes = [f"DAGManJobId == {cluster}" for cluster in selection.clusters]
        selection = Selection(constraint=as_constraint(selection, *nodes))
    submitters = Selection(owners=[name.partition("@")[0] for name in args.values("submitter")])
    filters = [test for flag, test in _STATUS_FILTERS.items() if flag in args]
    selection.constraint = all_of(
        [selection.constraint, *args.values("constraint"), *filters, as_constraint(submitters)]
    )
    mine = not (args.words or "allusers" in args or "submitter" in args)
    return QueryJobs(selection, projection, args.integer("limit", minimum=1), mine)


def _is_global(args: Arguments) -> bool:
    return "global" in args or "schedd-constraint" in args


def _listings(args: Arguments, request: QueryJobs, failures: list[str]) -> Iterator[Listing]:
    source = args.one_of("jobads", "userlog", "global", "name", "addr")
    if source == "userlog":
        from minicondor.tools.jobs.logged_jobs import logged_jobs

        logged = (job.ad for job in logged_jobs(args.values("userlog")))
        ads = sorted(filter(matcher(request.selection), logged), key=id_of)
        yield Listing(f"Userlog: {args.value('userlog')}", ads[: request.limit], None)
    elif source == "jobads":
        ads = ads_in_file(args, "jobads", as_constraint(request.selection))
        ads.sort(key=id_of)
        yield Listing(f"Jobads: {args.value('jobads')}", ads[: request.limit], None)
    elif _is_global(args):
        from minicondor.htcondor.collector import AdType, Collector

        wanted = all_of(args.values("schedd-constraint"))
        for place in Collector(args.value("pool")).query(AdType.Schedd, wanted, LOCATION):
            try:
                yield _ask(Schedd(place), request)
            except MinicondorError as error:
                failures.append(f"{place.text('Name')}: {error}")
    else:
        yield _ask(chosen_schedd(args), request)


def _ask(schedd: Schedd, request: QueryJobs) -> Listing:
    ads, totals = schedd.peer.ads(request)
    return Listing(f"Schedd: {totals.schedd} : {totals.address}", ads, totals)


def _table(args: Arguments, view: job_tables.View | None, ads: list[ClassAd]) -> list[str]:
    if view is None:
        partial = any(flag in args for flag in ("constraint", "limit", *_STATUS_FILTERS))
        return batches.batch_table(ads, whole_clusters=not (partial or from_words(args.words).jobs))
    if "dag" in args:
        view, ads = job_tables.under_their_dags(view, ads)
    return table(view.columns, ads)


def _totals(
    args: Arguments, view: job_tables.View | None, request: QueryJobs, listing: Listing
) -> list[str]:
    totals, alone = listing.totals, "totals" in args
    if view and not alone and ("run" in args or "idle" in args):
        return []
    lines = [] if alone else [""]
    # As in HTCondor, DAGMan and other jobs of the scheduler universe are not counted.
    counted = [ad for ad in listing.ads if ad.integer("JobUniverse") != Universe.SCHEDULER]
    lines.append(job_tables.totals_line("query", Counter(map(job_tables.status, counted))) + " ")
    if totals and request.mine and not totals.superuser:
        lines.append(job_tables.totals_line(totals.caller, totals.mine) + " ")
    if totals:
        lines.append(job_tables.totals_line("all users", totals.everyone))
    return [*lines, ""]
