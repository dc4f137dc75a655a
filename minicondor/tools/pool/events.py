"""minicondor events: the events of every job, for people or for programs."""

import json
import sys
import time
from collections.abc import Iterator

from minicondor.eventlog.reader import JobEvent
from minicondor.htcondor.schedd import Schedd
from minicondor.htcondor.selection import from_ids
from minicondor.tools.cli import Arguments, Command, Flag, UsageError
from minicondor.tools.pool.flags import DIR
from minicondor.tools.sources import SCHEDD_FLAGS, chosen_schedd
from minicondor.trace.events import details, logged
from minicondor.trace.summaries import mark_unprintable, summarize_event
from minicondor.wire.trace import Events, Marks, ReadTrace

COMMAND = Command(
    "minicondor events",
    usage="[FLAG ...] [CLUSTER | CLUSTER.PROC ...]",
    summary="Print the recent events of some jobs, or of all, whether or not they have a log.",
    flags=[
        Flag("f|ollow", "go on printing events as they happen"),
        Flag("new", "with --follow, leave out those that have happened already"),
        Flag("j|son", "print one JSON object on each line"),
        DIR,
        *SCHEDD_FLAGS,
    ],
)
POLL_INTERVAL = 0.1


@COMMAND.main
def main(args: Arguments) -> None:
    if "new" in args and "follow" not in args:
        raise UsageError("--new goes with --follow")
    wanted = from_ids(args.words)
    schedd = chosen_schedd(args)
    for event in _events(schedd, None if "new" in args else {}, follow="follow" in args):
        if (
            not args.words
            or event.cluster in wanted.clusters
            or (event.cluster, event.proc) in wanted.jobs
        ):
            print(json.dumps(details(event)) if "json" in args else _line(event))


def _events(schedd: Schedd, marks: Marks | None, *, follow: bool) -> Iterator[JobEvent]:
    while True:
        part = schedd.peer.call(ReadTrace(Events(marks)))
        if part.gap:
            print("Some events were overwritten unread; see MAX_TRACE_LOG.", file=sys.stderr)
        for step in part.steps:
            yield from logged(step)
        sys.stdout.flush()
        marks = part.marks
        if not part.more:
            if not follow:
                return
            time.sleep(POLL_INTERVAL)


def _line(event: JobEvent) -> str:
    name, detail = summarize_event(event)
    job, stamp = f"{event.cluster}.{event.proc}", event["EventTime"].replace("T", " ")
    return mark_unprintable(f"{stamp}  {job:10} {name:22}{detail}".rstrip())
