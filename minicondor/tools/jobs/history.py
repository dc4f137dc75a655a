"""mc_history: the jobs that have left the queue."""

import os
import sys
from itertools import takewhile
from pathlib import Path

from minicondor.classad import ClassAd, ExprTree
from minicondor.errors import MinicondorError
from minicondor.htcondor.job_records import JobRecords
from minicondor.htcondor.selection import from_words, matcher, stop_at
from minicondor.model.epochs import history_record, records_by_type, types_named
from minicondor.tools.cli import Arguments, Command, Flag, UsageError
from minicondor.tools.sources import SCHEDD_FLAGS, chosen_schedd, read_ads
from minicondor.tools.views.job_tables import HISTORY
from minicondor.tools.views.output import OUTPUT_FLAGS, Output
from minicondor.tools.views.table import print_lines, table
from minicondor.wire.queue import QueryHistory, Selection
from minicondor.words import split_list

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
        Flag("schedd", "the schedd's history of jobs (the default)"),
        Flag("ep|ochs", "a row for each run; d deletes the -directory's files", modifiers="d"),
        Flag(
            "transfer|-history",
            "each run's input (i), output (o) and, in a file, checkpoint (c) transfers",
            modifiers="ioc",
        ),
        Flag("file", "read ads from a file instead", takes="FILE"),
        Flag("search", "read this file and its rotated ones instead", takes="FILE"),
        Flag("dir|ectory", "read the runs in JOB_EPOCH_HISTORY_DIR, or in the -search folder"),
        Flag("type", "with these, the records of these types, or ALL", takes="A,B,..."),
        Flag("userlog", "read a job event log instead", takes="FILE"),
        Flag("extract", "copy the chosen ads into a new file, for -file", takes="FILE"),
    ],
    unsupported="daemon debug no-librarian print-format startd stream-results",
)
_FILE_FLAGS = "file", "userlog", "search", "directory"
_TRANSFERS = {"i": "INPUT", "o": "OUTPUT", "c": "CHECKPOINT"}


@COMMAND.main
def main(args: Arguments) -> None:
    output = Output(args)
    request = QueryHistory(
        from_words(args.words, args.values("constraint")),
        output.projection() if output else HISTORY.attributes,
        _positive(args.integer("limit")),
        _stop(args),
        forwards=args.one_of("forwards", "backwards") == "forwards",
        epochs=args.one_of("schedd", "epochs", "userlog") == "epochs",
    )
    if "extract" in args:
        _extract(args, request)
        return
    if "transfer-history" in args and not output:
        raise UsageError("transfers have no table; add -long, -json or -af to -transfer-history")
    used_up = _files_to_delete(args, output)
    ads = _read_by_type(args, request)
    if output:
        output.show(ads, as_history=True)
    else:
        print_lines(table(HISTORY.columns, ads), output.width)
    sys.stdout.flush()
    for path in used_up:
        os.unlink(path)


def _extract(args: Arguments, request: QueryHistory) -> None:
    if request.selection == Selection():
        raise UsageError("-extract requires a constraint for which ClassAds to copy")
    request.projection, name = None, args.values("extract")[-1]
    ads = _read_by_type(args, request)[:: 1 if request.forwards else -1]
    with open(name, "x", encoding="utf-8", errors="surrogateescape") as file:
        file.writelines(map(history_record, ads))
    print(f"Copied {len(ads)} ads to {name}")


def _files_to_delete(args: Arguments, output: Output) -> list[Path]:
    """For `-epochs:d`: the files whose every run will have been shown."""
    if not (letters := "".join(use.modifiers for use in args.uses if use.name == "epochs")):
        return []
    if letters.lower() != "d" or "directory" not in args:
        raise UsageError("-epochs takes only d after its colon, and that goes with -directory")
    for flag, words in (("limit", "-limit or -match"), ("scanlimit", "-scanlimit")):
        if flag in args:
            # HTCondor's tool has begun its table by the time that it refuses.
            print_lines([] if output else table(HISTORY.columns, []))
            raise MinicondorError(f"Error: -epoch:d (delete) cannot be used with {words}.")
    args.one_of("epochs", "since", "completedsince")
    from minicondor.tools.jobs.history_files import files_named

    wanted = matcher(from_words(args.words, args.values("constraint")))
    return [
        path
        for path in files_named(args)
        if _types(args) & {"EPOCH", "ALL"} and all(map(wanted, read_ads(path)))
    ]


def _types(args: Arguments) -> set[str]:
    types = set(split_list(" ".join(args.values("type"))))
    for use in (use for use in args.uses if use.name == "transfer-history"):
        for letter in use.modifiers or _TRANSFERS:
            if letter.lower() not in _TRANSFERS:
                raise UsageError(f"-transfer-history has no modifier {letter!r}; it has i, o and c")
            types.add(_TRANSFERS[letter.lower()])
    return types_named(types)


def _read_by_type(args: Arguments, request: QueryHistory) -> list[ClassAd]:
    if _types(args) == {"EPOCH"} or any(flag in args for flag in _FILE_FLAGS):
        return _read(args, request)
    limit, projection = request.limit, request.projection
    request.epochs, request.limit, request.projection = True, None, None
    ads = records_by_type(_read(args, request), _types(args), forwards=request.forwards)[:limit]
    return [ad.project(projection) for ad in ads] if projection else ads


def _in_files(args: Arguments) -> list[ClassAd] | None:
    """The oldest comes first. None means that a schedd is to be asked."""
    if "directory" in args and "epochs" not in args:
        raise UsageError("-directory goes with -epochs")
    sources = [flag for flag in _FILE_FLAGS if flag in args]
    if not sources:
        return None
    from minicondor.tools.jobs import history_files

    args.one_of(
        "file", "userlog", sources[-1] if sources[-1] in ("search", "directory") else "search"
    )
    args.one_of(sources[0], "name", "addr")
    if "userlog" in args:
        return history_files.ended_in_logs(args.values("userlog"))
    paths = history_files.files_named(args)
    return [ad for path in paths for ad in read_ads(path, _types(args))]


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
    args.one_of("local", "name", "addr")
    if (ads := _in_files(args)) is not None:
        ads = ads[:: 1 if request.forwards else -1][:scan_limit]
        if request.since:
            ends = ExprTree(request.since)
            ads = list(takewhile(lambda ad: not ends.holds(ad), ads))
    elif scan_limit:
        scan = QueryHistory(
            Selection(), None, scan_limit, request.since, request.forwards, request.epochs
        )
        ads = JobRecords(chosen_schedd(args).peer).history(scan)
    else:
        return JobRecords(chosen_schedd(args).peer).history(request)
    return list(filter(matcher(request.selection), ads))[: request.limit]
